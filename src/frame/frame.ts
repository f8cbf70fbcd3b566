import { SealwireError } from '../errors.js'
import { type Bytes, type BytesLike, requireBytes } from '../internal/bytes.js'
import { describeValue } from '../internal/options.js'
import { kernel } from '../kernel/backend.js'
import {
  FRAME_HEADER_BYTES,
  FRAME_OVERHEAD_BYTES,
  type FrameFault,
  MAX_PAYLOAD_BYTES,
  frameLength,
  writeFrameHeader,
} from '../kernel/frame-layout.js'

/** One AATP frame, decoded. */
export interface Frame {
  /** From 0 to 255. The application gives it a meaning. */
  type: number
  /** A view of the input, not a copy. */
  payload: Uint8Array
}

/** What `decodeFrame` gives: a frame and the number of bytes that it took, or what is wrong with the input. */
export type DecodedFrame = (Frame & { ok: true; length: number }) | { ok: false; code: FrameFault }

/** Gives the CRC-32C (Castagnoli) of some bytes. It detects accidents only: anyone can recompute it. */
export function crc32c(bytes: BytesLike): number {
  return kernel().crc32c(requireBytes('bytes', bytes))
}

const PROBLEMS: Record<FrameFault, string> = {
  too_short: 'The input ends inside the frame',
  bad_magic: 'No frame starts',
  unsupported_version: 'Unsupported version in the frame',
  length_too_large: 'The length is over the limit in the frame',
  checksum_mismatch: 'Wrong checksum in the frame',
}

export function frameError(fault: FrameFault, offset: number): SealwireError {
  return new SealwireError(fault, `${PROBLEMS[fault]} at byte ${offset}`)
}

export function checkFrameType(type: number): void {
  if (typeof type === 'number' && (type & 255) === type) return
  throw new SealwireError(
    'out_of_range',
    `A frame type is a whole number from 0 to 255, got ${describeValue(type)}`,
  )
}

export function checkPayloadLength(length: number): void {
  if (length <= MAX_PAYLOAD_BYTES) return
  throw new SealwireError(
    'length_too_large',
    `A frame holds at most ${MAX_PAYLOAD_BYTES} bytes, got ${length}`,
  )
}

/** The first `length` bytes of the caller's buffer. */
export function roomIn(target: Uint8Array, length: number): Bytes {
  const bytes = requireBytes('target', target)
  if (length <= bytes.length) return bytes.subarray(0, length) as Bytes
  throw new SealwireError(
    'buffer_too_small',
    `The target has ${bytes.length} bytes, and ${length} are needed`,
  )
}

/** `encodeFrame` for a type that is known to be good. `room` must be exactly the frame's size. */
export function writeFrame(type: number, payload: Uint8Array, room?: Bytes): Bytes {
  checkPayloadLength(payload.length)
  const frame = room ?? new Uint8Array(payload.length + FRAME_OVERHEAD_BYTES)
  frame.set(payload, FRAME_HEADER_BYTES)
  writeFrameHeader(frame, 0, type, payload.length)
  kernel().sealFrames(frame)
  return frame
}

/**
 * Wraps a payload in an AATP frame. Given a `target`, writes there and returns a view of it.
 *
 * @example
 * ```ts
 * import { decodeFrame, encodeFrame } from 'sealwire/frame'
 *
 * const frame = decodeFrame(encodeFrame(1, new TextEncoder().encode('hello')))
 * if (frame.ok) console.log(frame.type, frame.payload)
 * ```
 */
export function encodeFrame(type: number, payload: BytesLike, target?: Uint8Array): Bytes {
  const bytes = requireBytes('payload', payload)
  checkFrameType(type)
  if (target === undefined) return writeFrame(type, bytes)
  // AATP reports a payload that is too large before a target that is too small.
  checkPayloadLength(bytes.length)
  return writeFrame(type, bytes, roomIn(target, bytes.length + FRAME_OVERHEAD_BYTES))
}

export function readFrame(bytes: Uint8Array): DecodedFrame {
  const length = frameLength(bytes, 0)
  const { end, fault } = kernel().scanFrames(
    length < bytes.length ? bytes.subarray(0, length) : bytes,
    MAX_PAYLOAD_BYTES,
  )
  if (end === 0) return { ok: false, code: fault }
  return { ok: true, type: bytes[5]!, payload: bytes.subarray(FRAME_HEADER_BYTES, length - 4), length }
}

/** Reads one frame from the front of `input`, and leaves what follows. Never throws on bad bytes. */
export function decodeFrame(input: BytesLike): DecodedFrame {
  return readFrame(requireBytes('bytes', input))
}
