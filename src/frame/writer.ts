import { type FrameErrorCode, SealwireError } from '../errors.js'
import { type Bytes, type BytesLike, requireBytes } from '../internal/bytes.js'
import { grow } from '../internal/growing-buffer.js'
import { describeValue, invalidArgument } from '../internal/options.js'
import { exceedsUtf8Length, writeUtf8 } from '../internal/utf8.js'
import { writeUint32 } from '../kernel/frame-layout.js'
import { type LengthRule, RECORD_LENGTH, uint64 } from './fields.js'

function outOfRange(name: string, kind: string, value: unknown): SealwireError {
  return new SealwireError('out_of_range', `${name} must be ${kind}, got ${describeValue(value)}`)
}

export function checkUint64(value: unknown, name: string): asserts value is bigint {
  if (typeof value === 'bigint' && BigInt.asUintN(64, value) === value) return
  throw outOfRange(name, 'a bigint from 0 to 2^64 - 1', value)
}

const tooLong = (name: string, rule: LengthRule): SealwireError =>
  new SealwireError(rule.tooLong, `${name} may have at most ${rule.maxBytes} bytes`)

/** Checks and writes fields. A field that is refused leaves `length` as it was. */
export class FieldWriter {
  bytes: Uint8Array
  length = 0
  /** What to throw when the buffer is full. Without it, the buffer grows. */
  readonly #whenFull: FrameErrorCode | undefined

  constructor(bytes: Uint8Array, whenFull?: FrameErrorCode) {
    this.bytes = bytes
    this.#whenFull = whenFull
  }

  /** Makes room for `count` more bytes, and returns where they start. */
  advance(count: number): number {
    const at = this.length
    if (at + count > this.bytes.length) this.#grow(count)
    this.length = at + count
    return at
  }

  uint(value: unknown, width: number, name: string): void {
    const max = 0xffffffff >>> (32 - width * 8)
    if (typeof value !== 'number' || value >>> 0 !== value || value > max) {
      throw outOfRange(name, `a whole number from 0 to ${max}`, value)
    }
    this.#put(this.advance(width), value, width)
  }

  uint64(value: unknown, name: string): void {
    checkUint64(value, name)
    const at = this.advance(8)
    uint64.setBigUint64(0, value, true)
    writeUint32(this.bytes, at, uint64.getInt32(0, true))
    writeUint32(this.bytes, at + 4, uint64.getInt32(4, true))
  }

  text(text: unknown, rule: LengthRule, name: string): void {
    if (typeof text !== 'string')
      throw invalidArgument(`${name} must be a string, got ${describeValue(text)}`)
    if (exceedsUtf8Length(text, rule.maxBytes)) throw tooLong(name, rule)
    const start = this.length + rule.prefixBytes
    if (exceedsUtf8Length(text, this.bytes.length - start)) this.#grow(rule.prefixBytes + text.length * 3)
    const length = writeUtf8(text, this.bytes, start)
    if (length !== text.length && !text.isWellFormed())
      throw new SealwireError('bad_utf8', `${name} has a lone surrogate`)
    this.#put(this.length, length, rule.prefixBytes)
    this.length = start + length
  }

  blob(value: unknown, rule: LengthRule, name: string): void {
    const bytes = requireBytes(name, value)
    if (bytes.length > rule.maxBytes) throw tooLong(name, rule)
    const at = this.advance(rule.prefixBytes + bytes.length)
    this.#put(at, bytes.length, rule.prefixBytes)
    this.bytes.set(bytes, at + rule.prefixBytes)
  }

  #put(at: number, value: number, width: number): void {
    if (width === 4) return writeUint32(this.bytes, at, value)
    this.bytes[at] = value
    if (width === 2) this.bytes[at + 1] = value >> 8
  }

  #grow(count: number): void {
    if (this.#whenFull)
      throw new SealwireError(this.#whenFull, `The target's ${this.bytes.length} bytes are not enough`)
    this.bytes = grow(this.bytes, this.length, this.length + count)
  }
}

/** Writes an AATP record field by field, into `target` or into a buffer that grows. */
export class Writer {
  readonly #fields: FieldWriter

  constructor(target?: Uint8Array) {
    this.#fields =
      target === undefined
        ? new FieldWriter(new Uint8Array(64))
        : new FieldWriter(requireBytes('target', target), 'out_of_space')
  }

  /** The bytes written so far. */
  get length(): number {
    return this.#fields.length
  }

  u8(value: number): this {
    this.#fields.uint(value, 1, 'A u8')
    return this
  }

  u16(value: number): this {
    this.#fields.uint(value, 2, 'A u16')
    return this
  }

  u32(value: number): this {
    this.#fields.uint(value, 4, 'A u32')
    return this
  }

  u64(value: bigint): this {
    this.#fields.uint64(value, 'A u64')
    return this
  }

  str(value: string): this {
    this.#fields.text(value, RECORD_LENGTH, 'A str')
    return this
  }

  bytes(value: BytesLike): this {
    this.#fields.blob(value, RECORD_LENGTH, 'A bytes field')
    return this
  }

  /** A view of what has been written. */
  finish(): Bytes {
    return this.#fields.bytes.subarray(0, this.length) as Bytes
  }
}
