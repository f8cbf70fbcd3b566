import { SealwireError } from '../errors.js'
import { type Bytes, type BytesLike, copyBytes, requireBytes, viewBytes } from '../internal/bytes.js'
import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, requireInteger } from '../internal/options.js'
import { encodeUtf8 } from '../internal/utf8.js'
import {
  type ExpansionFault,
  MAX_ENTRIES,
  MAX_ENTRY_BYTES,
  buildDictionaryIndex,
} from '../kernel/dictionary-index.js'
import { MAX_PAYLOAD_BYTES } from '../kernel/frame-layout.js'
import { dictionaryKernel } from '../kernel/parts.js'
import { crc32c, roomIn } from './frame.js'
import { Writer } from './writer.js'

/**
 * A list of common phrases that compresses messages. Iterating it gives its entries, so `createDictionary` can copy
 * one.
 */
export interface Dictionary extends Iterable<Uint8Array> {
  /** The CRC32C of the list. Messages carry it, so that a different list is noticed. */
  readonly id: number
  readonly entries: readonly Uint8Array[]
  /** Given a `target`, writes there and returns a view of it. Twice the input's length is always enough. */
  compress(bytes: BytesLike, target?: Uint8Array): Bytes
  /** Throws `output_too_small` rather than expand past the `target`, or past `maxBytes` (default 16 MiB). */
  decompress(bytes: BytesLike, target?: Uint8Array | { maxBytes?: number }): Bytes
}

const AATP_ENTRIES = 'orchestrator web_search code_exec file_read assistant planner system tool user'.split(
  ' ',
)
const MAX_PLAIN_BYTES = 4 * MAX_PAYLOAD_BYTES

const checkDecompressOptions = /* @__PURE__ */ optionChecker<{ maxBytes?: number }>({
  maxBytes: ['maxOutputBytes', 'maxOutputLength', 'maxLength', 'limit'],
})

const PROBLEMS: Record<ExpansionFault, string> = {
  truncated_escape: 'The compressed data ends inside an escape',
  bad_code: 'The compressed data names an entry that this dictionary lacks',
  output_too_small: 'The data would expand past maxBytes, or past the target',
}

/** Text as UTF-8, and bytes as they are. */
export function textOrBytes(name: string, value: string | BytesLike): Uint8Array {
  if (typeof value !== 'string') return requireBytes(name, value)
  if (value.isWellFormed()) return encodeUtf8(value)
  throw invalidArgument(`${name} has a lone surrogate`)
}

export function requireList<T>(name: string, list: Iterable<T>): T[] {
  if (typeof list === 'object' && list !== null && Symbol.iterator in list) return [...list]
  throw invalidArgument(`${name} must be a list of strings or byte arrays`)
}

function boundedInput(input: BytesLike, maxBytes: number): Uint8Array {
  const bytes = requireBytes('bytes', input)
  if (bytes.length <= maxBytes) return bytes
  throw new SealwireError(
    'too_large',
    `A dictionary takes at most ${maxBytes} bytes at once, got ${bytes.length}`,
  )
}

function copyInto(target: Uint8Array, output: Uint8Array): Bytes {
  const room = roomIn(target, output.length)
  room.set(output)
  return room
}

/**
 * Makes a compression dictionary from a list of phrases, by default AATP's own. The first entry that matches is
 * taken, so put longer ones first. It takes up to 255 entries of 1 to 256 bytes.
 */
export function createDictionary(list: Iterable<string | BytesLike> = AATP_ENTRIES): Dictionary {
  const entries = requireList('entries', list).map((entry, at) =>
    copyBytes(textOrBytes(`entries[${at}]`, entry)),
  )
  requireInteger('The number of entries', entries.length, { min: 0, max: MAX_ENTRIES })
  const listing = new Writer()
  entries.forEach((entry, at) => {
    requireInteger(`The length of entries[${at}]`, entry.length, { max: MAX_ENTRY_BYTES, unit: 'bytes' })
    listing.bytes(entry)
  })
  const index = buildDictionaryIndex(entries)

  function expand(input: BytesLike, maxBytes: number): Uint8Array {
    const bytes = boundedInput(input, MAX_PLAIN_BYTES * 2)
    // Start small and retry with more room. Data can expand 128 times, but little does.
    for (let room = bytes.length * 8 + MAX_ENTRY_BYTES; ; room *= 4) {
      const result = dictionaryKernel().decompress(index, bytes, Math.min(room, maxBytes))
      if (typeof result !== 'string') return result
      if (result !== 'output_too_small' || room >= maxBytes) throw new SealwireError(result, PROBLEMS[result])
    }
  }

  return {
    id: crc32c(listing.finish()),
    entries,
    [Symbol.iterator]: () => entries.values(),
    compress(input, target) {
      const output = dictionaryKernel().compress(index, boundedInput(input, MAX_PLAIN_BYTES))
      // `list.map(compress)` passes an index here.
      return target === undefined || typeof target === 'number' ? copyBytes(output) : copyInto(target, output)
    },
    decompress(input, target) {
      const room = target && viewBytes(target)
      if (room) return copyInto(room, expand(input, Math.min(room.length, MAX_PLAIN_BYTES)))
      // `list.map(decompress)` passes an index here.
      if (target !== undefined && typeof target !== 'number') checkDecompressOptions(target)
      const { maxBytes = MAX_PAYLOAD_BYTES } = (target ?? {}) as { maxBytes?: number }
      return copyBytes(
        expand(input, requireInteger('maxBytes', maxBytes, { min: 0, max: MAX_PLAIN_BYTES, unit: 'bytes' })),
      )
    },
  }
}
