import canonicalize from 'canonicalize'
import { canonicalize as jsonCanonicalize } from 'json-canonicalize'
import { configure } from 'safe-stable-stringify'
import { canonicalBytes, canonicalizeJson } from 'sealwire/canonical'
import type { Comparison, Contender } from '../comparison.js'
import { countFor, eachOf } from '../jobs.js'
import { type Script, seededRandom, sentence } from '../messages.js'

type Random = () => number

const note =
  (script: Script) =>
  (random: Random): object => ({
    title: sentence(random, 3, script),
    author: sentence(random, 1, script),
    text: `${sentence(random, script === 'ASCII' ? 12 : 6, script)}: "${sentence(random, 2, script)}"\n`,
    tags: [sentence(random, 1, script), sentence(random, 1, script)],
  })

const RECORDS: Record<string, (random: Random) => object> = {
  strings: note('ASCII'),
  numbers: (random) => ({
    time: 1.75e12 + Math.floor(random() * 1e9),
    count: Math.floor(random() * 1000),
    price: Math.floor(random() * 1e5) / 100,
    position: [random() * 180 - 90, random() * 360 - 180].map((degrees) => Number(degrees.toFixed(6))),
    embedding: Array.from({ length: 5 }, () => random() / 3 - random() / 3),
  }),
  'non-ASCII': note('non-ASCII'),
}

const encoder = new TextEncoder()
const decoder = new TextDecoder('utf-8', { fatal: true })

/** Each record is about 200 bytes. */
function documents(record: (random: Random) => object, bytes: number): Uint8Array[] {
  const random = seededRandom(bytes)
  const build = (): object => {
    if (bytes <= 200) return record(random)
    const items: object[] = []
    for (let size = 0; size < bytes; size += encoder.encode(JSON.stringify(items.at(-1))).length)
      items.push(record(random))
    return { version: 1, items }
  }
  return Array.from({ length: countFor(bytes * 4) }, () => encoder.encode(JSON.stringify(build())))
}

const PEERS: Record<string, (value: unknown) => string | undefined> = {
  'safe-stable-stringify': configure({ deterministic: true }),
  canonicalize: (value) => canonicalize(value),
  'json-canonicalize': (value) => jsonCanonicalize(value),
}

const peersWith = (
  job: (stringify: (value: unknown) => string | undefined) => Contender,
): Record<string, Contender> =>
  Object.fromEntries(Object.entries(PEERS).map(([name, stringify]) => [name, job(stringify)]))

const parse = (json: Uint8Array): unknown => JSON.parse(decoder.decode(json))

export default Object.entries({ '200 B': 200, '30 KB': 30_000, '5 MB': 5_000_000 }).flatMap(([size, bytes]) =>
  Object.entries(RECORDS).flatMap(([kind, record]): Comparison[] => {
    let texts: Uint8Array[] | undefined
    const fromText = (operation: (json: Uint8Array) => unknown): Contender =>
      eachOf(() => ({ inputs: (texts ??= documents(record, bytes)), operation }))
    const fromValue = (operation: (value: unknown) => unknown): Contender =>
      eachOf(() => ({ inputs: (texts ??= documents(record, bytes)).map(parse), operation }))
    return [
      {
        work: `canonicalizeJson, ${size}, ${kind}`,
        ours: fromText(canonicalizeJson),
        peers: peersWith((stringify) => fromText((json) => encoder.encode(stringify(parse(json))))),
        target: 4,
      },
      {
        work: `canonicalBytes, ${size}, ${kind}`,
        ours: fromValue(canonicalBytes),
        peers: peersWith((stringify) => fromValue((value) => encoder.encode(stringify(value)))),
        target: 2,
      },
    ]
  }),
) satisfies Comparison[]
