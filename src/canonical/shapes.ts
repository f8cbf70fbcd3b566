// Documents repeat a few kinds of object, so each list of keys is sorted and encoded once. Many lists come only once,
// so a new one must cost little.
import { type Openings, packOpenings } from './openings.js'

export interface Shape {
  /** As `Object.keys` lists them. */
  keys: string[]
  /** In canonical order. */
  sorted: string[]
  /** Made when the shape is seen again. */
  openings: Openings | undefined
}

const SLOT_BITS = 9
const MAX_REMEMBERED_LENGTH = 8192
/** Up to this many, inserting beats the calls that `sort` makes. */
const FEW_KEYS = 24

const remembered = /* @__PURE__ */ new Array<Shape | undefined>(1 << SLOT_BITS).fill(undefined)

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

/** From at most eight of the keys. Lists of codes, such as countries, differ in little but their letters. */
function slotOf(keys: string[]): number {
  let hash = keys.length
  for (let index = 0, step = (keys.length >> 3) + 1; index < keys.length; index += step) {
    const key = keys[index]!
    hash = Math.imul(hash ^ (key.length << 16) ^ key.charCodeAt(key.length - 1), 0x9e3779b1)
  }
  return hash >>> (32 - SLOT_BITS)
}

function fits(keys: string[]): boolean {
  let length = 0
  for (let index = 0; index < keys.length; index++) length += keys[index]!.length
  return length <= MAX_REMEMBERED_LENGTH
}

export function shapeOf(keys: string[]): Shape {
  const slot = slotOf(keys)
  const known = remembered[slot]
  if (known && sameKeys(known.keys, keys)) {
    known.openings ??= packOpenings(known.sorted)
    return known
  }
  const shape = { keys, sorted: sort(keys), openings: undefined }
  if (fits(keys)) remembered[slot] = shape
  return shape
}
