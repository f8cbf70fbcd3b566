import type { Kernel } from '../kernel.js'
import { Core, type CoreLoader } from './core.js'
import { envelopeOperations } from './envelope.js'
import { frameOperations } from './frame.js'
import { textOperations } from './text.js'

export function createWasmKernel(load: CoreLoader): Kernel {
  const core = new Core(load)
  return {
    core,
    ...frameOperations(core),
    ...textOperations(core),
    ...envelopeOperations(core),
  }
}
