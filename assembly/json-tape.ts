// Finishes the JSON that the host has outlined: see src/kernel/json-tape.ts.
import { QUOTE, byteAt } from './chars'
import { writePlainNumber } from './double'
import { escapeText } from './escape'
import { skipUnits } from './utf8'

const STRING = 1
const NUMBER = 2

/** `texts` holds the UTF-8 of all the tape's strings, back to back. Returns the length of the output. */
export function renderJson(at: usize, length: usize, texts: usize, isAscii: bool, target: usize): usize {
  store<u8>(at + length, 0)
  let end = target
  while (true) {
    const block = v128.load(at)
    v128.store(end, block)
    const run = ctz(i8x16.bitmask(i8x16.le_u(block, i8x16.splat(<i8>NUMBER))) | 0x10000)
    at += run
    end += run
    const marker = byteAt(at)
    if (marker == STRING) {
      const units = load<i32>(at, 1)
      const textEnd = isAscii ? texts + units : skipUnits(texts, units)
      store<u8>(end, QUOTE)
      end = escapeText(texts, textEnd, end + 1)
      store<u8>(end++, QUOTE)
      texts = textEnd
      at += 5
    } else if (marker == NUMBER) {
      end = writePlainNumber(end, load<f64>(at, 1))
      at += 9
    } else if (marker == 0) {
      return end - target
    }
  }
}
