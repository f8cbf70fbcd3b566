import { type DictionaryIndex, EXPANSION_FAULTS } from '../dictionary-index.js'
import type { DictionaryKernel } from '../kernel.js'
import { type Core, after } from './core.js'

export function dictionaryOperations(core: Core): DictionaryKernel {
  const { start, exports } = core
  let loaded: DictionaryIndex | undefined

  /** Returns where the output goes. */
  function begin(index: DictionaryIndex, bytes: Uint8Array, outputBytes: number): number {
    if (loaded !== index) core.bytes.set((loaded = index), exports.dictionaryIndex())
    const target = after(start, core.load(bytes))
    core.reserve(target + outputBytes)
    return target
  }

  return {
    compress(index, bytes) {
      const target = begin(index, bytes, bytes.length * 2)
      return core.view(target, exports.compress(start, bytes.length, target))
    },

    decompress(index, bytes, maxBytes) {
      const target = begin(index, bytes, maxBytes)
      const length = exports.decompress(start, bytes.length, target, maxBytes)
      return length < 0 ? EXPANSION_FAULTS[~length]! : core.view(target, length)
    },
  }
}
