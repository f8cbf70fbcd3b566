import { instantiateSync } from '@assemblyscript/loader'
import type { CoreExports, CoreImports } from './core.js'

/** Returns the instance's own exports: the loader's wrappers cost a spread on every call. */
export function instantiateCore(
  source: BufferSource | WebAssembly.Module,
  imports: CoreImports,
): CoreExports {
  return instantiateSync(source, imports).instance.exports as unknown as CoreExports
}
