// Documents repeat a few kinds of object, so each list of keys is sorted and encoded once.
import { BoundedMap } from '../internal/bounded-map.js'
import { type PackedText, packText } from './tape-writer.js'

export interface Shape {
  /** As `Object.keys` lists them. */
  keys: string[]
  sorted: string[]
  /** What goes before each value: `{"key":` or `,"key":`. Built when the shape is seen again. */
  openings: PackedText[] | undefined
}

const MAX_KEYS = 64
const MAX_KEY_LENGTH = 128
const SHAPES_PER_FIRST_KEY = 8

const byFirstKey = /* @__PURE__ */ new BoundedMap<string, Shape[]>(512)

function sameKeys(left: string[], right: string[]): boolean {
  if (left.length !== right.length) return false
  for (let index = 1; index < left.length; index++) if (left[index] !== right[index]) return false
  return true
}

const isCacheable = (key: string): boolean => key.length <= MAX_KEY_LENGTH && key.isWellFormed()

const packOpening = (key: string, index: number): PackedText =>
  packText(`${index ? ',' : '{'}${JSON.stringify(key)}:`)

/** `keys` must not be empty. */
export function shapeOf(keys: string[]): Shape {
  const candidates = byFirstKey.get(keys[0]!) ?? []
  for (const known of candidates) {
    if (!sameKeys(known.keys, keys)) continue
    known.openings ??= known.sorted.map(packOpening)
    return known
  }
  // The default order is by UTF-16 code unit, as RFC 8785 asks.
  const shape = { keys, sorted: keys.toSorted(), openings: undefined }
  if (keys.length <= MAX_KEYS && keys.every(isCacheable)) {
    if (candidates.unshift(shape) > SHAPES_PER_FIRST_KEY) candidates.pop()
    byFirstKey.set(keys[0]!, candidates)
  }
  return shape
}
