import { type Bytes, copyBytes } from '../internal/bytes.js'
import { invalidArgument } from '../internal/options.js'
import type { JsonTape } from '../kernel/json-tape.js'
import { jsonKernel } from '../kernel/parts.js'
import { Outliner, type Profile } from './outline.js'

const MAX_KEPT_TAPE_BYTES = 1_048_576

let idle: Outliner | undefined

function render<T>(value: unknown, profile: Profile, finish: (tape: JsonTape) => T): T {
  // `values.map(canonicalize)` passes an index here.
  if (profile !== 'rfc8785' && profile !== 'integers' && typeof profile !== 'number')
    throw invalidArgument("profile must be 'rfc8785' or 'integers'")
  // Take the idle outliner out while it is in use, because a getter may call `canonicalize` again.
  const outliner = idle ?? new Outliner()
  idle = undefined
  outliner.outline(value, profile)
  const result = finish(outliner.tape)
  outliner.tape.clear()
  if (outliner.tape.bytes.length <= MAX_KEPT_TAPE_BYTES) idle = outliner
  return result
}

const toText = (tape: JsonTape): string => jsonKernel().renderJsonText(tape)
const toBytes = (tape: JsonTape): Bytes => copyBytes(jsonKernel().renderJson(tape))

/**
 * Writes a value as canonical JSON (RFC 8785), so that equal values give equal text. Throws
 * `CanonicalSerializationError`, with the path, for anything that JSON cannot hold.
 *
 * @example
 * ```ts
 * import { canonicalize } from 'sealwire/canonical'
 *
 * canonicalize({ b: [1.0, 'x'], a: null }) // '{"a":null,"b":[1,"x"]}'
 * ```
 */
export function canonicalize(value: unknown, profile: Profile = 'rfc8785'): string {
  return render(value, profile, toText)
}

/** Gives the UTF-8 of `canonicalize(value)`, without making the string. */
export function canonicalBytes(value: unknown, profile: Profile = 'rfc8785'): Bytes {
  return render(value, profile, toBytes)
}
