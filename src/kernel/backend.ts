import { loadCore } from '#load-core'
import { SealwireError } from '../errors.js'
import { invalidArgument } from '../internal/options.js'
import type { Backend, Kernel } from './kernel.js'
import { pureKernel } from './pure/index.js'
import type { CoreLoader } from './wasm/core.js'
import { createWasmKernel } from './wasm/index.js'

let active: Kernel | undefined
let wasmKernel: Kernel | undefined

/** Makes the core that `load` gives the one that the whole process shares. */
export function useCore(load: CoreLoader): Kernel {
  try {
    return (active = wasmKernel = createWasmKernel(load))
  } catch (cause) {
    throw new SealwireError('wasm_unavailable', 'The WebAssembly core cannot be loaded here', { cause })
  }
}

// The real compile is guarded, not probed: some runtimes allow it at start-up and refuse it later.
function chooseKernel(): Kernel {
  try {
    return useCore(loadCore)
  } catch {
    return (active = pureKernel)
  }
}

export function kernel(): Kernel {
  return active ?? chooseKernel()
}

/** Says which implementation of the core runs. The first call loads it. */
export function backend(): Backend {
  return kernel().core ? 'wasm' : 'pure'
}

/** Forces a backend. `'pure'` never touches WebAssembly; `'wasm'` throws `wasm_unavailable` where it cannot load. */
export function useBackend(name: Backend): void {
  if (name !== 'wasm' && name !== 'pure') throw invalidArgument("The backend must be 'wasm' or 'pure'")
  active = name === 'pure' ? pureKernel : (wasmKernel ?? useCore(loadCore))
}
