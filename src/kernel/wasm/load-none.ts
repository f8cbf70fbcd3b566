// The `edge-light` loader: Vercel Edge refuses a bundle that so much as mentions compiling WebAssembly.
import { SealwireError } from '../../errors.js'
import type { CoreLoader } from './core.js'

export const loadCore: CoreLoader = () => {
  throw new SealwireError(
    'wasm_unavailable',
    'This build has no WebAssembly core: load one through sealwire/wasm',
  )
}

export const loadParts: CoreLoader = loadCore
