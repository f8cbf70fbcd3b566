import { describeValue, invalidArgument } from './options.js'

/** Bytes that Sealwire returns: accepted by `fetch`, WebCrypto and the other web APIs. */
export type Bytes = Uint8Array<ArrayBuffer>

/** Bytes as users pass them. */
export type BytesLike = ArrayBufferView | ArrayBuffer

export const NO_BYTES: Bytes = /* @__PURE__ */ new Uint8Array(0)

/** Use it in place of `instanceof`, which fails for bytes from another realm, as under Jest's jsdom. */
export const isBytes = (value: unknown): value is Uint8Array =>
  ArrayBuffer.isView(value) && (value as Uint8Array)[Symbol.toStringTag] === 'Uint8Array'

/** Views any byte source, from any realm, without copying it. */
export function viewBytes(value: unknown): Uint8Array | undefined {
  if (value instanceof Uint8Array) return value
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
  const isBuffer = Object.prototype.toString.call(value) === '[object ArrayBuffer]'
  return isBuffer ? new Uint8Array(value as ArrayBuffer) : undefined
}

export function requireBytes(name: string, value: unknown): Uint8Array {
  const bytes = viewBytes(value)
  if (bytes) return bytes
  throw invalidArgument(`${name} must be a Uint8Array or an ArrayBuffer, got ${describeValue(value)}`)
}

/** Unlike `slice`, this also copies a Node `Buffer`. */
export function copyBytes(bytes: Uint8Array): Bytes {
  return new Uint8Array(bytes)
}

/** Copies the parts, one after another, into a new array. */
export function concatBytes(...parts: Uint8Array[]): Bytes {
  const joined = new Uint8Array(parts.reduce((length, part) => length + part.length, 0))
  let offset = 0
  for (const part of parts) {
    joined.set(part, offset)
    offset += part.length
  }
  return joined
}

/** Takes a time that depends on the lengths alone. */
export function equalBytes(left: Uint8Array, right: Uint8Array): boolean {
  if (left.length !== right.length) return false
  let difference = 0
  for (let index = 0; index < left.length; index++) difference |= left[index]! ^ right[index]!
  return difference === 0
}
