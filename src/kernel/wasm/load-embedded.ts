// The default loader: compiles the embedded binary, with no file read, fetch or top-level await.
import { decodeBase64 } from '../../bytes/base64.js'
import { CORE_BASE64 } from './binary.generated.js'
import type { CoreLoader } from './core.js'
import { instantiateCore } from './instantiate.js'

export const loadCore: CoreLoader = (imports) => instantiateCore(decodeBase64(CORE_BASE64)!, imports)
