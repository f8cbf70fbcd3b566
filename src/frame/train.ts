import type { BytesLike } from '../internal/bytes.js'
import { optionChecker } from '../internal/option-names.js'
import { requireInteger } from '../internal/options.js'
import { MAX_ENTRIES } from '../kernel/dictionary-index.js'
import { type Dictionary, createDictionary, requireList, textOrBytes } from './dictionary.js'

const POSITION_BITS = 19
/** More than this teaches 255 entries nothing new, so larger sets are sampled evenly. */
const MAX_TRAINING_BYTES = 2 ** POSITION_BITS
const MAX_PHRASE_BYTES = 64
const MAX_CANDIDATES = 50_000
const CODE_BYTES = 2

const checkTrainOptions = /* @__PURE__ */ optionChecker<{ maxEntries?: number }>({
  maxEntries: ['entries', 'size', 'maxSize', 'limit'],
})

interface Corpus {
  text: Uint8Array
  /** For each position, where its sample ends. */
  ends: Int32Array
}

/** A phrase that repeats. Its occurrences are `places`, a range of the sorted positions. */
interface Candidate {
  places: Int32Array
  length: number
  saving: number
}

function buildCorpus(samples: Uint8Array[]): Corpus {
  const totalBytes = samples.reduce((sum, sample) => sum + sample.length, 0)
  const stride = Math.ceil(totalBytes / MAX_TRAINING_BYTES)
  let room = MAX_TRAINING_BYTES
  const chosen = samples.filter((_, index) => index % stride === 0)
  const text = new Uint8Array(Math.min(totalBytes, room))
  const ends = new Int32Array(text.length)
  let at = 0
  for (const sample of chosen) {
    const part = sample.subarray(0, room)
    text.set(part, at)
    ends.fill(at + part.length, at, at + part.length)
    at += part.length
    room -= part.length
  }
  return { text: text.subarray(0, at), ends }
}

/** Sorts positions by what follows them, a byte at a time, and notes each phrase at which a group parts ways. */
function findRepeats({ text, ends }: Corpus): Candidate[] {
  const candidates: Candidate[] = []
  const SAMPLE_END = 256
  const byteAt = (position: number, depth: number): number =>
    position + depth < ends[position]! && depth < MAX_PHRASE_BYTES ? text[position + depth]! : SAMPLE_END

  function refine(places: Int32Array, depth: number): void {
    const first = byteAt(places[0]!, depth)
    if (first !== SAMPLE_END && places.every((position) => byteAt(position, depth) === first)) {
      return refine(places, depth + 1)
    }
    // In a run of one byte the places overlap, and only so many can be used.
    const uses = Math.min(places.length, Math.floor(text.length / depth))
    if (depth > CODE_BYTES)
      candidates.push({ places, length: depth, saving: uses * (depth - CODE_BYTES) - depth })
    // With the byte packed above the position, the engine's own numeric sort does the work.
    for (let at = 0; at < places.length; at++) places[at]! |= byteAt(places[at]!, depth) << POSITION_BITS
    places.sort()
    for (let at = 0; at < places.length; at++) places[at]! &= MAX_TRAINING_BYTES - 1
    for (let from = 0, to = 0; from < places.length; from = to) {
      const byte = byteAt(places[from]!, depth)
      while (to < places.length && byteAt(places[to]!, depth) === byte) to++
      if (to - from > 1 && byte !== SAMPLE_END) refine(places.subarray(from, to), depth + 1)
    }
  }

  if (text.length > 0) refine(Int32Array.from(text.keys()), 0)
  return candidates
}

/**
 * What a phrase saves on top of the entries chosen so far. `costs` holds the output bytes for each input byte: 1 for
 * a literal, 2 where an entry starts and 0 inside one. A phrase may swallow entries, but not cut through them.
 */
function applyPhrase({ places, length }: Candidate, costs: Uint8Array, commit: boolean): number {
  // Charging for the entry itself keeps one-off coincidences out.
  let saving = -length
  let covered = 0
  for (const start of places.toSorted()) {
    if (start < covered || costs[start] === 0 || costs[start + length] === 0) continue
    let cost = 0
    for (let at = start; at < start + length; at++) cost += costs[at]!
    if (cost <= CODE_BYTES) continue
    saving += cost - CODE_BYTES
    covered = start + length
    if (commit) costs.fill(0, start, covered)[start] = CODE_BYTES
  }
  return saving
}

function insertBySaving(queue: Candidate[], candidate: Candidate): void {
  let low = 0
  for (let high = queue.length; low < high;) {
    const middle = (low + high) >> 1
    if (queue[middle]!.saving <= candidate.saving) low = middle + 1
    else high = middle
  }
  queue.splice(low, 0, candidate)
}

/**
 * Makes a dictionary of the phrases that save the most on messages like these. Its entries quote the samples, so
 * train on no secrets.
 *
 * @example
 * ```ts
 * import { readFileSync } from 'node:fs'
 * import { createSender } from 'sealwire'
 * import { trainDictionary } from 'sealwire/frame'
 *
 * const dictionary = trainDictionary(readFileSync('samples.jsonl', 'utf8').split('\n'))
 * const sender = createSender({ id: 'planner', key, format: 'frame', dictionary }) // receivers need it too
 * ```
 */
export function trainDictionary(
  samples: Iterable<string | BytesLike>,
  options: { maxEntries?: number } = {},
): Dictionary {
  checkTrainOptions(options)
  const { maxEntries = MAX_ENTRIES } = options
  requireInteger('maxEntries', maxEntries, { max: MAX_ENTRIES })
  const corpus = buildCorpus(
    requireList('samples', samples).map((sample, at) => textOrBytes(`samples[${at}]`, sample)),
  )
  const costs = new Uint8Array(corpus.text.length + 1).fill(1)
  const queue = findRepeats(corpus)
    .sort((left, right) => left.saving - right.saving)
    .slice(-MAX_CANDIDATES)

  // Savings only shrink as entries are chosen, so a candidate is measured again only when it reaches the top.
  const entries: Uint8Array[] = []
  while (entries.length < maxEntries && queue.length > 0) {
    const best = queue.pop()!
    best.saving = applyPhrase(best, costs, false)
    if (best.saving <= 0) continue
    if (best.saving < (queue.at(-1)?.saving ?? 0)) {
      insertBySaving(queue, best)
    } else {
      applyPhrase(best, costs, true)
      entries.push(corpus.text.subarray(best.places[0], best.places[0]! + best.length))
    }
  }
  return createDictionary(entries.sort((left, right) => right.length - left.length))
}
