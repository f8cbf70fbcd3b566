import canonicalize from 'canonicalize'
import { canonicalize as jsonCanonicalize } from 'json-canonicalize'
import { configure } from 'safe-stable-stringify'
import { canonicalBytes, canonicalizeJson } from 'sealwire/canonical'
import type { Comparison, Contender } from '../comparison.js'
import { DATA_SETS, type DataSet, dataLabel, samples } from '../data/samples.js'
import { countFor, eachOf } from '../jobs.js'

const encoder = new TextEncoder()
const decoder = new TextDecoder('utf-8', { fatal: true })
const parse = (json: Uint8Array): unknown => JSON.parse(decoder.decode(json))

const PEERS: Record<string, (value: unknown) => string | undefined> = {
  'safe-stable-stringify': configure({ deterministic: true }),
  canonicalize: (value) => canonicalize(value),
  'json-canonicalize': (value) => jsonCanonicalize(value),
}

const scratch = new Uint8Array(2 ** 23)

function stringsIn(value: unknown): string {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? value : ''
  let text = ''
  if (Array.isArray(value)) for (const item of value) text += stringsIn(item)
  else for (const key in value) text += stringsIn(value[key as keyof object])
  return text
}

/** Less than any writer must do: it reads the values and makes a buffer, but sorts, checks and writes no JSON. */
const floor = (set: DataSet, bytes: number): Contender =>
  eachOf(() => ({
    inputs: samples(set, bytes, countFor(bytes)).map((text) => ({
      value: JSON.parse(text) as unknown,
      length: encoder.encode(text).length,
    })),
    operation({ value, length }) {
      encoder.encodeInto(stringsIn(value), scratch)
      return new Uint8Array(scratch.subarray(0, length))
    },
  }))

function rows(set: DataSet, bytes: number): Comparison[] {
  const timing = <T>(prepare: (json: Uint8Array) => T, operation: (input: T) => Uint8Array): Contender =>
    eachOf(() => {
      const texts = samples(set, bytes, countFor(bytes)).map((text) => encoder.encode(text))
      const isRight = (output: Uint8Array, index: number): boolean =>
        decoder.decode(output) === canonicalize(parse(texts[index]!))
      return { inputs: texts.map(prepare), operation, isRight }
    })
  const peers = (job: (write: (value: unknown) => Uint8Array) => Contender): Record<string, Contender> =>
    Object.fromEntries(
      Object.entries(PEERS).map(([name, stringify]) => [
        name,
        job((value) => encoder.encode(stringify(value))),
      ]),
    )
  const asIs = (json: Uint8Array): Uint8Array => json
  return [
    {
      work: `canonicalizeJson, ${dataLabel(set, bytes)}`,
      ours: timing(asIs, canonicalizeJson),
      peers: peers((write) => timing(asIs, (json) => write(parse(json)))),
      target: 4,
    },
    {
      work: `canonicalBytes, ${dataLabel(set, bytes)}`,
      ours: timing(parse, canonicalBytes),
      peers: peers((write) => timing(parse, write)),
      context: { 'reading the value and making a buffer': floor(set, bytes) },
      target: 2,
    },
  ]
}

export default [
  ...DATA_SETS.flatMap((set) => [...rows(set, 256), ...rows(set, 10_000)]),
  ...rows('API events', 2_000_000),
] satisfies Comparison[]
