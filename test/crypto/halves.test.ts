import { createPrivateKey } from 'node:crypto'
import { createSender, generateKeyPair } from 'sealwire'
import { createKeyring } from 'sealwire/keys'
import { loadSigningKey, nodeCrypto } from 'sealwire/node'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { workspace } from '../cli/workspace.js'
import { coded } from '../platform/fixtures.js'

const { cwd, write } = workspace()
const [one, other] = [await generateKeyPair(), await generateKeyPair()]
const good = { alg: 'ED25519', keyId: 'k', ...one } as const
const mixed = { ...good, publicKey: other.publicKey }
const derOf = (key: string) => Buffer.from(key, 'base64url')
const jwkOf = (key: string) =>
  createPrivateKey({ key: derOf(key), format: 'der', type: 'pkcs8' }).export({ format: 'jwk' })
const mixedJwk = { ...jwkOf(one.privateKey), x: jwkOf(other.privateKey).x }
const hidden = await crypto.subtle.importKey('pkcs8', derOf(one.privateKey), 'Ed25519', false, ['sign'])
const MESSAGE = { recipient: 'b', intent: 'PING', content: '' } as const
const MISMATCH = coded('invalid_key', 'not one pair')

describe.each([undefined, nodeCrypto])('halves that do not match never sign (provider %#)', (crypto) => {
  test.each<[string, any]>([
    ["a sender's key", mixed],
    ['a CryptoKey', { ...mixed, privateKey: hidden }],
    ['a JWK', { alg: 'ED25519', keyId: 'k', privateKey: mixedJwk }],
    ["a keyring's record", createKeyring([{ sender: 'a', ...mixed }])],
  ])('%s', async (_, key) => {
    const sender = createSender({ id: 'a', key, crypto })
    await expect(sender.sign(MESSAGE)).rejects.toEqual(MISMATCH)
    await expect(sender.signBatch([MESSAGE], { recipient: 'b' })).rejects.toEqual(MISMATCH)
  })

  test('also after the private half has signed in a true pair', async () => {
    let key = good
    const sender = createSender({ id: 'a', key: { signingKey: () => key }, crypto })
    await sender.sign(MESSAGE)
    key = mixed
    await expect(sender.sign(MESSAGE)).rejects.toEqual(MISMATCH)
  })
})

test('rotate refuses them, and leaves the present key alone', async () => {
  const keyring = createKeyring()
  await keyring.rotate('a')
  const before = keyring.records()
  for (const key of [mixed, { ...mixed, privateKey: hidden }])
    await expect(keyring.rotate('a', { key })).rejects.toEqual(MISMATCH)
  expect(keyring.records()).toEqual(before)
})

test.each([{ sealwireKey: 1, sender: 'a', ...mixed }, mixedJwk])(
  'a file with them is refused (%#)',
  async (json) => {
    write('mixed.key', JSON.stringify(json))
    await expect(loadSigningKey({ file: join(cwd, 'mixed.key') })).rejects.toEqual(MISMATCH)
  },
)
