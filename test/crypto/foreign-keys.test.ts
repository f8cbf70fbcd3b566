// Keys that other tools make, in the forms in which people paste them.
import { execFileSync } from 'node:child_process'
import { createPrivateKey, createPublicKey, generateKeyPairSync, randomBytes } from 'node:crypto'
import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { createMemoryReplayStore, createReceiver, createSender, generateSecret } from 'sealwire'
import { createWebhookVerifier } from 'sealwire/webhook'
import { afterAll, describe, expect, test } from 'vitest'
import { findProgram, temporaryFolder } from '../support/programs.js'

const folder = temporaryFolder()
afterAll(folder.remove)
const shell = (command: string) =>
  execFileSync('sh', ['-c', command], { cwd: folder.path, encoding: 'utf8', stdio: 'pipe' })
const read = (name: string) => readFileSync(join(folder.path, name), 'utf8')

const signer = (privateKey: any) => createSender({ id: 'a', key: { alg: 'ED25519', keyId: 'k', privateKey } })
const receiver = (key: any) =>
  createReceiver({
    id: 'b',
    keys: [{ sender: 'a', keyId: 'k', ...key }],
    replayCache: createMemoryReplayStore(),
  })
const verifier = (publicKey: any) => receiver({ alg: 'ED25519', publicKey })
const withSecret = (secret: any) => receiver({ alg: 'HS256', secret })

async function expectPair(privateKey: string, publicKey: string) {
  const wire = await signer(privateKey).sign({ recipient: 'b', intent: 'PING', content: '' })
  expect(await verifier(publicKey).receive(wire)).toMatchObject({ ok: true })
}

/** The message with which a key is refused. It must not quote the key. */
function refusal(use: (key: any) => unknown, key: string | Buffer): string {
  try {
    use(key)
  } catch (error: any) {
    expect(error.code).toBe('invalid_key')
    for (const piece of String(key).match(/[\w+/]{30}/g) ?? []) expect(error.message).not.toContain(piece)
    return error.message
  }
  throw new Error(`Accepted: ${key}`)
}

/** Runs the command in a message on the key, and gives what it prints. */
function follow(message: string, key: string, extra = ''): string {
  writeFileSync(join(folder.path, 'FILE'), key, { mode: 0o600 })
  return shell(`${/`(.+)`/.exec(message)![1]} ${extra}`)
}

describe('a public key is refused as a secret', () => {
  const pairs = {
    ed25519: generateKeyPairSync('ed25519'),
    x25519: generateKeyPairSync('x25519'),
    rsa: generateKeyPairSync('rsa', { modulusLength: 2048 }),
    ec: generateKeyPairSync('ec', { namedCurve: 'P-256' }),
  }
  test.each(Object.entries(pairs))('%s, however it was pasted', (type, { publicKey }) => {
    const der = publicKey.export({ type: 'spki', format: 'der' })
    const pem = publicKey.export({ type: 'spki', format: 'pem' }) as string
    const jwk = JSON.stringify(publicKey.export({ format: 'jwk' }))
    const bare = der.toString('base64url')
    const texts = [
      ...[bare, `"${bare}"`, `'${bare}',`, `\ufeff${bare}`, `KEY=${bare}`, `key: ${bare} # planner`],
      ...[`<${bare}>`, `\u200b${bare}`, bare.replace(/.{9}(?=.)/g, '$& '), bare.slice(0, -1), btoa(bare)],
      ...[
        der.toString('base64'),
        der.toString('hex'),
        der.toString('hex').toUpperCase().replace(/..\B/g, '$&:'),
      ],
      ...[
        pem,
        JSON.stringify(pem),
        btoa(pem),
        encodeURIComponent(pem),
        pem.replace(/\s/g, ''),
        pem.slice(11),
      ],
      ...[jwk, JSON.stringify(jwk), jwk.replaceAll('"', "'"), btoa(jwk), encodeURIComponent(jwk)],
      JSON.stringify({ sealwireKey: 1, publicKey: bare }),
      ...(type === 'rsa' ? [publicKey.export({ type: 'pkcs1', format: 'der' }).toString('base64')] : []),
    ]
    for (const secret of [...texts, der, Buffer.from(pem, 'utf16le'), Buffer.from(bare, 'utf16le')]) {
      expect(refusal(withSecret, secret)).toContain('asymmetric')
      for (const scheme of ['standard', '7h3'] as const)
        expect(() =>
          createWebhookVerifier({ scheme, secret, replayCache: createMemoryReplayStore() } as any),
        ).toThrow(expect.objectContaining({ code: 'invalid_key' }))
    }
    expect(() => withSecret({ kty: 'oct', k: bare })).toThrow('asymmetric')
  })

  test("Standard Webhooks' spelling", () => {
    expect(refusal(withSecret, `whpk_${randomBytes(32).toString('base64')}`)).toContain('asymmetric')
  })

  test('and no real secret is', () => {
    withSecret('my ssh-rsa passphrase: BEGIN with the PUBLIC KEY, kty or not')
    for (let count = 0; count < 300; count++) {
      const bytes = randomBytes(16 + count)
      for (const secret of [generateSecret(), bytes, bytes.toString('hex'), bytes.toString('base64')])
        withSecret(secret)
    }
  })
})

describe.skipIf(!findProgram('openssl'))('keys from openssl', () => {
  const publicOf = (pem: string) => createPublicKey(pem).export({ type: 'spki', format: 'pem' }) as string

  test('one that is cut short', () => {
    const pem = shell('openssl genpkey -algorithm ed25519')
    for (const cut of [pem.slice(0, 27), pem.slice(0, 60), pem.slice(40), pem.replace(/.{8}\n-/, '\n-')])
      expect(refusal(signer, cut)).toContain('cut short')
    expect(refusal(verifier, publicOf(pem).slice(0, 70))).toContain('cut short')
  })

  test('an encrypted one', async () => {
    const pem = shell('openssl genpkey -algorithm ed25519 -aes256 -pass pass:sesame')
    const message = refusal(signer, Buffer.from(pem))
    expect(message).toContain('encrypted')
    const publicKey = createPublicKey(createPrivateKey({ key: pem, passphrase: 'sesame' }))
    await expectPair(
      follow(message, pem, '-passin pass:sesame'),
      publicKey.export({ type: 'spki', format: 'pem' }) as string,
    )
  })

  test.each([
    ['RSA', 'genpkey -algorithm rsa'],
    ['RSA', 'genrsa -traditional'],
    ['EC', 'ecparam -genkey -name prime256v1'],
    ['EC', 'ecparam -genkey -name secp384r1 -noout'],
    ['X25519', 'genpkey -algorithm x25519'],
    ['Ed448', 'genpkey -algorithm ed448'],
  ])('an %s key from %s', async (type, command) => {
    const pem = shell(`openssl ${command}`)
    expect(refusal(verifier, publicOf(pem))).toContain(`type ${type}`)
    const message = refusal(signer, pem)
    expect(message).toContain(`type ${type}`)
    const made = follow(message, pem)
    await expectPair(made, publicOf(made))
  })

  test('a certificate', async () => {
    const pem = shell('openssl req -x509 -newkey ed25519 -nodes -keyout own.pem -subj /CN=a')
    await expectPair(read('own.pem'), follow(refusal(verifier, pem), pem))
    expect(refusal(withSecret, pem)).toContain('asymmetric')
  })
})

describe.skipIf(!findProgram('ssh-keygen'))('keys from ssh-keygen', () => {
  test('both halves of an Ed25519 key', async () => {
    shell('ssh-keygen -t ed25519 -N "" -C "a long comment" -f plain')
    const messages = [refusal(signer, read('plain')), refusal(verifier, read('plain.pub'))]
    for (const message of messages) expect(message).toContain('OpenSSH')
    await expectPair(follow(messages[0]!, read('plain')), follow(messages[1]!, read('plain.pub')))
    expect(refusal(signer, read('plain').slice(0, 250))).toContain('cut short')
    for (const secret of [
      read('plain.pub'),
      read('plain.pub').split(' ')[1]!,
      shell('ssh-keygen -e -f plain'),
    ])
      expect(refusal(withSecret, secret)).toContain('asymmetric')
  })

  test('one with a passphrase', async () => {
    shell('ssh-keygen -t ed25519 -N sesame -f locked')
    const message = refusal(signer, read('locked'))
    expect(message).toContain('encrypted')
    follow(message, read('locked'), '-P sesame')
    const privateKey = follow(refusal(signer, read('FILE')), read('FILE'))
    await expectPair(privateKey, follow(refusal(verifier, read('locked.pub')), read('locked.pub')))
  })

  test.each([
    ['RSA', 'rsa -b 2048'],
    ['EC', 'ecdsa'],
  ])('an %s key', (type, option) => {
    shell(`ssh-keygen -t ${option} -N "" -f ${type}`)
    expect(refusal(signer, read(type))).toContain(`type ${type}`)
    expect(refusal(verifier, read(`${type}.pub`))).toContain(`type ${type}`)
    expect(refusal(withSecret, read(`${type}.pub`))).toContain('asymmetric')
  })
})
