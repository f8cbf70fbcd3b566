import { Fault } from '../internal/fault.js'
import { LARGEST_MESSAGE_BYTES } from '../internal/limits.js'
import { invalidArgument } from '../internal/options.js'
import type { Envelope } from '../kernel/envelope-model.js'
import { WireDecoder } from './decode.js'
import { invalid, isWholeTime } from './validate.js'

const MAX_UINT32 = 0xffffffff

const decoder = /* @__PURE__ */ new WireDecoder({ maxBytes: LARGEST_MESSAGE_BYTES })

/** A private copy of an envelope object, if every format can carry it. It need not be one that would be accepted. */
export function copyRepresentable(value: unknown): Envelope | Fault {
  const decoded = decoder.decodeObject(value)
  if (decoded instanceof Fault) return decoded
  const { timestampMs, ttlMs } = decoded.envelope.header
  if (isWholeTime(timestampMs) && isWholeTime(ttlMs) && ttlMs <= MAX_UINT32) return decoded.envelope
  return invalid('timestampMs and ttlMs must be whole milliseconds, in range')
}

export function requireRepresentable(value: unknown): Envelope {
  if ((value as Envelope | undefined)?.encrypted)
    throw invalidArgument('A decrypted envelope cannot be encoded')
  const envelope = copyRepresentable(value)
  if (envelope instanceof Fault) throw envelope.toError()
  return envelope
}
