// What goes before each value of an object, `{"key":` or `,"key":`, packed so that it is copied eight bytes at a time.
import { COLON, COMMA, OPEN_BRACE } from '../internal/json-text.js'
import { LEAST_WORDS, TapeWriter, WORD_BYTES } from './tape-writer.js'

/**
 * For each key, the length of its opening and then its bytes as doubles. Printable ASCII is never NaN, and never so
 * small that a processor may round it to 0, so it is copied exactly. Any other key has the length 0.
 */
export type Openings = number[]

function createPacker(): TapeWriter {
  const writer = new TapeWriter()
  // The last word of an opening takes in what follows it.
  writer.bytes.fill(COLON)
  return writer
}

const packer = /* @__PURE__ */ createPacker()

/** How many numbers an opening of this length takes. */
export const packedSize = (length: number): number =>
  1 + Math.max(LEAST_WORDS, (length + WORD_BYTES - 1) >> 3)

export function packOpenings(keys: string[]): Openings {
  const openings: Openings = []
  for (let index = 0; index < keys.length; index++) {
    packer.clear()
    packer.byte(index === 0 ? OPEN_BRACE : COMMA)
    const isPlain = packer.plainString(keys[index]!)
    packer.byte(COLON)
    const length = isPlain ? packer.length : 0
    openings.push(length)
    for (let word = 1; word < packedSize(length); word++)
      openings.push(packer.view.getFloat64((word - 1) * WORD_BYTES, true))
  }
  return openings
}
