import { createHook } from 'node:async_hooks'
import { createHash } from 'node:crypto'
import { setImmediate as nextTurn } from 'node:timers/promises'
import { ED25519_TORSION_SUBGROUP, ed25519 } from '@noble/curves/ed25519.js'
import { bytesToNumberLE, numberToBytesLE } from '@noble/curves/utils.js'
import fc from 'fast-check'
import { webCrypto } from 'sealwire'
import { nodeCrypto, sodiumCrypto } from 'sealwire/node'
import sodium from 'sodium-native'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { createEd25519Verifier } from '../../src/crypto/ed25519.js'

const { Point } = ed25519
const ORDER = Point.Fn.ORDER
const TORSION = ED25519_TORSION_SUBGROUP.map((hex) => Point.fromHex(hex))
const PROVIDERS = [webCrypto, nodeCrypto, sodiumCrypto(sodium)]
const seed = new Uint8Array(32).fill(7)

test('all providers make the same Ed25519 signature', async () => {
  await fc.assert(
    fc.asyncProperty(fc.uint8Array({ minLength: 32, maxLength: 32 }), fc.uint8Array(), async (key, data) => {
      for (const provider of PROVIDERS)
        expect([...(await provider.ed25519Signer(key).sign(data))]).toEqual([...ed25519.sign(data, key)])
    }),
    { numRuns: 20 },
  )
})

// RFC 8032 allows two equations, which differ on these.
test('all providers give one verdict on a key or an R that has a part of small order', async () => {
  const [secret, nonce] = [123_456_789n, 987_654_321n]
  const verdicts = []
  for (const keyPart of TORSION)
    for (const noncePart of TORSION)
      for (const data of [Uint8Array.of(1), Uint8Array.of(2)]) {
        const key = Point.BASE.multiply(secret).add(keyPart).toBytes()
        const r = Point.BASE.multiply(nonce).add(noncePart).toBytes()
        const challenge = bytesToNumberLE(createHash('sha512').update(r).update(key).update(data).digest())
        const s = (nonce + challenge * secret) % ORDER
        for (const scalar of [s, s + ORDER]) {
          const signature = Uint8Array.of(...r, ...numberToBytesLE(scalar, 32))
          const [first, ...others] = await Promise.all(
            PROVIDERS.map((provider) => createEd25519Verifier(provider, key).verify(data, signature)),
          )
          expect(others).toEqual([first, first])
          verdicts.push(first)
        }
      }
  expect(new Set(verdicts)).toEqual(new Set([true, false]))
})

const lenient = { ...sodium, crypto_sign_verify_detached: ed25519.verify }

test.each([undefined, {}, lenient, { ...sodium, ready: Promise.resolve() }])(
  'sodiumCrypto refuses module %#',
  (module) => {
    expect(() => sodiumCrypto(module as any)).toThrow('sodium-native')
  },
)

describe("nodeCrypto's Ed25519 checks", () => {
  const verifier = nodeCrypto.ed25519Verifier(ed25519.getPublicKey(seed))
  const signature = ed25519.sign(Uint8Array.of(0), seed)

  /** Node calls back only for a check that ran in its pool. */
  async function countPooled() {
    await nextTurn()
    const [jobs, pooled] = [new Set<number>(), { count: 0 }]
    const hook = createHook({
      init: (id, type) => type === 'SIGNREQUEST' && jobs.add(id),
      before: (id) => jobs.has(id) && pooled.count++,
    }).enable()
    onTestFinished(() => void hook.disable())
    return pooled
  }

  test('stay on this thread while they come one at a time, even under fake timers', async () => {
    const pooled = await countPooled()
    vi.useFakeTimers()
    onTestFinished(() => void vi.useRealTimers())
    for (let count = 0; count < 20; count++)
      expect(await verifier.verify(Uint8Array.of(count % 2), signature)).toBe(count % 2 === 0)
    expect(pooled.count).toBe(0)
  })

  test('go to the pool when several wait, and take their bytes along', async () => {
    const pooled = await countPooled()
    const scratch = new Uint8Array(1)
    async function lane(first: number) {
      for (let count = first; count < first + 4; count++)
        expect(await verifier.verify(scratch.fill(count % 2), signature)).toBe(count % 2 === 0)
    }
    await Promise.all([0, 1, 2, 3].map(lane))
    expect(pooled.count).toBeGreaterThanOrEqual(12)
  })
})
