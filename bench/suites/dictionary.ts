import { deflateRawSync, inflateRawSync } from 'node:zlib'
import { type Dictionary, createDictionary, trainDictionary } from 'sealwire/frame'
import type { Comparison, Contender } from '../comparison.js'
import { eachOf } from '../jobs.js'
import { seededRandom, sentence, toolCalls } from '../messages.js'

const TRAINING = 500

/** The dictionary never sees the messages that are timed. */
function corpus(bytes: number): { seen: Buffer[]; unseen: Buffer[]; trained: Dictionary } {
  const all = toolCalls(TRAINING * 2, bytes).map((text) => Buffer.from(text))
  return {
    seen: all.slice(0, TRAINING),
    unseen: all.slice(TRAINING),
    trained: trainDictionary(all.slice(0, TRAINING)),
  }
}

const timing = <T>(inputs: T[], operation: (input: T) => unknown): Contender =>
  eachOf(() => ({ inputs, operation }))

function sizes({ seen, unseen, trained }: ReturnType<typeof corpus>): string {
  const preset = Buffer.concat(seen).subarray(-32_768)
  const mean = (compress: (bytes: Buffer) => Uint8Array): string =>
    (unseen.reduce((sum, bytes) => sum + compress(bytes).length, 0) / unseen.length).toFixed(0)
  const deflate = (dictionary?: Buffer): string =>
    mean((bytes) => deflateRawSync(bytes, { level: 9, dictionary }))
  return `mean bytes: trained ${mean(trained.compress)}, deflate ${deflate()}, deflate with a 32 KiB preset dictionary ${deflate(preset)}`
}

const prose = [1, 2, 3, 4].map((seed) => {
  const random = seededRandom(seed)
  const text = Array.from(
    { length: 400 },
    (_, index) => `${sentence(random, 40)} ${index % 2 ? 'user' : 'system'}.`,
  )
  return Buffer.from(text.join(' ').slice(0, 65_536))
})
const standard = createDictionary()

export default [
  ...[256, 900].flatMap((bytes): Comparison[] => {
    const messages = corpus(bytes)
    const { unseen, trained } = messages
    const peers = { deflateRawSync: timing(unseen, (input) => deflateRawSync(input, { level: 1 })) }
    return [
      { work: `compress, 9 entries, ${bytes} B`, ours: timing(unseen, standard.compress), peers, target: 20 },
      {
        work: `compress, ${trained.entries.length} trained entries, ${bytes} B`,
        ours: async () => ({ ...(await timing(unseen, trained.compress)()), close: () => sizes(messages) }),
        peers,
        target: 20,
      },
      {
        work: `decompress, ${trained.entries.length} trained entries, ${bytes} B`,
        ours: timing(unseen.map(trained.compress), trained.decompress),
        peers: {
          inflateRawSync: timing(
            unseen.map((input) => deflateRawSync(input)),
            inflateRawSync,
          ),
        },
      },
    ]
  }),
  {
    work: 'compress, 9 entries, 64 KiB of prose',
    ours: timing(prose, standard.compress),
    peers: {},
    target: 3,
  },
] satisfies Comparison[]
