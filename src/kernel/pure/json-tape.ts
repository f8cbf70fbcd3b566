import { decodeUtf8, writeUtf8 } from '../../internal/utf8.js'
import { type JsonTape, MAX_TAPE_GROWTH, NUMBER_MARKER, STRING_MARKER } from '../json-tape.js'
import { NEEDS_ESCAPE, QUOTE } from '../../internal/json-text.js'
import type { Scratch } from '../kernel.js'
import { scratch } from './scratch.js'

/** Putting the quotes around plain text first would copy it once more. */
function writeString(text: string, output: Uint8Array, at: number): number {
  if (NEEDS_ESCAPE.test(text)) return at + writeUtf8(JSON.stringify(text), output, at)
  const end = at + 1 + writeUtf8(text, output, at + 1)
  output[at] = output[end] = QUOTE
  return end + 1
}

export function renderJson({ bytes, view, length, text }: JsonTape): Scratch {
  // A control character takes six bytes, and any other UTF-16 unit at most three.
  const output = scratch(length * MAX_TAPE_GROWTH + text.length * 6)
  let end = 0
  for (let at = 0, inText = 0; at < length; at++) {
    const byte = bytes[at]!
    if (byte === STRING_MARKER) {
      const string = text.slice(inText, (inText += view.getUint32(at + 1, true)))
      end = writeString(string, output, end)
      at += 4
    } else if (byte === NUMBER_MARKER) {
      end += writeUtf8(`${view.getFloat64(at + 1, true)}`, output, end)
      at += 8
    } else {
      output[end++] = byte
    }
  }
  return output.subarray(0, end)
}

export const renderJsonText = (tape: JsonTape): string => decodeUtf8(renderJson(tape))!
