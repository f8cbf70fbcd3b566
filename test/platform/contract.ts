// Holds our stores to their contracts. `open` gives a node's view of the one shared state.
import { randomUUID } from 'node:crypto'
import { type ReplayStore, createSender } from 'sealwire'
import { type RevocationStore, withRevocationCheck } from 'sealwire/keys'
import { replayStoreChecks } from 'sealwire/testing'
import { expect, test } from 'vitest'
import { AWKWARD_IDS } from '../../src/testing/replay-store-contract.js'
import { party } from '../support/parties.js'

const DAY_MS = 86_400_000

export function replayContract(open: () => ReplayStore, lose?: () => unknown) {
  for (const { name, run } of replayStoreChecks(open, { lose, recoveryTimeoutMs: 20_000 })) test(name, run)
}

export function revocationContract(open: () => Pick<RevocationStore, 'revoke' | 'isRevoked' | 'list'>) {
  test('revokes exactly one pair, at once on this node and for any node that asks afresh', async () => {
    const [store, sender] = [open(), randomUUID()]
    expect(await store.isRevoked(sender, 'k1')).toBe(false)
    await store.revoke(sender, 'k1')
    for (const node of [store, open()]) {
      const pairs = [
        [sender, 'k1'],
        [sender, 'k2'],
        [`${sender}x`, 'k1'],
      ] as const
      expect(await Promise.all(pairs.map(([name, keyId]) => node.isRevoked(name, keyId)))).toEqual([
        true,
        false,
        false,
      ])
    }
  })

  test('has no collisions between names', async () => {
    const [store, sender] = [open(), randomUUID()]
    for (const separator of [' ', '|', ':', '\0']) {
      await store.revoke(`${sender}${separator}b`, 'c')
      expect(await store.isRevoked(sender, `b${separator}c`)).toBe(false)
    }
    await Promise.all(AWKWARD_IDS.map((keyId) => store.revoke(sender, keyId)))
    expect((await open().list(sender)).map(({ keyId }) => keyId).sort()).toEqual(AWKWARD_IDS.toSorted())
  })

  test('a timed revocation ends at untilMs, and can be lengthened but not shortened', async () => {
    const [store, sender, untilMs] = [open(), randomUUID(), Date.now() + DAY_MS]
    await store.revoke(sender, 'k1', { untilMs })
    await store.revoke(sender, 'k1', { untilMs: untilMs - 5 })
    const at = (nowMs: number) => store.isRevoked(sender, 'k1', nowMs)
    expect([await at(untilMs - 1), await at(untilMs), await at(untilMs - 1)]).toEqual([true, false, true])
    await store.revoke(sender, 'k1')
    await store.revoke(sender, 'k1', { untilMs })
    expect(await at(untilMs + 9000 * DAY_MS)).toBe(true)
  })

  test('keeps a fingerprint of the key, and not the key', async () => {
    const [sender, secret] = [randomUUID(), 'a secret that is being revoked']
    await open().revoke(sender, 'k1', { key: { alg: 'HS256', secret } })
    expect(await open().list(sender)).toEqual([
      { keyId: 'k1', fingerprint: expect.stringMatching(/^[\w-]{43}$/), untilMs: Number.MAX_SAFE_INTEGER },
    ])
  })

  test('a key without a keyId is revoked as itself, under every label, and its successor is not', async () => {
    const sender = randomUUID()
    const keys = ['the secret that has leaked', 'the secret that replaces it'].map(
      (secret) => ({ sender, alg: 'HS256', secret }) as const,
    )
    await open().revoke(sender, keys[0])
    const { receiver } = party('worker', sender, {}, { keys: withRevocationCheck(keys, open() as any) })
    for (const keyId of ['local-dev-key', 'other'])
      for (const key of keys) {
        const wire = await createSender({ id: sender, key: { ...key, keyId } }).sign({
          intent: 'PING',
          content: '',
        })
        expect((await receiver.receive(wire)).ok).toBe(key === keys[1])
      }
  })

  test('refuses what would revoke nothing', async () => {
    await expect(open().revoke('a', 'k1', { untilMs: Math.floor(Date.now() / 1000) + 60 })).rejects.toThrow(
      'milliseconds',
    )
    await expect(open().revoke('a', ' ')).rejects.toThrow('keyId')
  })
}
