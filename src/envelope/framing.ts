// How envelopes and signed batches sit in AATP frames. See docs/wire-formats.md.
import { SealwireError } from '../errors.js'
import type { Dictionary } from '../frame/dictionary.js'
import { readFrame, writeFrame } from '../frame/frame.js'
import { type Bytes, concatBytes } from '../internal/bytes.js'
import { Fault, malformed, tooLarge } from '../internal/fault.js'
import { invalidArgument } from '../internal/options.js'
import { readUint32, writeUint32 } from '../kernel/frame-layout.js'

export const ENVELOPE_FRAME = 1
export const BATCH_FRAME = 2

/** "SWD" and the version of this wrapping, 1. The dictionary's id follows. */
const COMPRESSED_MAGIC = 0x01445753
const COMPRESSED_HEADER_BYTES = 8

export function requireDictionary(dictionary: Dictionary): Dictionary {
  if (typeof dictionary?.compress === 'function') return dictionary
  throw invalidArgument("dictionary must come from createDictionary() in 'sealwire/frame'")
}

export function wrapInFrame(type: number, payload: Uint8Array, dictionary: Dictionary | undefined): Bytes {
  if (!dictionary) return writeFrame(type, payload)
  const header = new Uint8Array(COMPRESSED_HEADER_BYTES)
  writeUint32(header, 0, COMPRESSED_MAGIC)
  writeUint32(header, 4, dictionary.id)
  return writeFrame(type, concatBytes(header, dictionary.compress(payload)))
}

// Signatures cover the expanded bytes, so even two lists with one id could not yield wrong text.
function expand(
  payload: Uint8Array,
  dictionaries: readonly Dictionary[],
  maxBytes: number,
): Uint8Array | Fault {
  const id = readUint32(payload, 4)
  const dictionary = dictionaries.find((known) => known.id === id)
  if (!dictionary) {
    return new Fault(
      'dictionary_mismatch',
      `The message needs the dictionary with id ${id}, which this side lacks`,
    )
  }
  try {
    return dictionary.decompress(payload.subarray(COMPRESSED_HEADER_BYTES), { maxBytes })
  } catch (error) {
    const code = error instanceof SealwireError ? error.code : undefined
    return code === 'output_too_small'
      ? tooLarge(maxBytes)
      : malformed(`Invalid compressed payload (${code})`)
  }
}

export function unwrapFrame(
  bytes: Uint8Array,
  dictionaries: readonly Dictionary[],
  maxBytes: number,
): { type: number; payload: Uint8Array } | Fault {
  const frame = readFrame(bytes)
  if (!frame.ok) return malformed(`Invalid frame (${frame.code})`)
  if (frame.length < bytes.length) return malformed('Trailing bytes found after the frame')
  if (readUint32(frame.payload, 0) !== COMPRESSED_MAGIC) return frame
  const payload = expand(frame.payload, dictionaries, maxBytes)
  return payload instanceof Fault ? payload : { type: frame.type, payload }
}
