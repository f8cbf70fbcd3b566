import { createCipheriv } from 'node:crypto'
import { nodeCrypto } from 'sealwire/node'
import * as vault from 'sealwire/vault'
import { afterEach, describe, expect, test, vi } from 'vitest'
import * as z from 'zod'
import { derivePublicKey, hkdfSha256, x25519 } from '../../../src/crypto/curves.js'
import { createEd25519Verifier } from '../../../src/crypto/ed25519.js'
import { webCrypto } from '../../../src/crypto/web-crypto.js'
import { Member } from '../../../src/protocols/vault/identity.js'
import { fromHex, hasUpstreamVectors, readVectors, toHex } from '../../support/vectors.js'
import { ORIGIN, b64, failure, fromB64, startVault } from './support.js'

const cases = (name: string, list = 'cases'): any[] => {
  const found = readVectors(`avp/${name}.json`)[list]
  expect(found.length).toBeGreaterThan(0)
  return found
}
const envelopeOf = (vector: any) => ({ ...vector, iv: vector.ivB64, ciphertext: vector.ciphertextB64 })
const verifies = (vector: any, provider = webCrypto) =>
  createEd25519Verifier(provider, fromHex(vector.publicKeyHex)).verify(
    fromHex(vector.messageHex),
    fromHex(vector.signatureHex),
  )

afterEach(() => void vi.restoreAllMocks())

describe.skipIf(!hasUpstreamVectors)("AVP's own vectors", () => {
  test('aad', () => {
    for (const vector of cases('aad')) expect(toHex(vault.payloadAad(vector))).toBe(vector.expectedAadHex)
  })

  test('key binding message', () => {
    for (const vector of cases('key-binding-message'))
      expect(Buffer.from(vault.keyBindingMessage(vector)).toString()).toBe(vector.expectedMessageUtf8)
  })

  test('payload encryption, both ways', async () => {
    for (const vector of cases('payload-aead')) {
      const [key, envelope] = [fromB64(vector.keyB64), envelopeOf(vector)]
      expect(Buffer.from(await vault.decryptPayload(key, envelope)).toString()).toBe(vector.plaintextUtf8)
      expect(await failure(vault.decryptPayload(key, { ...envelope, keyEpoch: vector.tamperEpoch }))).toBe(
        'decrypt_failed',
      )
      vi.spyOn(crypto, 'getRandomValues').mockReturnValueOnce(fromB64(vector.ivB64))
      const sealed = await vault.encryptPayload(key, vector, Buffer.from(vector.plaintextUtf8))
      expect(sealed.ciphertext).toBe(vector.ciphertextB64)
    }
  })

  test('key wrap, both ways', async () => {
    for (const vector of cases('key-wrap')) {
      const unwrapped = await vault.unwrapDataKey(vector.wrappedKey, fromB64(vector.recipientPrivateKeyB64))
      expect(b64(unwrapped)).toBe(vector.dataKeyB64)

      // The vector's ephemeral key is Bob's, from RFC 7748 section 6.1.
      const d = Buffer.from(
        '5dab087e624a8a4b79e17f8b83800ee66f3bb1292618b6fd1c2f8b27ff88e0eb',
        'hex',
      ).toString('base64url')
      const x = Buffer.from(vector.wrappedKey.ephemeralPublicKey, 'base64').toString('base64url')
      const privateKey = await crypto.subtle.importKey(
        'jwk',
        { kty: 'OKP', crv: 'X25519', d, x },
        'X25519',
        true,
        ['deriveBits'],
      )
      vi.spyOn(crypto.subtle, 'generateKey').mockResolvedValueOnce({ privateKey } as any)
      vi.spyOn(crypto, 'getRandomValues').mockReturnValueOnce(fromB64(vector.wrappedKey.iv))
      expect(await vault.wrapDataKey(unwrapped, vector.recipientPublicKeyB64)).toEqual(vector.wrappedKey)
    }
  })

  test('HKDF, X25519 and Ed25519', async () => {
    for (const { ikmHex, saltHex, infoHex, length, okmHex } of cases('hkdf'))
      expect(toHex(await hkdfSha256(fromHex(ikmHex), fromHex(saltHex), fromHex(infoHex), length))).toBe(
        okmHex,
      )
    for (const { scalarHex, uCoordinateHex, outputHex } of cases('x25519'))
      expect(toHex(await x25519(fromHex(scalarHex), fromHex(uCoordinateHex)))).toBe(outputHex)
    for (const vector of cases('ed25519')) {
      const seed = fromHex(vector.seedHex)
      const member = new Member({ ...vault.generateIdentity(ORIGIN), ed25519PrivateKey: b64(seed) })
      expect(toHex(await derivePublicKey('Ed25519', seed))).toBe(vector.publicKeyHex)
      expect(await member.signNonce(fromHex(vector.messageHex))).toBe(b64(fromHex(vector.signatureHex)))
      expect([await verifies(vector), await verifies(vector, nodeCrypto)]).toEqual([true, true])
    }
  })

  test('tokens and addresses', () => {
    for (const { schema, decoded, base64url } of cases('federation', 'tokens')) {
      expect((vault as any)[`decode${schema}`](base64url)).toEqual(decoded)
      expect((vault as any)[`encode${schema}`](decoded)).toBe(base64url)
    }
    for (const { uri, host, repoId } of cases('federation', 'uris')) {
      expect(vault.parseRepoAddress(uri)).toEqual({ host, repoId })
      expect(vault.formatRepoAddress({ host, repoId })).toBe(uri)
    }
  })

  test('all 16 negative cases are refused', async () => {
    const refuses: Record<string, (vector: any) => Promise<boolean>> = {
      'payload-decrypt': async (vector) =>
        (await failure(vault.decryptPayload(fromB64(vector.keyB64), envelopeOf(vector)))) ===
        'decrypt_failed',
      'key-unwrap': async (vector) => {
        const wrapped = {
          ...envelopeOf(vector),
          schemeId: vault.SCHEME_ID,
          ephemeralPublicKey: vector.ephemeralPublicKeyB64,
        }
        return (
          (await failure(vault.unwrapDataKey(wrapped, fromB64(vector.recipientPrivateKeyB64)))) ===
          'decrypt_failed'
        )
      },
      'ed25519-verify': async (vector) => !(await verifies(vector)) && !(await verifies(vector, nodeCrypto)),
    }
    expect(cases('negative')).toHaveLength(16)
    for (const vector of cases('negative')) expect(await refuses[vector.op](vector), vector.name).toBe(true)
  })

  test("every message of a team's day fits AVP's JSON schema", async () => {
    const { $schema, $defs } = readVectors('avp/avp.schema.json')
    const fits = (name: string, value: unknown) =>
      z.fromJSONSchema({ $schema, $defs, $ref: `#/$defs/${name}` }).safeParse(value).success
    const shapes: Record<string, string[]> = {
      challenge: ['ChallengeRequest', 'AuthChallenge'],
      token: ['TokenRequest', 'AuthToken'],
      repos: ['CreateRepoRequest', 'VaultManifest'],
      pull: ['PullRequest', 'PullResponse'],
      push: ['PushRequest', 'PushResponse'],
      'add-member': ['MemberAddRequest', 'VaultManifest'],
      'remove-member': ['MemberRemoveRequest', 'VaultManifest'],
    }
    const { member, send } = startVault()
    const [alice, bob] = [member({ format: vault.altsFormat }), member()]
    const misfits: string[] = []
    alice.meddle = async ({ operation, body, forward }) => {
      const response = await forward()
      const messages = [body, await response.clone().json()]
      misfits.push(...shapes[operation].filter((name, index) => !fits(name, messages[index])))
      return response
    }
    const repo = await alice.client.create([], { shareRefreshTokens: true })
    const invitation = await repo.invite(await bob.client.inviteRequest())
    await repo.rotate()
    await repo.remove(await bob.client.memberId())
    await alice.client
      .open(repo.id)
      .push(() => [{ uuid: 'u', username: 'n', accessToken: 't', type: 'OFFLINE', lastUsed: 1 }])

    expect(misfits).toEqual([])
    expect(new Set(alice.sent.map(({ operation }) => operation))).toEqual(new Set(Object.keys(shapes)))
    expect(
      fits('RepoLocator', JSON.parse(Buffer.from(invitation.split('.')[0], 'base64url').toString())),
    ).toBe(true)
    expect(fits('Error', (await send('/v1/repos', {})).json)).toBe(true)
    expect(fits('PullRequest', { repoId: 'r', knownPayloadVersion: 0, extra: 1 })).toBe(false)
  })
})

describe('encryption', () => {
  const key = new Uint8Array(32).fill(7)
  const header = { repoId: 'r', payloadVersion: 2, keyEpoch: 5 }

  test('the AAD is laid out as section 4 says', () => {
    expect(toHex(vault.payloadAad(header))).toBe('721f00000000000000020000000000000005')
  })

  test('a genuine tag cut to 4 bytes is refused', async () => {
    const iv = new Uint8Array(12)
    const cipher = createCipheriv('aes-256-gcm', key, iv).setAAD(vault.payloadAad(header))
    cipher.final()
    const open = (tag: Uint8Array) =>
      failure(vault.decryptPayload(key, { ...header, iv: b64(iv), ciphertext: b64(tag) }))
    expect(await open(cipher.getAuthTag())).toBe('no failure')
    expect(await open(cipher.getAuthTag().subarray(0, 4))).toBe('decrypt_failed')
  })

  test('an all-zero X25519 result, another scheme and a short key are refused', async () => {
    const zero = b64(new Uint8Array(32))
    const wrapped = await vault.wrapDataKey(key, b64(await derivePublicKey('X25519', key)))
    expect(await failure(vault.wrapDataKey(key, zero))).toBe('invalid_key')
    expect(await failure(vault.unwrapDataKey({ ...wrapped, ephemeralPublicKey: zero }, key))).toBe(
      'invalid_key',
    )
    expect(await failure(vault.unwrapDataKey({ ...wrapped, schemeId: 'other' as any }, key))).toBe(
      'unsupported_version',
    )
    expect(await failure(vault.encryptPayload(key.subarray(16), header, key))).toBe('invalid_key')
  })

  test('each encryption draws a new IV and ephemeral key', async () => {
    const publicKey = b64(await derivePublicKey('X25519', key))
    const [first, second] = [await vault.wrapDataKey(key, publicKey), await vault.wrapDataKey(key, publicKey)]
    expect(first.iv).not.toBe(second.iv)
    expect(first.ephemeralPublicKey).not.toBe(second.ephemeralPublicKey)
  })
})
