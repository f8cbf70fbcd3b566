import { type KeyObject, constants, generateKeyPairSync, sign, verify } from 'node:crypto'
import { inspect } from 'node:util'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { type FoundKey, type KeyQuery, keyFinder, signingKeyOf } from '../../src/binding/index.js'
import {
  type KeyInput,
  type ReceiverOptions,
  type SigningKey,
  type TrustedKey,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateKeyPair,
  generateSecret,
} from '../../src/index.js'
import { fingerprintKey } from '../../src/keys/fingerprint.js'
import {
  createKeyring,
  createMemoryRevocationStore,
  createWellKnownKeys,
  withRevocationCheck,
} from '../../src/keys/index.js'

const DATA = new TextEncoder().encode('a signature base')
const ES256 = { name: 'ECDSA', namedCurve: 'P-256' }
const PS512 = { name: 'RSA-PSS', hash: 'SHA-512' }

const ecPair = (namedCurve = 'P-256') => generateKeyPairSync('ec', { namedCurve })
const pem = (key: KeyObject) =>
  key.export({ format: 'pem', type: key.type === 'public' ? 'spki' : 'pkcs8' }) as string
const jwk = (key: KeyObject) => key.export({ format: 'jwk' })

const ec = ecPair()
const rsa = generateKeyPairSync('rsa', { modulusLength: 2048 })
const signPss = (key: KeyObject, saltLength = 64) =>
  sign('sha512', DATA, { key, padding: constants.RSA_PKCS1_PSS_PADDING, saltLength })
const SIGNATURES = {
  ES256: sign('sha256', DATA, { key: ec.privateKey, dsaEncoding: 'ieee-p1363' }),
  PS512: signPss(rsa.privateKey),
}

async function spellings(key: KeyObject, algorithm: object, ...others: KeyInput[]): Promise<KeyInput[]> {
  const isPublic = key.type === 'public'
  const type = isPublic ? 'spki' : 'pkcs8'
  const der = new Uint8Array(key.export({ format: 'der', type }))
  const usage = isPublic ? 'verify' : 'sign'
  const cryptoKey = await crypto.subtle.importKey(type, der, algorithm as Algorithm, true, [usage])
  const text = Buffer.from(der).toString('base64url')
  return [pem(key), Buffer.from(pem(key)), der, text, jwk(key), cryptoKey, ...others]
}

const receiverWith = (keys: ReceiverOptions['keys']) =>
  createReceiver({ id: 'worker', keys, replayCache: createMemoryReplayStore() })
const listed = (alg: 'ES256' | 'PS512', publicKey: unknown, keyId = 'k1', sender = 'planner') =>
  ({ sender, keyId, alg, publicKey }) as TrustedKey
const ecKey = listed('ES256', pem(ec.publicKey))
const QUERY: KeyQuery = { keyId: 'k1', algs: ['ED25519', 'ES256', 'PS512'] }
const find = (keys: ReceiverOptions['keys']) => keyFinder(receiverWith(keys))(QUERY) as FoundKey
const signerWith = (key: object) =>
  signingKeyOf(createSender({ id: 'planner', key: { alg: 'ES256', keyId: 'k1', ...key } as SigningKey }), 0)
const invalidKey = (message: RegExp) =>
  expect.objectContaining({ code: 'invalid_key', message: expect.stringMatching(message) })

describe('ES256 and PS512 keys', () => {
  test.each([
    ['ES256', () => spellings(ec.publicKey, ES256)],
    ['PS512', () => spellings(rsa.publicKey, PS512, rsa.publicKey.export({ format: 'pem', type: 'pkcs1' }))],
  ] as const)('%s verifies in every spelling, under one fingerprint', async (alg, keys) => {
    const fingerprints = new Set<string>()
    for (const publicKey of await keys()) {
      const { verifier } = find([listed(alg, publicKey)])
      expect(await verifier.verify(DATA, SIGNATURES[alg])).toBe(true)
      expect(await verifier.verify(DATA.subarray(1), SIGNATURES[alg])).toBe(false)
      expect(await verifier.verify(DATA, SIGNATURES[alg].subarray(1))).toBe(false)
      fingerprints.add(await fingerprintKey({ alg, publicKey }))
    }
    expect(fingerprints.size).toBe(1)
  })

  test('PS512 takes a key marked for RSA-PSS, and only a 64-byte salt', async () => {
    const pss = generateKeyPairSync('rsa-pss', { modulusLength: 2048 })
    const { verifier } = find([listed('PS512', pem(pss.publicKey))])
    expect(await verifier.verify(DATA, signPss(pss.privateKey))).toBe(true)
    expect(await verifier.verify(DATA, signPss(pss.privateKey, 32))).toBe(false)
  })

  test('two RSA JWKs are not taken for one', async () => {
    const other = jwk(generateKeyPairSync('rsa', { modulusLength: 2048 }).publicKey)
    const { verifier } = find([listed('PS512', jwk(rsa.publicKey), 'k0'), listed('PS512', other)])
    expect(await verifier.verify(DATA, SIGNATURES.PS512)).toBe(false)
  })

  test('ES256 signs r and s in every spelling', async () => {
    const sec1 = ec.privateKey.export({ format: 'pem', type: 'sec1' }) as string
    const parameters = '-----BEGIN EC PARAMETERS-----\nBggqhkjOPQMBBw==\n-----END EC PARAMETERS-----\n'
    for (const privateKey of await spellings(ec.privateKey, ES256, sec1, parameters + sec1)) {
      const signature = await (await signerWith({ privateKey })).signer.sign(DATA)
      expect(verify('sha256', DATA, { key: ec.publicKey, dsaEncoding: 'ieee-p1363' }, signature)).toBe(true)
    }
  })

  test.each([
    ['ES256', pem(ecPair('P-384').publicKey), /P-256/],
    ['ES256', pem(ecPair('secp256k1').publicKey), /P-256/],
    ['ES256', jwk(ecPair('secp256k1').publicKey), /P-256/],
    ['ES256', pem(rsa.publicKey), /P-256/],
    ['ES256', undefined, /P-256/],
    ['ES256', pem(ec.privateKey), /pass the public half/],
    ['ES256', jwk(ec.privateKey), /pass the public half/],
    ['PS512', pem(ec.publicKey), /RSA key/],
    ['PS512', pem(rsa.privateKey), /pass the public half/],
    ['PS512', jwk(rsa.privateKey), /pass the public half/],
    ['PS512', pem(generateKeyPairSync('rsa', { modulusLength: 2040 }).publicKey), /8192 bits, got 2040/],
    ['PS512', { kty: 'RSA', e: 'AQAB', n: Buffer.alloc(1025, 1).toString('base64url') }, /got 8193/],
    ['PS512', { ...jwk(rsa.publicKey), e: 'AQ' }, /exponent/],
  ] as const)('%s refuses unfit key %# when the finder or the keyring is made', (alg, publicKey, message) => {
    expect(() => keyFinder(receiverWith([listed(alg, publicKey)]))).toThrow(invalidKey(message))
    expect(() => createKeyring([listed(alg, publicKey)])).toThrow(invalidKey(message))
  })

  test('a point off the curve verifies nothing', async () => {
    const { verifier } = find([listed('ES256', { ...jwk(ec.publicKey), y: jwk(ec.publicKey).x })])
    expect(await verifier.verify(DATA, SIGNATURES.ES256)).toBe(false)
  })

  test('damaged DER is read or refused, and nothing else is thrown', () => {
    const keys = fc.constantFrom(['ES256', ec.publicKey] as const, ['PS512', rsa.publicKey] as const)
    const damage = fc.property(keys, fc.nat(40), fc.nat(255), fc.nat(3), ([alg, key], at, byte, cut) => {
      const der = key.export({ format: 'der', type: 'spki' }).fill(byte, at, at + 1)
      try {
        expect(find([listed(alg, der.subarray(0, der.length - cut))]).alg).toBe(alg)
        expect(cut).toBe(0)
      } catch (error) {
        expect(error).toMatchObject({ code: 'invalid_key' })
      }
    })
    fc.assert(damage, { seed: 1, numRuns: 400 })
  })

  test('nothing is signed with a public half, halves that differ, or RSA', async () => {
    expect(() => signerWith({ privateKey: pem(ec.publicKey) })).toThrow(invalidKey(/private half/))
    const { signer } = await signerWith({
      privateKey: pem(ec.privateKey),
      publicKey: pem(ecPair().publicKey),
    })
    await expect(signer.sign(DATA)).rejects.toEqual(invalidKey(/not one pair/))
    const record = { ...listed('PS512', pem(rsa.publicKey)), privateKey: pem(rsa.privateKey) }
    expect(() => createKeyring([record as never])).toThrow(invalidKey(/only verify/))
  })

  test('they have no part in envelopes or in key documents', async () => {
    const record = {
      ...ecKey,
      alg: 'ES256',
      publicKey: pem(ec.publicKey),
      privateKey: pem(ec.privateKey),
    } as const
    const keyring = createKeyring([record])
    const message = { recipient: 'worker', intent: 'PING', content: '' } as const
    for (const key of [record, keyring]) {
      const sender = createSender({ id: 'planner', key })
      await expect(sender.sign(message)).rejects.toEqual(invalidKey(/only for RFC 9421/))
      await expect(sender.signBatch([message], message)).rejects.toEqual(invalidKey(/only for RFC 9421/))
      expect(await signingKeyOf(sender, 0)).toMatchObject({ alg: 'ES256', keyId: 'k1' })
    }
    const key = { alg: 'ED25519', keyId: 'k1', ...(await generateKeyPair()) } as const
    const wire = await createSender({ id: 'planner', key, format: 'json' }).sign(message)
    for (const keys of [[ecKey], keyring.resolve, () => ecKey]) {
      expect(await receiverWith(keys).receive(wire)).toMatchObject({ code: 'unknown_key' })
      expect((await receiverWith(keys).receive(wire.replace('ED25519', 'ES256'))).ok).toBe(false)
    }
    expect((await createWellKnownKeys(keyring, ['planner'])).keys).toEqual([])
    await expect(keyring.rotate('planner')).rejects.toThrow(/pass it as key/)
  })
})

describe('keyFinder', () => {
  const twin = { ...ecKey, sender: 'auditor' }

  test('finds the sender at once, unless the id belongs to two', () => {
    const store = { ...createMemoryRevocationStore(), list: () => [] }
    for (const wrap of [
      (keys: TrustedKey[]) => keys,
      (keys: TrustedKey[]) => createKeyring(keys).resolve,
      (keys: TrustedKey[]) => withRevocationCheck(keys, store),
      (keys: TrustedKey[]) => withRevocationCheck(createKeyring(keys).resolve, store),
    ]) {
      expect(find(wrap([ecKey]))).toMatchObject({ sender: 'planner', alg: 'ES256' })
      expect(find(wrap([]))).toMatchObject({ code: 'unknown_key' })
      const finder = keyFinder(receiverWith(wrap([ecKey, twin])))
      expect(finder.knowsSenders).toBe(true)
      expect(finder(QUERY)).toMatchObject({
        code: 'unknown_key',
        message: expect.stringMatching(/more than one/),
      })
      expect(finder({ ...QUERY, sender: 'auditor' })).toMatchObject({ sender: 'auditor' })
      expect(finder({ keyId: 'k1', algs: ['HS256'], sender: 'auditor' })).toMatchObject({
        code: 'unknown_key',
      })
    }
  })

  test('follows a keyring as it changes', async () => {
    const keyring = createKeyring()
    const finder = keyFinder(receiverWith(keyring.resolve))
    expect(finder(QUERY)).toMatchObject({ code: 'unknown_key' })
    keyring.add(ecKey)
    expect(finder(QUERY)).toMatchObject({ sender: 'planner' })
    keyring.replace([twin])
    expect(finder(QUERY)).toMatchObject({ sender: 'auditor' })
    const { keyId } = await keyring.rotate('planner')
    expect(finder({ ...QUERY, keyId })).toMatchObject({ sender: 'planner', alg: 'ED25519' })
    keyring.revoke('auditor', 'k1')
    expect(finder(QUERY)).toMatchObject({ code: 'unknown_key' })
  })

  test.each([
    ['ES256', ec.publicKey],
    ['PS512', rsa.publicKey],
  ] as const)('a revoked %s key is refused under another id and spelling', async (alg, key) => {
    const revoked = listed(alg, jwk(key), 'k0')
    for (const options of [{}, { key: revoked }]) {
      const store = createMemoryRevocationStore()
      const finder = keyFinder(receiverWith(withRevocationCheck([revoked, listed(alg, pem(key))], store)))
      await store.revoke('planner', 'another')
      expect(await finder(QUERY)).toMatchObject({ alg })
      await store.revoke('planner', 'k0', options)
      expect(await finder(QUERY)).toMatchObject({ code: 'unknown_key' })
    }
  })

  test("a user's resolver needs senderOf, and its failures are faults", async () => {
    const blind = keyFinder(receiverWith(() => ecKey))
    expect(blind.knowsSenders).toBe(false)
    expect(() => blind(QUERY)).toThrow(/pass senderOf/)
    expect(blind({ ...QUERY, sender: 'planner' })).toMatchObject({ alg: 'ES256' })

    const fail = () => Promise.reject(new Error('down'))
    const senders: Record<string, string> = { k1: 'planner' }
    const ask = (keys: ReceiverOptions['keys'], keyId = 'k1') =>
      keyFinder(receiverWith(keys), async (id) => senders[id])({ ...QUERY, keyId })
    expect(await ask(async () => ecKey)).toMatchObject({ sender: 'planner' })
    expect(await ask(() => ecKey, 'constructor')).toMatchObject({ code: 'unknown_key' })
    expect(await ask(() => listed('ES256', 'junk'))).toMatchObject({ code: 'invalid_key' })
    expect(await ask(fail)).toMatchObject({ code: 'key_lookup_failed' })
    expect(
      await keyFinder(
        receiverWith(() => ecKey),
        fail,
      )(QUERY),
    ).toMatchObject({ code: 'key_lookup_failed' })
  })

  test('a secret that is wiped after set-up still works, and logging a party does not show it', async () => {
    const text = generateSecret()
    const secret = Buffer.from(text)
    const key = { sender: 'planner', alg: 'HS256', keyId: 'k1', secret } as const
    const [sender, receiver] = [createSender({ id: 'planner', key }), receiverWith([key])]
    secret.fill(0)
    const signature = await (await signingKeyOf(sender, 0)).signer.sign(DATA)
    const kept = receiverWith([{ ...key, secret: text }])
    for (const party of [receiver, kept]) {
      const { verifier } = keyFinder(party)({ keyId: 'k1', algs: ['HS256'] }) as FoundKey
      expect(await verifier.verify(DATA, signature)).toBe(true)
    }
    const parties = [kept, createSender({ id: 'planner', key: { ...key, secret: text } })]
    expect(inspect(parties, { depth: null })).not.toContain(text)
  })
})
