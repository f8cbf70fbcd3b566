import type { Kernel } from '../kernel.js'
import { Core, type CoreLoader } from './core.js'
import { dictionaryOperations } from './dictionary.js'
import { envelopeOperations } from './envelope.js'
import { frameOperations } from './frame.js'
import { jsonOperations, respellNumber } from './json.js'
import { textOperations } from './text.js'

export function createWasmKernel(load: CoreLoader): Kernel {
  const core: Core = new Core(
    load({ host: { respellNumber: (start, length, target) => respellNumber(core, start, length, target) } }),
  )
  return {
    backend: 'wasm',
    ...frameOperations(core),
    ...textOperations(core),
    ...envelopeOperations(core),
    ...dictionaryOperations(core),
    ...jsonOperations(core),
  }
}
