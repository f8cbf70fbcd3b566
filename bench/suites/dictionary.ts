import { compressSync, uncompressSync } from 'lz4-napi'
import { createRequire } from 'node:module'
import { deflateRawSync, inflateRawSync } from 'node:zlib'
import { type Dictionary, createDictionary, trainDictionary } from 'sealwire/frame'
import buildOldRelease, { OLD_PROJECT, hasOldCommit } from '../../test/compat/old-release.js'
import type { Comparison, Contender } from '../comparison.js'
import { DATA_SETS, type DataSet, dataLabel, samples } from '../data/samples.js'
import { countFor, eachOf } from '../jobs.js'

interface Codec {
  compress(bytes: Buffer): Uint8Array
  decompress(bytes: Buffer): Uint8Array
}

type Direction = keyof Codec

const lz4 = (known?: Buffer): Codec => ({
  compress: (bytes) => compressSync(bytes, known),
  decompress: (bytes) => uncompressSync(bytes, known),
})

const deflate = (dictionary: Buffer): Codec => ({
  compress: (bytes) => deflateRawSync(bytes, { level: 1, dictionary }),
  decompress: (bytes) => inflateRawSync(bytes, { dictionary }),
})

function intoBuffer(dictionary: Dictionary): Codec {
  const target = new Uint8Array(65_536)
  return {
    compress: (bytes) => dictionary.compress(bytes, target),
    decompress: (bytes) => dictionary.decompress(bytes, target),
  }
}

/** Every other sample is for training, so a dictionary never sees those that are timed. */
const halfOf = (set: DataSet, bytes: number, parity: number): Buffer[] =>
  samples(set, bytes, 2 * countFor(bytes))
    .filter((_, index) => index % 2 === parity)
    .map((text) => Buffer.from(text))

function timing(name: string, direction: Direction, inputs: () => Buffer[], make: () => Codec): Contender {
  return async () => {
    const [plain, codec] = [inputs(), make()]
    const packed = plain.map((bytes) => Buffer.from(codec.compress(bytes)))
    const job = await eachOf(() => ({
      inputs: direction === 'compress' ? plain : packed,
      operation: codec[direction],
      isRight: (_, index) => plain[index]!.equals(codec.decompress(packed[index]!)),
    }))()
    const share = Buffer.concat(packed).length / Buffer.concat(plain).length
    return { ...job, close: () => (name ? `${name} leaves ${Math.round(share * 100)}%` : undefined) }
  }
}

function trainedRow(direction: Direction, set: DataSet, bytes: number, target?: number): Comparison {
  let trained: Dictionary | undefined
  const dictionary = (): Dictionary => (trained ??= trainDictionary(halfOf(set, bytes, 0)))
  const entries = (): Buffer => Buffer.concat(dictionary().entries)
  const time = (name: string, make: () => Codec): Contender =>
    timing(direction === 'compress' ? name : '', direction, () => halfOf(set, bytes, 1), make)
  return {
    work: `${direction} with a trained dictionary, ${dataLabel(set, bytes)}`,
    // The peers give a new buffer, so we do too.
    ours: time('Sealwire', dictionary),
    peers: {
      'lz4-napi': time('lz4', lz4),
      'lz4-napi with our entries': time('lz4 with our entries', () => lz4(entries())),
      'deflate, level 1, with our entries': time('deflate', () => deflate(entries())),
    },
    context: { 'Sealwire, into your buffer': time('', () => intoBuffer(dictionary())) },
    target,
  }
}

await buildOldRelease()
const released = hasOldCommit
  ? (createRequire(`${OLD_PROJECT}/`)('sealwire/frame') as { createDictionary(): Codec })
  : undefined

/** Chat messages as AATP's list expects them. It barely shrinks anything else. */
function chatsOf(bytes: number): Buffer[] {
  const roles = ['user', 'assistant', 'tool', 'system']
  return samples('API events', bytes, countFor(bytes)).map((text, index) =>
    Buffer.from(`{"role":"${roles[index % 4]}","from":"orchestrator","tool":"web_search","content":${text}}`),
  )
}

function standardRow(direction: Direction, bytes: number): Comparison {
  const time = (name: string, make: () => Codec): Contender =>
    timing(name, direction, () => chatsOf(bytes), make)
  return {
    work: `${direction} with AATP's nine entries into your buffer, ${dataLabel('API events', bytes)}`,
    ours: time(direction === 'compress' ? 'it' : '', () => intoBuffer(createDictionary())),
    peers: released ? { 'Sealwire 0.1.0': time('', () => released.createDictionary()) } : {},
    context: { 'Sealwire, into a new buffer': time('', () => createDictionary()) },
    target: released && 2,
  }
}

export default [
  ...DATA_SETS.map((set) => trainedRow('compress', set, 10_000, 1)),
  trainedRow('compress', 'API events', 256, 1),
  ...[256, 10_000].flatMap((bytes) => [
    trainedRow('decompress', 'API events', bytes),
    standardRow('compress', bytes),
    standardRow('decompress', bytes),
  ]),
] satisfies Comparison[]
