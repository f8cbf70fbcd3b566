// The `workerd` loader: Workers cannot compile bytes, but a static import gives a compiled module.
import compiled from '../../../../pkg/sealwire_bg.wasm'
import type { CoreLoader } from './core.js'
import { instantiateCore } from './instantiate.js'

export const loadCore: CoreLoader = (imports) => instantiateCore(compiled, imports)

export const loadParts: CoreLoader = loadCore
