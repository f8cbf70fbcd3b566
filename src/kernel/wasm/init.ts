// `sealwire/wasm`: wasm-pack's entry points, for those who load the binary themselves.
import { loadCore } from '#load-core'
import { SealwireError } from '../../errors.js'
import { useCore } from '../backend.js'
import type { CoreExports, CoreLoader } from './core.js'
import { instantiateCore } from './instantiate.js'

export type SyncInitInput = BufferSource | WebAssembly.Module
export type InitInput = SyncInitInput | RequestInfo | URL | Response
export type InitOutput = CoreExports

type Pending<T> = T | Promise<T>

function install(load: CoreLoader): InitOutput {
  let exports: CoreExports | undefined
  useCore((imports) => (exports = load(imports)))
  return exports!
}

/** Makes Sealwire run on this copy of `sealwire_bg.wasm`, given as bytes or compiled. */
export function initSync({ module }: { module: SyncInitInput }): InitOutput {
  return install((imports) => instantiateCore(module, imports))
}

/** Like `initSync`, and also takes a URL or a `Response`. With no source it uses the package's own binary. */
export async function init(
  source?: Pending<InitInput> | { module_or_path: Pending<InitInput> },
): Promise<InitOutput> {
  let input = await (typeof source === 'object' && 'module_or_path' in source
    ? source.module_or_path
    : source)
  if (input === undefined) return install(loadCore)
  if (typeof input === 'string' || input instanceof URL || input instanceof Request)
    input = await fetch(input)
  if (!(input instanceof Response)) return initSync({ module: input })
  if (!input.ok) throw new SealwireError('wasm_unavailable', `Fetching the core gave status ${input.status}`)
  return initSync({ module: await input.arrayBuffer() })
}
