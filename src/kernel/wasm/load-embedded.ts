// The default loader: compiles the embedded binary, with no file read, fetch or top-level await.
import { CORE_HEX } from './binary.generated.js'
import type { CoreLoader } from './core.js'
import { instantiateCore } from './instantiate.js'

// Hex gzips a fifth smaller than base64, which hides the binary's repeats.
function embeddedBinary(): Uint8Array<ArrayBuffer> {
  return new Uint8Array(CORE_HEX.length / 2).map((_, at) => parseInt(CORE_HEX.slice(at * 2, at * 2 + 2), 16))
}

export const loadCore: CoreLoader = (imports) => instantiateCore(embeddedBinary(), imports)
