import { webCrypto } from 'sealwire'
import { acceptGrants } from 'sealwire/delegation'
import { expect, test } from 'vitest'
import { ChainCache } from '../../../src/protocols/delegation/cache.js'
import { keyOf, partyOf, workerGrant } from './support.js'

test('a known chain skips the cryptography, and nothing else', async () => {
  const state = { verified: 0, aheadMs: 0, planner: keyOf('planner') }
  const crypto = {
    ...webCrypto,
    ed25519Verifier(key: any) {
      const verifier = webCrypto.ed25519Verifier(key)
      return { verify: (data: any, signature: any) => (state.verified++, verifier.verify(data, signature)) }
    },
  }
  const keys = async (_: unknown, id: string) => (id === 'planner' ? state.planner : keyOf(id))
  const { receiver } = partyOf('api', { keys, crypto, now: () => Date.now() + state.aheadMs })
  const [grants, text] = [acceptGrants({ roots: ['owner'] }), await workerGrant()]
  async function admit(changes: object = {}) {
    const claim = { text, subject: 'worker', path: '/orders/7', method: 'GET', ...changes }
    const result: any = await grants.admit(receiver, claim)
    return result.code ?? 'ok'
  }
  expect([await admit(), await admit(), state.verified]).toEqual(['ok', 'ok', 2])
  expect(await admit({ subject: 'eve' })).toBe('grant_denied')
  expect(await admit({ path: '/admin' })).toBe('grant_denied')
  expect(await admit({ digest: 'another' })).toBe('binding_mismatch')
  // It ends as the known one does.
  expect(await admit({ text: text.replace('"/orders/*"', '"/orders/?"') })).toBe('invalid_grant')
  for (const changed of [undefined, keyOf('eve')]) {
    state.planner = changed
    expect(await admit()).toBe('invalid_grant')
  }
  Object.assign(state, { planner: keyOf('planner'), verified: 0 })
  expect([await admit(), state.verified]).toEqual(['ok', 0])
  state.aheadMs = 60_000
  expect(await admit()).toBe('grant_expired')
})

test.each([
  [100, 4096],
  [8000, 524],
])('of chains of %i characters, it keeps the newest %i', (length, kept) => {
  const cache = new ChainCache()
  const texts = Array.from({ length: 5000 }, (_, index) => String(index).padStart(length))
  for (const text of texts) for (const chain of [{ text }, { text }]) cache.add(chain as any)
  expect(texts.filter((text) => cache.get(text))).toEqual(texts.slice(-kept))
})
