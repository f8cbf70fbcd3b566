/**
 * JSON in outline: finished bytes, with a marker wherever the kernel is to write a string or a number. Only the
 * host can walk an object, and only the kernel escapes text and formats numbers quickly.
 */
export interface JsonTape {
  readonly bytes: Uint8Array
  readonly view: DataView
  readonly length: number
  /** The strings, each well-formed, joined in the order of their markers. */
  readonly text: string
}

/** Followed by the string's length in UTF-16 code units, as a little-endian u32. */
export const STRING_MARKER = 1
/** Followed by a plain number, as a little-endian float64. */
export const NUMBER_MARKER = 2
/** A plain number takes at most 25 characters, and its marker nine bytes. */
export const MAX_TAPE_GROWTH = 3

/** The range in which the core formats doubles exactly. See assembly/double.ts. */
export function isPlainNumber(value: number): boolean {
  const size = Math.abs(value)
  return size === 0 || (size >= 1e-10 && size < 2 ** 53)
}
