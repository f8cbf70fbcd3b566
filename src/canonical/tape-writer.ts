import { grow } from '../internal/growing-buffer.js'
import { BACKSLASH, QUOTE } from '../internal/json-text.js'
import { writeUtf8 } from '../internal/utf8.js'
import { type JsonTape, NUMBER_MARKER, STRING_MARKER, isPlainNumber } from '../kernel/json-tape.js'

const INITIAL_BYTES = 16_384

export const WORD_BYTES = 8
/** Nearly every key fits in this many words, so copying it takes no loop. */
export const LEAST_WORDS = 3
/** Words may run past the end of what is written. */
const SPARE_BYTES = LEAST_WORDS * WORD_BYTES

// Four letters each, as a big-endian word.
const NULL = 0x6e756c6c
const TRUE = 0x74727565
const FALS = 0x66616c73
const LETTER_E = 0x65

export class TapeWriter implements JsonTape {
  bytes = new Uint8Array(INITIAL_BYTES)
  view = new DataView(this.bytes.buffer)
  length = 0
  text = ''

  clear(): void {
    this.length = 0
    this.text = ''
  }

  byte(byte: number): void {
    const at = this.#advance(1)
    this.bytes[at] = byte
  }

  /** Writes `length` bytes that are packed as doubles, from `words[first]` on. */
  packed(words: number[], first: number, length: number): void {
    const at = this.#advance(length)
    const { view } = this
    view.setFloat64(at, words[first]!, true)
    view.setFloat64(at + WORD_BYTES, words[first + 1]!, true)
    view.setFloat64(at + 2 * WORD_BYTES, words[first + 2]!, true)
    for (let word = LEAST_WORDS; word * WORD_BYTES < length; word++)
      view.setFloat64(at + word * WORD_BYTES, words[first + word]!, true)
  }

  literal(value: boolean | null): void {
    const at = this.#advance(value === false ? 5 : 4)
    this.view.setInt32(at, value === null ? NULL : value ? TRUE : FALS)
    this.bytes[at + 4] = LETTER_E
  }

  ascii(text: string): void {
    const at = this.#advance(text.length)
    writeUtf8(text, this.bytes, at)
  }

  /** Writes a string of ASCII that needs no escape. Gives `false` for any other, and writes nothing. */
  plainString(text: string): boolean {
    const { length } = text
    const start = this.#advance(length + 2)
    const { bytes } = this
    bytes[start] = bytes[start + length + 1] = QUOTE
    for (let index = 0; index < length; index++) {
      const unit = text.charCodeAt(index)
      if (unit < 0x20 || unit > 0x7f || unit === QUOTE || unit === BACKSLASH) {
        this.length = start
        return false
      }
      bytes[start + index + 1] = unit
    }
    return true
  }

  string(text: string): void {
    const at = this.#advance(5)
    this.bytes[at] = STRING_MARKER
    this.view.setUint32(at + 1, text.length, true)
    this.text += text
  }

  number(value: number): void {
    if (!isPlainNumber(value)) return this.ascii(`${value}`)
    const at = this.#advance(9)
    this.bytes[at] = NUMBER_MARKER
    this.view.setFloat64(at + 1, value, true)
  }

  /** Returns where to write. */
  #advance(count: number): number {
    const at = this.length
    this.length += count
    if (this.length + SPARE_BYTES > this.bytes.length) this.#grow(at)
    return at
  }

  #grow(usedBytes: number): void {
    this.bytes = grow(this.bytes, usedBytes, this.length + SPARE_BYTES)
    this.view = new DataView(this.bytes.buffer)
  }
}
