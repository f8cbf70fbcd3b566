import { decodeUtf8, writeUtf8 } from '../../bytes/utf8.js'
import { type JsonTape, MAX_TAPE_GROWTH, NUMBER_MARKER, STRING_MARKER } from '../json-tape.js'
import type { Scratch } from '../kernel.js'
import { quoteString } from '../json-text.js'
import { scratch } from './scratch.js'

export function renderJson({ bytes, view, length, strings }: JsonTape): Scratch {
  const quoted = strings.map(quoteString)
  const output = scratch(quoted.reduce((room, text) => room + text.length * 3, length * MAX_TAPE_GROWTH))
  let end = 0
  for (let at = 0, nextString = 0; at < length; at++) {
    const byte = bytes[at]!
    if (byte === STRING_MARKER) {
      end += writeUtf8(quoted[nextString++]!, output, end)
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
