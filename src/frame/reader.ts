import { type FrameErrorCode, SealwireError } from '../errors.js'
import { type BytesLike, requireBytes } from '../internal/bytes.js'
import { decodeUtf8 } from '../internal/utf8.js'
import { readUint32 } from '../kernel/frame-layout.js'
import { type LengthRule, RECORD_LENGTH, uint64 } from './fields.js'

export const badUtf8 = (): SealwireError => new SealwireError('bad_utf8', 'A str field is not valid UTF-8')

/** Reads fields from `offset` up to `end`. */
export class FieldReader {
  readonly bytes: Uint8Array
  offset = 0
  end: number
  readonly #whenShort: FrameErrorCode

  constructor(bytes: Uint8Array, whenShort: FrameErrorCode) {
    this.bytes = bytes
    this.end = bytes.length
    this.#whenShort = whenShort
  }

  uint(width: number): number {
    const at = this.#advance(width)
    if (width === 4) return readUint32(this.bytes, at)
    return width === 1 ? this.bytes[at]! : this.bytes[at]! | (this.bytes[at + 1]! << 8)
  }

  uint64(): bigint {
    const at = this.#advance(8)
    uint64.setUint32(0, readUint32(this.bytes, at), true)
    uint64.setUint32(4, readUint32(this.bytes, at + 4), true)
    return uint64.getBigUint64(0, true)
  }

  /** Steps over a `str` or `bytes` field, and returns where its bytes start. They end at `offset`. */
  span(rule: LengthRule): number {
    const length = this.uint(rule.prefixBytes)
    if (length <= rule.maxBytes) return this.#advance(length)
    throw new SealwireError(
      rule.tooLong,
      `A field declares ${length} bytes, and may have at most ${rule.maxBytes}`,
    )
  }

  blob(rule: LengthRule): Uint8Array {
    return this.bytes.subarray(this.span(rule), this.offset)
  }

  #advance(count: number): number {
    const at = this.offset
    if (count > this.end - at)
      throw new SealwireError(this.#whenShort, `The record ends inside the field at byte ${at}`)
    this.offset = at + count
    return at
  }
}

/** Reads an AATP record field by field. Throws `SealwireError` on bad bytes. */
export class Reader {
  readonly #fields: FieldReader

  constructor(bytes: BytesLike) {
    this.#fields = new FieldReader(requireBytes('bytes', bytes), 'truncated')
  }

  get offset(): number {
    return this.#fields.offset
  }

  get remaining(): number {
    return this.#fields.end - this.offset
  }

  u8(): number {
    return this.#fields.uint(1)
  }

  u16(): number {
    return this.#fields.uint(2)
  }

  u32(): number {
    return this.#fields.uint(4)
  }

  u64(): bigint {
    return this.#fields.uint64()
  }

  str(): string {
    const text = decodeUtf8(this.bytes())
    if (text === undefined) throw badUtf8()
    return text
  }

  /** A view of the input, not a copy. */
  bytes(): Uint8Array {
    return this.#fields.blob(RECORD_LENGTH)
  }
}
