import { createSender, generateKeyPair, webCrypto } from 'sealwire'
import { keyFinder } from 'sealwire/binding'
import { createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'
import { nodeCrypto } from 'sealwire/node'
import { describe, expect, test } from 'vitest'
import { KeyImporter } from '../../src/crypto/keys.js'
import { createKeyLookup } from '../../src/messaging/key-lookup.js'
import { party } from '../support/parties.js'

const newKey = async () => ({ sender: 'planner', alg: 'ED25519', ...(await generateKeyPair()) }) as const
const [A, B, C, STRANGER] = await Promise.all(Array.from({ length: 4 }, newKey))
const LABELS = ['k1', 'local-ed25519-key', '']
const receiverWith = (keys: any, crypto = webCrypto) =>
  party('worker', 'planner', {}, { keys, crypto }).receiver

/** The label is not signed, so it is put in afterwards. */
async function signed(key: any, keyId: string, content = 'x', id = 'planner') {
  const sender = createSender({ id, key: { ...key, keyId: 'k' }, format: 'json' })
  const envelope = JSON.parse(await sender.sign({ recipient: 'worker', intent: 'TASK', content }))
  return JSON.stringify({ ...envelope, signature: { ...envelope.signature, keyId } })
}

async function acceptedLabels(receiver: any, key: any) {
  const results = await Promise.all(LABELS.map(async (label) => receiver.receive(await signed(key, label))))
  return LABELS.filter((_, at) => results[at].ok)
}

describe.each([
  ['a list', (list: any[]) => list],
  ['a checked list', (list: any[]) => withRevocationCheck(list, createMemoryRevocationStore())],
])('%s', (_, keysOf) => {
  test.each([webCrypto, nodeCrypto])(
    'each key serves any label, of its own sender only %#',
    async (crypto) => {
      const receiver = receiverWith(keysOf([A, B, C]), crypto)
      for (const key of [A, B, C]) expect(await acceptedLabels(receiver, key)).toEqual(LABELS)
      expect(await receiver.receive(await signed(STRANGER, 'k1'))).toMatchObject({ code: 'bad_signature' })
      expect(await receiver.receive(await signed(A, 'k1', 'x', 'other'))).toMatchObject({
        code: 'unknown_key',
      })
      const publicAsSecret = await signed({ alg: 'HS256', secret: 'x'.repeat(32) }, 'k1')
      expect(await receiver.receive(publicAsSecret)).toMatchObject({ code: 'unknown_key' })
    },
  )

  test('with both kinds, a label neither hides a key nor lends itself', async () => {
    const receiver = receiverWith(keysOf([B, { ...A, keyId: 'k1' }, C]))
    expect(await acceptedLabels(receiver, A)).toEqual(['k1'])
    for (const key of [B, C]) expect(await acceptedLabels(receiver, key)).toEqual(LABELS)
  })

  test('a later key sees its own message, whatever was received meanwhile', async () => {
    const receiver = receiverWith(keysOf([A, B, C]))
    const genuine = await signed(C, 'k1', 'pay 10')
    const wires = [genuine.replace('pay 10', 'pay 99'), await signed(B, 'k1', 'other'), genuine]
    const results = await Promise.all(wires.map((wire) => receiver.receive(wire)))
    expect(results.map((result) => result.ok || result.code)).toEqual(['bad_signature', true, true])
  })

  test('the same keys give the same verifier', () => {
    const lookUp = createKeyLookup(keysOf([A, B, C]), new KeyImporter(webCrypto))
    const [first, second] = LABELS.map((keyId) => lookUp({ alg: 'ED25519', keyId, value: '' }, 'planner'))
    expect(first).toHaveProperty('verify')
    expect(first).toBe(second)
  })

  test('RFC 9421 finds no sender by such a key, and prefers the key that is named', async () => {
    const { publicKey } = await crypto.subtle.generateKey({ name: 'ECDSA', namedCurve: 'P-256' }, true, [
      'sign',
      'verify',
    ])
    const find = keyFinder(
      receiverWith(keysOf([A, { sender: 'planner', alg: 'ES256', keyId: 'p', publicKey }])),
    )
    const algs = ['ED25519', 'ES256'] as const
    for (const keyId of ['k1', 'undefined', ''])
      expect(await find({ keyId, algs })).toMatchObject({ code: 'unknown_key' })
    expect(await find({ keyId: 'k1', algs, sender: 'planner' })).toMatchObject({ alg: 'ED25519' })
    expect(await find({ keyId: 'p', algs })).toMatchObject({ sender: 'planner', alg: 'ES256' })
  })

  test('mistakes throw at set-up', () => {
    expect(() =>
      receiverWith(keysOf([A, B, C, STRANGER, { ...A, keyId: 'k1' }, { ...A, sender: 'b' }])),
    ).not.toThrow()
    expect(() => receiverWith(keysOf([A, B, C, STRANGER, A]))).toThrow(/keys\[4\].* 4 /)
    for (const keyId of ['', null])
      expect(() => receiverWith(keysOf([{ ...A, keyId }]))).toThrow('keys[0].keyId')
  })
})

describe('revocation', () => {
  function setUp(list: any[]) {
    const store = createMemoryRevocationStore()
    const keys = withRevocationCheck(list, store)
    return { store, keys, receiver: receiverWith(keys) }
  }

  test('goes by the key, under every label, and changes the verifier', async () => {
    const { store, keys, receiver } = setUp([A, B, C])
    const lookUp = createKeyLookup(keys, new KeyImporter(webCrypto))
    const verifier = () => lookUp({ alg: 'ED25519', keyId: 'k1', value: '' }, 'planner')
    const before = await verifier()
    await store.revoke('planner', A)
    expect(await acceptedLabels(receiver, A)).toEqual([])
    expect(await acceptedLabels(receiver, B)).toEqual(LABELS)
    expect(await verifier()).not.toBe(before)
    expect(await verifier()).toBe(await verifier())
    await Promise.all([store.revoke('planner', B), store.revoke('planner', C)])
    expect(await receiver.receive(await signed(B, 'k1'))).toMatchObject({ code: 'unknown_key' })
  })

  test('a revoked label refuses no other key', async () => {
    const { store, receiver } = setUp([A, B, { ...C, keyId: 'k1' }])
    await store.revoke('planner', 'local-ed25519-key', { key: A })
    await store.revoke('planner', 'k1')
    expect(await Promise.all([A, B, C].map((key) => acceptedLabels(receiver, key)))).toEqual([[], LABELS, []])
  })

  test('a key that is listed both ways is revoked by its label too', async () => {
    const { store, receiver } = setUp([A, B, { ...B, keyId: 'k1' }])
    await store.revoke('planner', 'k1')
    expect(await Promise.all([A, B].map((key) => acceptedLabels(receiver, key)))).toEqual([LABELS, []])
  })

  test('holds through a wrapper and a second store, and for a delayed job', async () => {
    const [inner, outer] = [setUp([A, B, C]), createMemoryRevocationStore()]
    const keys = withRevocationCheck(async (...query) => inner.keys(...query), outer)
    await Promise.all([inner.store.revoke('planner', A), outer.revoke('planner', C)])
    for (const receiver of [keys, (label: any, sender: string) => keys(label, sender, Date.now() - 1)].map(
      (each) => receiverWith(each),
    ))
      expect(await Promise.all([A, B, C].map((key) => acceptedLabels(receiver, key)))).toEqual([
        [],
        LABELS,
        [],
      ])
  })

  test('a misspelt keyId throws', () => {
    for (const name of ['kid', 'keyID'])
      expect(() => setUp([{ ...A, [name]: 'k1' }])).toThrow('did you mean keyId')
  })

  test("a key's bare text does not pass for a label", async () => {
    const { store } = setUp([A])
    const pem = `-----BEGIN PUBLIC KEY-----\n${A.publicKey}\n-----END PUBLIC KEY-----`
    for (const text of [A.publicKey, A.privateKey, pem])
      await expect(store.revoke('planner', text)).rejects.toThrow('{ alg, publicKey }')
    expect(await store.list('planner')).toEqual([])
    await store.revoke('planner', A.publicKey, { key: A })
    expect(await store.isRevoked('planner', A.publicKey)).toBe(true)
  })

  test('refuses what is no key, and two keys', async () => {
    const { store } = setUp([A])
    await expect(store.revoke('planner', { publicKey: A.publicKey } as any)).rejects.toThrow('alg')
    await expect(store.revoke('planner', A, { key: B })).rejects.toThrow('one key')
    await expect(store.revoke('planner', undefined as any)).rejects.toThrow('keyId')
    expect(await store.list('planner')).toEqual([])
  })
})
