// Brokers that store JSON hand back an object in place of the bytes or text that were published.
import type { Envelope } from '../../binding/index.js'
import { type BytesLike, viewBytes } from '../../internal/bytes.js'
import { type Fault, malformed, tooLarge } from '../../internal/fault.js'
import { parseJson } from '../../internal/json.js'
import { LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { exceedsBytes } from '../../internal/utf8.js'

/** A job as a broker carries it: text or bytes. */
export type QueueBody = string | BytesLike

/** Methods of NATS's and Cloudflare's messages, BullMQ's jobs and promises. No serialised body has a method. */
const WRAPPER_METHODS = ['ack', 'updateProgress', 'then']

const isByte = (value: unknown): boolean => typeof value === 'number' && (value & 0xff) === value

/** Reads `[65, …]`, a Uint8Array's `{ "0": 65, … }` or a Buffer's `{ type: 'Buffer', data: [65, …] }`. */
function bytesFromJson(value: unknown): Uint8Array | undefined {
  const list = isRecord(value) && value.type === 'Buffer' ? value.data : value
  if (typeof list !== 'object' || list === null) return undefined
  const items = list as Record<number, number>
  let length = 0
  while (length < LARGEST_MESSAGE_BYTES && isByte(items[length])) length++
  if (length === 0 || length !== (Array.isArray(list) ? list : Object.keys(list)).length) return undefined
  const bytes = new Uint8Array(length)
  for (let index = 0; index < length; index++) bytes[index] = items[index]!
  return bytes
}

/** Gives empty text for a value that has no JSON, or whose JSON would be far over the limit. */
function toJson(value: unknown, maxBytes: number): string {
  // A structured clone can share its parts, so a small one may have no end as JSON.
  let budget = 2 * maxBytes
  function count(key: string, member: unknown): unknown {
    budget -= 1 + key.length + (typeof member === 'string' ? member.length : 0)
    if (budget < 0) throw new RangeError('Too large')
    return member
  }
  try {
    return JSON.stringify(value, count) ?? ''
  } catch {
    return ''
  }
}

/** Turns whatever a broker hands back into text or bytes, which can be verified or kept as a dead letter. */
export function readBody(body: unknown, maxBytes: number): string | Uint8Array {
  const given = typeof body === 'string' ? body : viewBytes(body)
  if (given !== undefined) return given
  // Dead-lettering a broker's own object, passed by mistake, would drain the whole queue.
  if (isRecord(body) && WRAPPER_METHODS.some((name) => typeof body[name] === 'function'))
    throw invalidArgument(
      "Pass the body itself, such as message.data, and not the broker's message or a promise",
    )
  return bytesFromJson(body) ?? toJson(body, maxBytes)
}

/** Reads 7h3's `{ envelope, payload }`. The payload beside the envelope is not signed. */
export function readWrapper(
  json: string | Uint8Array,
  maxBytes: number,
): { envelope: Envelope; payload: unknown } | Fault {
  if (exceedsBytes(json, maxBytes)) return tooLarge(maxBytes)
  const wrapper = parseJson(json)
  if (!isRecord(wrapper) || !isRecord(wrapper.envelope))
    return malformed('A queue message must be the JSON of { envelope, payload }')
  return { envelope: wrapper.envelope as unknown as Envelope, payload: wrapper.payload }
}
