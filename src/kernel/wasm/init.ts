// `sealwire/wasm`: wasm-pack's entry points, for those who load the binary themselves.
import { loadCore } from '#load-core'
import { SealwireError } from '../../errors.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { useCore } from '../backend.js'
import { CORE_MARK } from './binary.generated.js'
import type { CoreExports, CoreLoader } from './core.js'
import { instantiateCore } from './instantiate.js'

/** The core's binary, as bytes or compiled. */
export type SyncInitInput = BufferSource | WebAssembly.Module
/** The core's binary, or where to fetch it. */
export type InitInput = SyncInitInput | RequestInfo | URL | Response
/** What loading the core gives: its WebAssembly memory. */
export type InitOutput = Pick<CoreExports, 'memory'>

type Pending<T> = T | Promise<T>
type Wrapped = { module_or_path: Pending<InitInput> }

const checkSyncOptions = /* @__PURE__ */ optionChecker<{ module: SyncInitInput }>({
  module: ['module_or_path', 'bytes'],
})

const checkInitOptions = /* @__PURE__ */ optionChecker<Wrapped>({
  module_or_path: ['module', 'path', 'bytes'],
})

function install(load: CoreLoader): InitOutput {
  let exports: CoreExports | undefined
  useCore((imports) => (exports = load(imports)))
  return exports!
}

/** Another version's core would load, and then disagree with this code about where things are in memory. */
function requireOwnCore(source: SyncInitInput): WebAssembly.Module {
  const module = source instanceof WebAssembly.Module ? source : new WebAssembly.Module(source)
  if (WebAssembly.Module.customSections(module, CORE_MARK).length > 0) return module
  throw new Error('This is not the sealwire_bg.wasm of the installed version: copy it from the package again')
}

async function download(source: RequestInfo | URL | Response): Promise<ArrayBuffer> {
  try {
    const response = source instanceof Response ? source : await fetch(source)
    if (!response.ok) throw new Error(`The server answered with status ${response.status}`)
    return await response.arrayBuffer()
  } catch (cause) {
    throw new SealwireError('wasm_unavailable', 'The WebAssembly core cannot be fetched', { cause })
  }
}

/** Tells options from a source, such as bytes or a `Response`, whose members are not options. */
const isPlainObject = (value: unknown): boolean => (value as object | undefined)?.constructor === Object

const isWrapped = (source: unknown): source is Wrapped => 'module_or_path' in Object(source)

// Not `instanceof Request`: naming that class makes Node load its HTTP client, which needs WebAssembly itself.
const isRemote = (input: InitInput): input is RequestInfo | URL | Response =>
  typeof input === 'string' || input instanceof URL || 'url' in Object(input)

/** Makes Sealwire run on this copy of `sealwire_bg.wasm`, given as bytes or compiled. */
export function initSync(options: { module: SyncInitInput }): InitOutput {
  if (isPlainObject(options)) checkSyncOptions(options)
  if (!options?.module) throw invalidArgument('Pass the bytes or the compiled core as initSync({ module })')
  return install((imports) => instantiateCore(requireOwnCore(options.module), imports))
}

/**
 * Makes Sealwire run on a copy of `sealwire_bg.wasm` that you serve yourself. It takes a URL, a `Response`, bytes or
 * a compiled module. With no source it uses the package's own binary.
 *
 * @example
 * ```ts
 * import init from 'sealwire/wasm'
 *
 * await init({ module_or_path: '/assets/sealwire_bg.wasm' })
 * ```
 */
export async function init(source?: Pending<InitInput> | Wrapped): Promise<InitOutput> {
  if (isPlainObject(source)) checkInitOptions(source)
  const input = await (isWrapped(source) ? source.module_or_path : source)
  if (input === undefined) return install(loadCore)
  return initSync({ module: isRemote(input) ? await download(input) : input })
}
