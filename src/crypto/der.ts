// RFC 8410: a key of either curve is a fixed DER prefix and 32 bytes.
import { type Bytes, concatBytes, equalBytes } from '../internal/bytes.js'

export type Curve = 'Ed25519' | 'X25519'

export const CURVE_KEY_BYTES = 32

const lastOidByte = (curve: Curve): number => (curve === 'Ed25519' ? 0x70 : 0x6e)

export function toPkcs8(curve: Curve, seed: Uint8Array): Bytes {
  return concatBytes(
    Uint8Array.of(48, 46, 2, 1, 0, 48, 5, 6, 3, 43, 101, lastOidByte(curve), 4, 34, 4, 32),
    seed,
  )
}

export function toSpki(curve: Curve, point: Uint8Array): Bytes {
  return concatBytes(Uint8Array.of(48, 42, 48, 5, 6, 3, 43, 101, lastOidByte(curve), 3, 33, 0), point)
}

/** The raw key inside `der`, if `wrap` would have written exactly that. */
export function unwrapEd25519(der: Uint8Array, wrap: typeof toSpki): Uint8Array | undefined {
  const raw = der.subarray(-CURVE_KEY_BYTES)
  return raw.length === CURVE_KEY_BYTES && equalBytes(wrap('Ed25519', raw), der) ? raw : undefined
}

/** The contents of each element in `der`. Gives none unless they have these tags, in order, and end with the input. */
export function readElements(der: Uint8Array | undefined, ...tags: number[]): Uint8Array[] {
  const contents: Uint8Array[] = []
  let at = 0
  for (const tag of tags) {
    if (der?.[at] !== tag) return []
    const first = der[at + 1] ?? 0
    const start = at + 2 + Math.max(0, first - 0x80)
    const length =
      first < 0x80 ? first : der.subarray(at + 2, start).reduce((sum, byte) => sum * 256 + byte, 0)
    at = start + length
    contents.push(der.subarray(start, at))
  }
  return at === der?.length ? contents : []
}
