import { grow } from '../internal/growing-buffer.js'
import { writeUtf8 } from '../internal/utf8.js'
import { type JsonTape, NUMBER_MARKER, STRING_MARKER, isPlainNumber } from '../kernel/json-tape.js'

const INITIAL_BYTES = 16_384

/** Finished JSON, packed so that it is copied four bytes at a time. */
export interface PackedText {
  words: number[]
  length: number
}

export function packText(text: string): PackedText {
  const bytes = new Uint8Array(text.length * 3 + 4)
  const length = writeUtf8(text, bytes, 0)
  const view = new DataView(bytes.buffer)
  return {
    words: Array.from({ length: Math.ceil(length / 4) }, (_, word) => view.getInt32(word * 4, true)),
    length,
  }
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

  packed({ words, length }: PackedText): void {
    const at = this.#advance(length)
    for (let word = 0; word < words.length; word++) this.view.setInt32(at + word * 4, words[word]!, true)
  }

  ascii(text: string): void {
    const at = this.#advance(text.length)
    writeUtf8(text, this.bytes, at)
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
