// The parts of the core that the root entry does not need. They stand apart so that bundlers can leave them out.
import { loadParts } from '#load-core'
import { kernel } from './backend.js'
import type { DictionaryKernel, JsonKernel } from './kernel.js'
import { compress, decompress } from './pure/dictionary.js'
import { canonicalizeJson } from './pure/json-canonical.js'
import { renderJson, renderJsonText } from './pure/json-tape.js'
import { Core } from './wasm/core.js'
import { dictionaryOperations } from './wasm/dictionary.js'
import { jsonOperations } from './wasm/json.js'

let partsCore: Core | undefined

/** The embedded core leaves these parts out, so they are loaded beside it. `sealwire_bg.wasm` has everything. */
function withParts(core: Core): Core | undefined {
  try {
    return 'planJson' in core.exports ? core : (partsCore ??= new Core(loadParts))
  } catch {
    return undefined
  }
}

function onActiveBackend<Part>(pure: Part, bind: (core: Core) => Part): () => Part {
  let bound: { core: Core; part: Part } | undefined
  return () => {
    const { core } = kernel()
    if (!core) return pure
    if (bound?.core !== core) {
      const loaded = withParts(core)
      bound = { core, part: loaded ? bind(loaded) : pure }
    }
    return bound.part
  }
}

export const dictionaryKernel = /* @__PURE__ */ onActiveBackend<DictionaryKernel>(
  { compress, decompress },
  dictionaryOperations,
)

export const jsonKernel = /* @__PURE__ */ onActiveBackend<JsonKernel>(
  { canonicalizeJson, renderJson, renderJsonText },
  jsonOperations,
)
