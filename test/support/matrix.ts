import { backend, useBackend, webCrypto } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import { afterAll, beforeEach, describe } from 'vitest'

export const BACKENDS = ['wasm', 'pure'] as const
export const PROVIDERS = [
  { name: 'WebCrypto', crypto: webCrypto },
  { name: 'nodeCrypto', crypto: nodeCrypto },
]

/** Runs a suite once on each backend. */
export function describeOnBackends(name: string, suite: () => void) {
  describe.each(BACKENDS)(`${name} (%s)`, (chosen) => {
    beforeEach(() => useBackend(chosen))
    afterAll(() => useBackend('wasm'))
    suite()
  })
}

/** What a call gives or throws on each backend, for comparing the two. */
export function outcomesOnBackends(call: () => unknown) {
  const before = backend()
  const outcomes = BACKENDS.map((chosen) => {
    useBackend(chosen)
    try {
      return { value: call() }
    } catch (error: any) {
      return { code: error.code ?? `uncoded ${error.name}`, message: error.message }
    }
  })
  useBackend(before)
  return outcomes
}
