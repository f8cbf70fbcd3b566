// The default loader: compiles the embedded binary, with no file read, fetch or top-level await.
import { CORE_SHIFT, CORE_TEXT } from './binary.generated.js'
import type { CoreLoader } from './core.js'
import { instantiateCore } from './instantiate.js'

function embeddedBinary(): Uint8Array<ArrayBuffer> {
  return new Uint8Array(CORE_TEXT.length).map((_, at) => CORE_TEXT.charCodeAt(at) - CORE_SHIFT)
}

export const loadCore: CoreLoader = (imports) => instantiateCore(embeddedBinary(), imports)
