import { grow } from '../internal/growing-buffer.js'
import { BACKSLASH, QUOTE } from '../internal/json-text.js'
import { writeUtf8 } from '../internal/utf8.js'
import { type JsonTape, NUMBER_MARKER, STRING_MARKER, isPlainNumber } from '../kernel/json-tape.js'

const INITIAL_BYTES = 16_384

/** Finished JSON, packed so that it is copied four bytes at a time. */
export interface PackedText {
  words: number[]
  length: number
}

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

  /** What was written from `start` on, which must hold no marker. */
  pack(start: number): PackedText {
    const words: number[] = []
    for (let at = start; at < this.length; at += 4) words.push(this.view.getInt32(at, true))
    return { words, length: this.length - start }
  }

  packed({ words, length }: PackedText): void {
    const at = this.#advance(length)
    for (let word = 0; word < words.length; word++) this.view.setInt32(at + word * 4, words[word]!, true)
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

  /** Returns where to write. A word may run past the end. */
  #advance(count: number): number {
    const at = this.length
    this.length += count
    if (this.length + 4 > this.bytes.length) this.#grow(at)
    return at
  }

  #grow(usedBytes: number): void {
    this.bytes = grow(this.bytes, usedBytes, this.length + 4)
    this.view = new DataView(this.bytes.buffer)
  }
}
