// Documents repeat a few kinds of object, so each list of keys is sorted and encoded once. Many lists come only once,
// so a new one must cost little.
import type { PackedText } from './tape-writer.js'

export interface Shape {
  /** As `Object.keys` lists them. */
  keys: string[]
  /** In canonical order. */
  sorted: string[]
  /** What goes before each value: `{"key":` or `,"key":`. It is filled in when the shape is seen again. */
  openings: (PackedText | undefined)[] | undefined
}

const SLOTS = 512
const MAX_REMEMBERED_LENGTH = 8192
/** Up to this many, inserting beats the calls that `sort` makes. */
const FEW_KEYS = 24

const remembered = /* @__PURE__ */ new Array<Shape | undefined>(SLOTS).fill(undefined)

function sameKeys(left: string[], right: string[]): boolean {
  if (left.length !== right.length) return false
  for (let index = 0; index < left.length; index++) if (left[index] !== right[index]) return false
  return true
}

/** Both `<` and `toSorted` compare UTF-16 code units, as RFC 8785 asks. */
function sort(keys: string[]): string[] {
  if (keys.length > FEW_KEYS) return keys.toSorted()
  const sorted = keys.slice()
  for (let next = 1; next < keys.length; next++) {
    let at = next
    for (; at > 0 && keys[next]! < sorted[at - 1]!; at--) sorted[at] = sorted[at - 1]!
    sorted[at] = keys[next]!
  }
  return sorted
}

export function shapeOf(keys: string[]): Shape {
  // Lists of codes, such as countries, differ in little but their letters.
  let hash = keys[0]!.charCodeAt(0) | 0
  let length = 0
  for (let index = 0; index < keys.length; index++) {
    hash = (hash * 31 + keys[index]!.length) | 0
    length += keys[index]!.length
  }
  const slot = hash & (SLOTS - 1)
  const known = remembered[slot]
  if (known && sameKeys(known.keys, keys)) {
    known.openings ??= keys.map(() => undefined)
    return known
  }
  const shape = { keys, sorted: sort(keys), openings: undefined }
  if (length <= MAX_REMEMBERED_LENGTH) remembered[slot] = shape
  return shape
}
