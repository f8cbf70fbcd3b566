// Inputs that nobody here generated: pieces of public JSON, at the size that a row asks for.
import { flatten } from '../jobs.js'

/** The last two are held out: never tune the code on them. */
export const DATA_SETS = [
  'API events',
  'compatibility tables',
  'GeoJSON',
  'translations',
  'lockfile',
  'API descriptions',
  'compiler messages',
] as const
export type DataSet = (typeof DATA_SETS)[number]

const encoder = new TextEncoder()
const cache = new Map<string, string[]>()
let documentsOf: (set: DataSet) => unknown[]

/** Node reads the packages, and workerd is sent them. */
export function useData(read: typeof documentsOf): void {
  documentsOf = read
}

const sizeOf = (value: unknown): number => encoder.encode(JSON.stringify(value)).length

/** Cuts a value into runs of neighbouring members, each within a fifth of `bytes`. */
function* piecesOf(value: unknown, bytes: number, size = sizeOf(value)): Generator<unknown> {
  if (typeof value !== 'object' || value === null || size < bytes * 0.8) return
  if (size <= bytes * 1.2) return yield value
  let run: [string, unknown][] = []
  let runBytes = 1
  for (const [key, member] of Object.entries(value)) {
    const memberBytes = sizeOf(member)
    const addedBytes = memberBytes + (Array.isArray(value) ? 1 : key.length + 4)
    if (memberBytes >= bytes * 0.8) {
      yield* piecesOf(member, bytes, memberBytes)
      continue
    }
    if (runBytes + addedBytes > bytes * 1.2) [run, runBytes] = [[], 1]
    run.push([key, member])
    if ((runBytes += addedBytes) < bytes * 0.9) continue
    yield Array.isArray(value) ? run.map(([, item]) => item) : Object.fromEntries(run)
    ;[run, runBytes] = [[], 1]
  }
}

/** At most `count` distinct JSON texts of about `bytes` each, taken evenly from the set. */
export function samples(set: DataSet, bytes: number, count: number): string[] {
  const name = `${set} ${bytes}`
  if (!cache.has(name))
    cache.set(name, [
      ...new Set([...piecesOf(documentsOf(set), bytes)].map((piece) => JSON.stringify(piece))),
    ])
  const all = cache.get(name)!
  const taken = Math.min(count, all.length)
  return Array.from({ length: taken }, (_, index) => flatten(all[Math.floor((index * all.length) / taken)]!))
}

/** Distinct JSON texts of exactly `bytes` bytes: a list of pieces of API events, and spaces for what is left. */
export function eventsOfSize(count: number, bytes: number): string[] {
  const pieces = samples('API events', Math.min(180, bytes / 2), Infinity)
  let next = 0
  return Array.from({ length: count }, (_, id) => {
    const events: string[] = []
    let room = bytes - `{"id":${id},"events":[]}`.length + 1
    for (;;) {
      const piece = pieces[next++ % pieces.length]!
      const size = encoder.encode(piece).length + 1
      if (size > room) break
      events.push(piece)
      room -= size
    }
    return flatten(`{"id":${id},"events":[${events.join()}]}${' '.repeat(room)}`)
  })
}

export const dataLabel = (set: DataSet, bytes: number): string =>
  `${bytes < 1000 ? `${bytes} B` : bytes < 1e6 ? `${bytes / 1000} KB` : `${bytes / 1e6} MB`} of ${set}`
