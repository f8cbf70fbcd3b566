// The default loader: compiles the embedded binary, with no file read, fetch or top-level await.
import { CORE_SHIFT, CORE_TEXT, PARTS_TEXT } from './binary.generated.js'
import type { CoreLoader } from './core.js'
import { instantiateCore } from './instantiate.js'

/** Undoes `asText` in scripts/build-core.ts. */
function binaryOf(text: string): Uint8Array<ArrayBuffer> {
  const units = text.replace(/[}~]./g, (pair) =>
    String.fromCharCode((pair.charCodeAt(0) - 124) * 93 + pair.charCodeAt(1)),
  )
  return new Uint8Array(units.length).map((_, at) => units.charCodeAt(at) - CORE_SHIFT)
}

/** The core without dictionaries and canonical JSON. */
export const loadCore: CoreLoader = (imports) => instantiateCore(binaryOf(CORE_TEXT), imports)

/** Those two, as a module of their own. */
export const loadParts: CoreLoader = (imports) => instantiateCore(binaryOf(PARTS_TEXT), imports)
