import { expect, test } from '@jest/globals'
import { Buffer } from 'node:buffer'
import {
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateKeyPair,
  generateSecret,
} from 'sealwire'
import { createAuditLog } from 'sealwire/audit'
import { createKeyring, createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'
import { nodeCrypto } from 'sealwire/node'
import { createWebhookSigner, createWebhookVerifier, generateWebhookSecret } from 'sealwire/webhook'

const pair = await generateKeyPair()
const KEYS = {
  'a text secret': { alg: 'HS256', secret: generateSecret() },
  'a Buffer secret': { alg: 'HS256', secret: Buffer.from(generateSecret()) },
  'an Ed25519 pair': { alg: 'ED25519', ...pair },
  'an Ed25519 pair in Buffers': {
    alg: 'ED25519',
    publicKey: Buffer.from(pair.publicKey, 'base64url'),
    privateKey: Buffer.from(pair.privateKey, 'base64url'),
  },
}
const MESSAGE = { recipient: 'b', intent: 'TASK', content: 'déjà vu 🙂'.repeat(20) }

test('bytes come from another realm here', () => {
  expect(new TextEncoder().encode('a') instanceof Uint8Array).toBe(false)
})

for (const [provider, crypto] of Object.entries({ WebCrypto: undefined, nodeCrypto }))
  for (const format of ['binary', 'json', 'frame'])
    test.each(Object.keys(KEYS))(`%s signs and verifies ${format} on ${provider}`, async (name) => {
      const key = { keyId: 'k', ...KEYS[name] }
      const sender = createSender({ id: 'a', key, format, crypto })
      const keys = [{ sender: 'a', ...key }]
      const receiver = createReceiver({ id: 'b', keys, replayCache: createMemoryReplayStore(), crypto })
      const wire = await sender.sign(MESSAGE)
      expect((await receiver.receive(Buffer.from(wire))).envelope.body.content).toBe(MESSAGE.content)
      expect((await receiver.receive(wire)).code).toBe('replayed')
      const batch = await sender.signBatch([MESSAGE, MESSAGE], { recipient: 'b' })
      expect((await receiver.receiveBatch(batch)).map(({ ok }) => ok)).toEqual([true, true])
    })

test.each(Object.keys(KEYS))('%s works in a keyring, with revocation and a log', async (name) => {
  const keyring = createKeyring()
  const key = await keyring.rotate('a', { key: KEYS[name] })
  const revocations = createMemoryRevocationStore()
  const log = createAuditLog(pair.privateKey)
  const receiver = createReceiver({
    id: 'b',
    keys: withRevocationCheck(keyring.resolve, revocations),
    replayCache: createMemoryReplayStore(),
    telemetry: log.telemetry,
  })
  const send = async () => receiver.receive(await createSender({ id: 'a', key: keyring }).sign(MESSAGE))
  expect((await send()).ok).toBe(true)
  await revocations.revoke('a', 'another label', { key })
  expect((await send()).code).toBe('unknown_key')
  expect(await log.verifyChain(pair.publicKey)).toMatchObject({ ok: true, length: 2 })
})

test.each(['standard', '7h3'])('a %s webhook verifies from text and from a Buffer', async (scheme) => {
  const options = { scheme, secret: generateWebhookSecret() }
  const headers = await createWebhookSigner(options).sign(
    scheme === '7h3' ? { body: '{}' } : { id: 'event-1', body: '{}' },
  )
  for (const body of ['{}', Buffer.from('{}')]) {
    const verifier = createWebhookVerifier({ ...options, replayCache: createMemoryReplayStore() })
    expect((await verifier.verify(body, headers)).ok).toBe(true)
  }
})
