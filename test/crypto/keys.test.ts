import fc from 'fast-check'
import { sodiumCrypto } from 'sealwire/node'
import sodium from 'sodium-native'
import { createHmac, createPrivateKey, createPublicKey, generateKeyPairSync } from 'node:crypto'
import {
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateKeyPair,
  generateSecret,
  webCrypto,
} from 'sealwire'
import { describe, expect, test } from 'vitest'
import { createEd25519Verifier } from '../../src/crypto/ed25519.js'
import { utf8 } from '../support/arbitraries.js'
import { PROVIDERS } from '../support/matrix.js'
import { fromHex, toHex } from '../support/vectors.js'

const pair = await generateKeyPair()
const privateObject = createPrivateKey({
  key: Buffer.from(pair.privateKey, 'base64url'),
  format: 'der',
  type: 'pkcs8',
})
const publicObject = createPublicKey(privateObject)
const pem = (key: any) =>
  key.export({ format: 'pem', type: key.type === 'public' ? 'spki' : 'pkcs8' }) as string

async function spellings(text: string, object: any) {
  const [format, usage] = object.type === 'public' ? ['spki', 'verify'] : ['pkcs8', 'sign']
  const der = Buffer.from(text, 'base64url')
  const opaque = await crypto.subtle.importKey(format as any, der, 'Ed25519', false, [usage as any])
  const pems = ['\n', '\r\n', '', ' ', '\\n'].map((newline) => pem(object).replaceAll('\n', newline))
  return [
    `${text}\n`,
    `\ufeff ${text}`,
    der.toString('base64'),
    der,
    ...pems,
    object.export({ format: 'jwk' }),
    opaque,
  ]
}

const sender = (key: object, crypto?: any) =>
  createSender({ id: 'a', key: { keyId: 'k', ...key } as any, crypto })
const receiver = (key: object, crypto?: any) =>
  createReceiver({
    id: 'b',
    keys: [{ sender: 'a', keyId: 'k', ...key } as any],
    replayCache: createMemoryReplayStore(),
    crypto,
  })
const passes = async (from: any, to: any) =>
  (await to.receive(await from.sign({ intent: 'PING', content: 'x' }))).ok

const P = 2n ** 255n - 19n
const L = 2n ** 252n + 27742317777372353535851937790883648493n
const ORDER_8 = 2707385501144840649318225287225658788936804267575313519463743609750303402022n
const littleEndian = (value: bigint) => fromHex(value.toString(16).padStart(64, '0')).reverse()
const SMALL_ORDER = [0n, 1n, P - 1n, P, P + 1n, ORDER_8, P - ORDER_8]
  .flatMap((y) => [y, y + 2n ** 255n])
  .map(littleEndian)

describe.each([...PROVIDERS, { name: 'sodiumCrypto', crypto: sodiumCrypto(sodium) }])(
  '$name',
  ({ crypto: provider }) => {
    test('every spelling of an Ed25519 key is the same key', async () => {
      const alg = 'ED25519'
      for (const privateKey of await spellings(pair.privateKey, privateObject)) {
        expect(await passes(sender({ alg, privateKey }, provider), receiver({ alg, ...pair }))).toBe(true)
      }
      for (const publicKey of await spellings(pair.publicKey, publicObject)) {
        expect(await passes(sender({ alg, ...pair }), receiver({ alg, publicKey }, provider))).toBe(true)
      }
    })

    test('every spelling of a secret is the same secret', async () => {
      const [alg, text] = ['HS256', generateSecret()]
      const opaque = (usage: KeyUsage) =>
        crypto.subtle.importKey('raw', utf8(text), { name: 'HMAC', hash: 'SHA-256' }, false, [usage])
      const jwk = { kty: 'oct', k: Buffer.from(text).toString('base64url') }
      for (const secret of [
        utf8(text),
        utf8(text).buffer,
        jwk,
        await opaque('sign'),
        await opaque('verify'),
      ]) {
        expect(await passes(sender({ alg, secret: text }), receiver({ alg, secret }, provider))).toBe(true)
      }
      expect(
        await passes(
          sender({ alg, secret: await opaque('sign') }, provider),
          receiver({ alg, secret: text }),
        ),
      ).toBe(true)
      await expect(async () => sender({ alg, secret: await opaque('verify') })).rejects.toThrow(
        "usage 'sign'",
      )
    })

    test('HMAC is right for any length of key and message', async () => {
      const bytes = (max: number) =>
        fc.nat(max).map((length) => Uint8Array.from({ length: length + 1 }, (_, at) => at * length))
      await fc.assert(
        fc.asyncProperty(bytes(130), fc.oneof(bytes(200), bytes(40_000)), async (secret, data) => {
          const expected = new Uint8Array(createHmac('sha256', secret).update(data).digest())
          const key = provider.hmac(secret)
          expect(toHex(await key.sign(data))).toBe(toHex(expected))
          const candidates = [
            expected,
            expected.with(31, expected[31] ^ 1),
            expected.subarray(0, 31),
            Uint8Array.of(...expected, 0),
          ]
          expect(await Promise.all(candidates.map((mac) => key.verify(data, mac)))).toEqual([
            true,
            false,
            false,
            false,
          ])
        }),
        { numRuns: 100 },
      )
    })

    test.each(SMALL_ORDER.map(toHex))('the small-order key %s signs nothing', async (hex) => {
      const x = Buffer.from(hex, 'hex').toString('base64url')
      expect(() =>
        receiver({ alg: 'ED25519', publicKey: { kty: 'OKP', crv: 'Ed25519', x } }, provider),
      ).toThrow('small order')
      const opaque = await crypto.subtle
        .importKey('raw', fromHex(hex), 'Ed25519', false, ['verify'])
        .catch(() => undefined)
      const verifier = opaque && createEd25519Verifier(provider, opaque)
      const forgery = Uint8Array.of(0x58, ...Array(31).fill(0x66), ...littleEndian(1n))
      for (let message = 0; verifier && message < 64; message++)
        expect(await verifier.verify(Uint8Array.of(message), forgery)).toBe(false)
    })

    test('AES-GCM opens what the other provider sealed, and nothing cut or changed', async () => {
      const [key, iv, aad] = [new Uint8Array(32).fill(1), new Uint8Array(12), utf8('aad')]
      const sealed = await webCrypto.aesGcm(key).seal(iv, utf8('text'), aad)
      const cipher = provider.aesGcm(key)
      expect([
        toHex(await cipher.seal(iv, utf8('text'), aad)),
        toHex((await cipher.open(iv, sealed, aad))!),
      ]).toEqual([toHex(sealed), '74657874'])
      const shortTag = (await cipher.seal(iv, utf8(''), aad)).subarray(0, 4)
      for (const bad of [sealed.with(0, sealed[0] ^ 1), shortTag])
        expect(await cipher.open(iv, bad, aad)).toBeUndefined()
    })
  },
)

test('non-canonical signatures are refused even if the runtime would take anything', () => {
  const gullible = { ...webCrypto, ed25519Verifier: () => ({ verify: () => true }) }
  const verify = (r: Uint8Array, s: bigint) =>
    createEd25519Verifier(gullible, littleEndian(9n)).verify(
      utf8(''),
      Uint8Array.of(...r, ...littleEndian(s)),
    )
  const r = littleEndian(9n)
  expect([verify(r, L - 1n), verify(r, L), verify(r, 2n ** 255n), verify(r.subarray(1), 1n)]).toEqual([
    true,
    false,
    false,
    false,
  ])
  expect([...SMALL_ORDER, littleEndian(P + 5n)].some((weak) => verify(weak, 1n))).toBe(false)
})

test.each<[object, RegExp]>([
  ...[undefined, 12345678, '\ud800'.repeat(20)].map((secret): any => [
    { alg: 'HS256', secret },
    /must be text/,
  ]),
  ...['', 'fifteen bytes!!'].map((secret): any => [{ alg: 'HS256', secret }, /at least 16 bytes/]),
  [{ alg: 'HS256', secret: `${generateSecret()}\n` }, /whitespace/],
  [{ alg: 'HS256', secret: 'x'.repeat(4097) }, /at most/],
  ...[
    pair.publicKey,
    pair.privateKey,
    pem(publicObject),
    utf8(pem(publicObject)),
    JSON.stringify(publicObject.export({ format: 'jwk' })),
  ].map((secret): any => [{ alg: 'HS256', secret }, /asymmetric/]),
  [{ alg: 'ED25519', privateKey: pair.publicKey, publicKey: pair.privateKey }, /half of the pair/],
  ...[generateSecret(), pem(generateKeyPairSync('x25519').privateKey), {}].map((key): any => [
    { alg: 'ED25519', privateKey: key, publicKey: key },
    /must be an Ed25519 key/,
  ]),
  [{ secret: generateSecret() }, /needs an alg/],
])('unfit key %# is refused at set-up, without being echoed', (key, why) => {
  for (const create of [sender, receiver]) {
    expect(() => create(key)).toThrow(
      expect.objectContaining({ code: 'invalid_key', message: expect.stringMatching(why) }),
    )
    expect(() => create(key)).not.toThrow(/[\w-]{30}|fifteen|12345678/)
  }
})
