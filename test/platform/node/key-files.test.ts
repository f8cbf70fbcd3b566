import { generateKeyPairSync } from 'node:crypto'
import { join } from 'node:path'
import { generateSecret } from 'sealwire'
import { createKeyFiles, loadSigningKey, loadVerificationKey } from 'sealwire/node'
import { readJsonFile } from '../../../src/internal/node-files.js'
import { expect, test } from 'vitest'
import { readEd25519Key } from '../../../src/crypto/key-formats.js'
import { workspace } from '../../cli/workspace.js'

const { cwd, write } = workspace()
const pair = generateKeyPairSync('ed25519')
const pem = pair.privateKey.export({ type: 'pkcs8', format: 'pem' }) as string
const publicPem = pair.publicKey.export({ type: 'spki', format: 'pem' }) as string
const bare = pair.privateKey.export({ type: 'pkcs8', format: 'der' }).toString('base64url')
const secret = generateSecret()
const keyFile = (fields: object) => JSON.stringify({ sealwireKey: 1, sender: 'a', keyId: 'k1', ...fields })

function saved(content: string | Uint8Array) {
  write('saved.key', content)
  return join(cwd, 'saved.key')
}

test.each([
  ['PEM', pem],
  ['PEM from Windows', `\ufeff${pem.replaceAll('\n', '\r\n')}\r\n`],
  ['PEM with literal line ends', pem.replaceAll('\n', '\\n')],
  ['a JWK', JSON.stringify(pair.privateKey.export({ format: 'jwk' }))],
  ['bare base64url', ` ${bare}\n`],
  ['a key file', `\ufeff\r\n${keyFile({ alg: 'ED25519', privateKey: bare })}\r\n`],
])('reads a private key saved as %s', async (_, content) => {
  const key: any = await loadSigningKey({ file: saved(content) })
  expect(readEd25519Key(key.privateKey, 'private')).toEqual(readEd25519Key(bare, 'private'))
})

test.each([
  ['a bare secret that is not said to be one', secret, undefined, /set alg to HS256/],
  ['a public key as a secret', publicPem, 'HS256', /asymmetric key/],
  ['a public key as the private one', publicPem, undefined, /is a public key/],
  ['a short secret', 'hunter2', 'HS256', /at least 16 bytes/],
  ['the wrong algorithm', keyFile({ alg: 'HS256', secret }), 'ED25519', /does not hold an ED25519 key/],
  ['broken JSON', `{"secret": ${secret}}`, undefined, /not valid JSON/],
  ['other JSON', JSON.stringify({ secret }), undefined, /neither/],
  ['a later version', keyFile({ sealwireKey: 2, secret }), undefined, /version 2.*upgrade/],
  ['UTF-16', Buffer.from(secret, 'utf16le'), 'HS256', /save it as UTF-8/],
  ['an empty file', '\n', undefined, /is empty/],
  ['a huge file', secret.repeat(30_000), 'HS256', /limit/],
])('refuses %s without quoting it', async (_, content, alg, message) => {
  const error = await loadSigningKey({ file: saved(content), alg: alg as any }).catch((thrown) => thrown)
  expect(error.message).toMatch(message)
  expect(error.message).not.toMatch(new RegExp(`${secret.slice(0, 6)}|hunter2`))
})

test("verifies with the public half of a pair's file, never the private", async () => {
  const file = saved(keyFile({ alg: 'ED25519', privateKey: bare, publicKey: publicPem }))
  expect(await loadVerificationKey({ file })).toEqual({
    alg: 'ED25519',
    publicKey: publicPem,
    sender: 'a',
    keyId: 'k1',
  })
})

test('names the line of a JSON mistake', async () => {
  await expect(readJsonFile(saved('{\r\n"a": 1,\r\n}'))).rejects.toThrow(/line 3/)
})

test('creates files that load again, and overwrites none', async () => {
  const created = await createKeyFiles(join(cwd, 'planner'), { keyId: 'k2' })
  expect(await loadSigningKey({ file: created.keyFile })).toMatchObject({ sender: 'planner', keyId: 'k2' })
  expect(await loadVerificationKey({ file: created.publicKeyFile })).toMatchObject({
    publicKey: created.publicKey,
  })
  await expect(createKeyFiles(join(cwd, 'planner'))).rejects.toThrow('already exists')
})

test('names the option that was nearly given', async () => {
  await expect(loadSigningKey({ path: 'a.key' } as any)).rejects.toThrow('did you mean file?')
  await expect(createKeyFiles(join(cwd, 'a'), { keyID: 'k2' } as any)).rejects.toThrow('did you mean keyId?')
})
