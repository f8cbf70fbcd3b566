import { decodeUtf8, writeUtf8 } from '../../internal/utf8.js'
import { type JsonTape, MAX_TAPE_GROWTH } from '../json-tape.js'
import type { JsonKernel, Scratch } from '../kernel.js'
import { canonicalNumber, canonicalizeJson as explainRefusal } from '../pure/json-canonical.js'
import { type Core, after } from './core.js'
import { readText } from './text.js'

export function jsonOperations(core: Core): JsonKernel {
  const { start, exports } = core
  core.respellNumber = (literal, length, target) =>
    writeUtf8(canonicalNumber(decodeUtf8(core.view(literal, length))!) ?? '', core.bytes, target)

  function renderJson({ bytes, length, text }: JsonTape): Scratch {
    const textBytes = core.load(text)
    const outline = after(start, textBytes)
    const target = after(outline, length)
    // A control character takes six bytes, and any other UTF-16 unit at most three.
    core.reserve(target + length * MAX_TAPE_GROWTH + text.length * 6)
    core.bytes[start + textBytes] = 0
    core.bytes.set(bytes.subarray(0, length), outline)
    return core.view(target, exports.renderJson(outline, length, start, +(textBytes === text.length), target))
  }

  return {
    canonicalizeJson(json) {
      core.reserve(exports.planJson(start, core.load(json)))
      const length = exports.canonicalizeJson(start, json.length)
      return length > 0 ? core.view(start, length) : explainRefusal(json)
    },

    renderJson,

    renderJsonText(tape) {
      const { byteOffset, length } = renderJson(tape)
      return readText(core, byteOffset, length)
    },
  }
}
