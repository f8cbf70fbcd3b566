import type { FrameErrorCode } from '../errors.js'
import { type Bytes, type BytesLike, requireBytes } from '../internal/bytes.js'
import { grow } from '../internal/growing-buffer.js'
import { invalidArgument, isRecord } from '../internal/options.js'
import { kernel } from '../kernel/backend.js'
import {
  FRAME_HEADER_BYTES,
  MAX_PAYLOAD_BYTES,
  frameLength,
  writeFrameHeader,
} from '../kernel/frame-layout.js'
import { checkFrameType, checkPayloadLength, frameError } from './frame.js'
import { FieldReader, badUtf8 } from './reader.js'
import { FieldWriter } from './writer.js'

/**
 * Encodes and decodes one kind of record. Each encoder writes into `target` if it is given one, and returns a view of
 * it. Decoders throw `SealwireError`.
 */
export interface MessageCodec<T> {
  encode(value: T, target?: Uint8Array): Bytes
  /** Bytes after the last field are left alone. `bytes` fields are views of the input. */
  decode(bytes: BytesLike): T
  /** One frame for each value, back to back. */
  encodeFrames(type: number, values: readonly T[], target?: Uint8Array): Bytes
  /** The input must be whole frames. Their type is not looked at. */
  decodeFrames(bytes: BytesLike): T[]
}

/** Notes where `str` fields lie, so that many are decoded with one call. */
class PendingTexts {
  bounds = new Int32Array(2048)
  count = 0

  add(start: number, end: number): void {
    if (this.count * 2 === this.bounds.length) {
      const bytes = new Uint8Array(this.bounds.buffer)
      this.bounds = new Int32Array(grow(bytes, bytes.length, bytes.length + 8).buffer)
    }
    this.bounds[this.count * 2] = start
    this.bounds[this.count++ * 2 + 1] = end
  }
}

export interface RecordLayout<T> {
  readonly whenShort: FrameErrorCode
  readonly whenFull: FrameErrorCode
  write(writer: FieldWriter, value: T): void
  /** Reads all but the `str` fields, which it adds to `pending`. */
  read(reader: FieldReader, pending: PendingTexts): T
  /** Sets the `str` fields from `texts`, starting at `next`, and returns the next index. */
  fill(value: T, texts: string[], next: number): number
}

const TEXTS_PER_ROUND = 512
const MAX_KEPT_BYTES = 1_048_576

const pending = /* @__PURE__ */ new PendingTexts()
let idleWriter: FieldWriter | undefined

function beginWriting(target: Uint8Array | undefined, whenFull: FrameErrorCode): FieldWriter {
  if (target !== undefined) return new FieldWriter(requireBytes('target', target), whenFull)
  // Take the idle writer out while it is in use, because a getter may encode another message.
  const writer = idleWriter ?? new FieldWriter(new Uint8Array(4096))
  idleWriter = undefined
  writer.length = 0
  return writer
}

function finishWriting(writer: FieldWriter, target: Uint8Array | undefined): Bytes {
  if (target !== undefined) return writer.bytes.subarray(0, writer.length) as Bytes
  if (writer.bytes.length <= MAX_KEPT_BYTES) idleWriter = writer
  return writer.bytes.slice(0, writer.length)
}

export function createCodec<T>(layout: RecordLayout<T>): MessageCodec<T> {
  function write(writer: FieldWriter, value: T): void {
    if (!isRecord(value)) throw invalidArgument('A message must be an object')
    layout.write(writer, value)
  }

  function fillTexts(bytes: Uint8Array, values: T[], from: number): void {
    const texts = kernel().decodeTexts(bytes, pending.bounds, pending.count)
    if (!texts) throw badUtf8()
    pending.count = 0
    for (let index = from, next = 0; index < values.length; index++)
      next = layout.fill(values[index]!, texts, next)
  }

  return {
    encode(value, target) {
      const writer = beginWriting(target, layout.whenFull)
      write(writer, value)
      return finishWriting(writer, target)
    },

    decode(input) {
      const bytes = requireBytes('bytes', input)
      pending.count = 0
      const values = [layout.read(new FieldReader(bytes, layout.whenShort), pending)]
      fillTexts(bytes, values, 0)
      return values[0]!
    },

    encodeFrames(type, values, target) {
      checkFrameType(type)
      if (typeof values?.[Symbol.iterator] !== 'function') throw invalidArgument('values must be an array')
      const writer = beginWriting(target, 'buffer_too_small')
      for (const value of values) {
        const start = writer.advance(FRAME_HEADER_BYTES)
        write(writer, value)
        const payloadBytes = writer.advance(4) - start - FRAME_HEADER_BYTES
        checkPayloadLength(payloadBytes)
        writeFrameHeader(writer.bytes, start, type, payloadBytes)
      }
      const frames = finishWriting(writer, target)
      kernel().sealFrames(frames)
      return frames
    },

    decodeFrames(input) {
      const bytes = requireBytes('bytes', input)
      const { end, fault } = kernel().scanFrames(bytes, MAX_PAYLOAD_BYTES)
      if (end < bytes.length) throw frameError(fault, end)
      const reader = new FieldReader(bytes, layout.whenShort)
      const values: T[] = []
      pending.count = 0
      for (let at = 0, filled = 0; at < end;) {
        reader.offset = at + FRAME_HEADER_BYTES
        at += frameLength(bytes, at)
        reader.end = at - 4
        values.push(layout.read(reader, pending))
        if (pending.count < TEXTS_PER_ROUND && at < end) continue
        fillTexts(bytes, values, filled)
        filled = values.length
      }
      return values
    },
  }
}
