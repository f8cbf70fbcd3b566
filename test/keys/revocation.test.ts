import { createPublicKey } from 'node:crypto'
import { createSender, generateKeyPair } from 'sealwire'
import { createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'
import { describe, expect, test, vi } from 'vitest'
import { SECRET, party } from '../support/parties.js'

const OLD = { alg: 'HS256', secret: SECRET } as const
const NEW = { alg: 'HS256', secret: 'the secret that comes after it' } as const
const importSecret = (usage: 'sign' | 'verify') =>
  crypto.subtle.importKey('raw', Buffer.from(SECRET), { name: 'HMAC', hash: 'SHA-256' }, false, [usage])

function setUp(keys: any, store = createMemoryRevocationStore()) {
  const resolver = withRevocationCheck(keys, store)
  const { receiver } = party('worker', 'planner', {}, { keys: resolver })
  async function verdict(key: any, keyId: string, id = 'planner') {
    const wire = await createSender({ id, key: { ...key, keyId } }).sign({
      recipient: 'worker',
      intent: 'TASK',
      content: 'x',
    })
    const result = await receiver.receive(wire)
    return result.ok ? 'accepted' : result.code
  }
  return { store, resolver, verdict }
}

test('a revoked key is refused at once, though it was just used; other keys and senders go on', async () => {
  const { store, verdict } = setUp([
    { sender: 'planner', keyId: 'k1', ...OLD },
    { sender: 'planner', keyId: 'k2', ...NEW },
    { sender: 'other', keyId: 'k1', ...OLD },
  ])
  expect(await verdict(OLD, 'k1')).toBe('accepted')
  await store.revoke('planner', 'k1')
  expect([
    await verdict(OLD, 'k1'),
    await verdict(OLD, 'k2'),
    await verdict(NEW, 'k2'),
    await verdict(OLD, 'k1', 'other'),
  ]).toEqual(['unknown_key', 'bad_signature', 'accepted', 'accepted'])
})

describe('another label does not dodge a revocation', () => {
  test.each<[string, any]>([
    ['a resolver that ignores the label', () => OLD],
    ['an asynchronous one', async () => ({ ...OLD })],
    ['a list with one key twice', ['k1', 'alias'].map((keyId) => ({ sender: 'planner', keyId, ...OLD }))],
    [
      'the secret as bytes',
      ({ keyId }: any) => (keyId === 'k1' ? OLD : { alg: 'HS256', secret: Buffer.from(SECRET) }),
    ],
    ['a new CryptoKey each time', async () => ({ alg: 'HS256', secret: await importSecret('sign') })],
  ])('%s', async (_, keys) => {
    const { store, verdict } = setUp(keys)
    await store.revoke('planner', 'unrelated', { key: NEW })
    expect(await verdict(OLD, 'alias')).toBe('accepted')
    await store.revoke('planner', 'k1')
    expect([await verdict(OLD, 'alias'), await verdict(OLD, 'alias')]).toEqual(['unknown_key', 'unknown_key'])
  })

  test('a public key in other spellings', async () => {
    const { publicKey, privateKey } = await generateKeyPair()
    const der = Buffer.from(publicKey, 'base64url')
    const object = createPublicKey({ key: der, format: 'der', type: 'spki' })
    const spellings: any = {
      k1: publicKey,
      pem: object.export({ format: 'pem', type: 'spki' }),
      jwk: object.export({ format: 'jwk' }),
      web: await crypto.subtle.importKey('spki', der, 'Ed25519', true, ['verify']),
    }
    const { store, verdict } = setUp(({ keyId }: any) => ({ alg: 'ED25519', publicKey: spellings[keyId] }))
    const all = () =>
      Promise.all(Object.keys(spellings).map((keyId) => verdict({ alg: 'ED25519', privateKey }, keyId)))
    expect(await all()).toEqual(Array(4).fill('accepted'))
    await store.revoke('planner', 'k1')
    expect(await all()).toEqual(Array(4).fill('unknown_key'))
  })

  test('a key whose bytes cannot be compared is refused', async () => {
    const { store, verdict } = setUp(async () => ({ alg: 'HS256', secret: await importSecret('verify') }))
    expect(await verdict(OLD, 'alias')).toBe('accepted')
    await store.revoke('planner', 'k1')
    expect(await verdict(OLD, 'alias')).toBe('key_lookup_failed')
  })

  test('the resolver drops the revoked label later', async () => {
    const known: any = { k1: OLD, alias: OLD }
    const { store, verdict } = setUp(({ keyId }: any) => known[keyId])
    await store.revoke('planner', 'k1')
    await verdict(OLD, 'alias')
    delete known.k1
    await store.revoke('planner', 'k0')
    expect(await verdict(OLD, 'alias')).toBe('unknown_key')
  })

  test('revoked with its key, it needs nothing of the resolver, and spares its successor', async () => {
    let current: object = OLD
    const { store, verdict } = setUp(({ keyId }: any) => (keyId === 'k1' ? NEW : current))
    await store.revoke('planner', 'k1', { key: OLD })
    expect(await verdict(OLD, 'alias')).toBe('unknown_key')
    current = NEW
    expect(await verdict(NEW, 'k2')).toBe('accepted')
  })
})

test('a revoked label is refused under either algorithm', async () => {
  const { publicKey, privateKey } = await generateKeyPair()
  const { store, verdict } = setUp(({ alg }: any) => (alg === 'HS256' ? OLD : { alg, publicKey }))
  await store.revoke('planner', 'k1', { key: OLD })
  expect(await verdict({ alg: 'ED25519', privateKey }, 'k1')).toBe('unknown_key')
})

test('a timed revocation lapses', async () => {
  let nowMs = 1000
  const { store, verdict } = setUp(() => OLD, createMemoryRevocationStore({ now: () => nowMs }))
  await store.revoke('planner', 'k1', { untilMs: 2000 })
  await store.revoke('planner', 'k0', { key: NEW })
  expect(await verdict(OLD, 'alias')).toBe('unknown_key')
  nowMs = 2000
  expect(await verdict(OLD, 'alias')).toBe('accepted')
})

test('a cached check does not wait, and an unknown sender never reaches the store', async () => {
  vi.useFakeTimers({ toFake: ['Date'] })
  const { store, resolver } = setUp([{ sender: 'planner', keyId: 'k2', ...NEW }])
  const ask = (sender: string) => resolver({ alg: 'HS256', keyId: 'k2', value: '' }, sender)
  expect(ask('planner')).toMatchObject(NEW)
  await store.revoke('planner', 'k1')
  await ask('planner')
  expect(ask('planner')).toMatchObject(NEW)
  vi.useRealTimers()
  const list = vi.spyOn(store, 'list')
  expect([ask('constructor'), ask('__proto__')]).toEqual([undefined, undefined])
  expect(list).not.toHaveBeenCalled()
})

test('a time or a key in place of the options is refused, and nothing is revoked', async () => {
  const store = createMemoryRevocationStore()
  for (const options of [Date.now() + 60_000, new Date(), OLD, null] as any[])
    await expect(store.revoke('planner', 'k1', options)).rejects.toThrow('{ untilMs, key }')
  expect(await store.list('planner')).toEqual([])
})

test('mistakes throw at set-up', () => {
  const [store, key] = [createMemoryRevocationStore(), { sender: 'a', keyId: 'k1', ...OLD }]
  expect(() => withRevocationCheck([key], {} as any)).toThrow('revocation store')
  expect(() => withRevocationCheck({} as any, store)).toThrow('list of keys')
  expect(() => withRevocationCheck([key, key], store)).toThrow('same sender')
  expect(() => withRevocationCheck([{ ...key, secret: 'short' }], store)).toThrow('16 bytes')
})
