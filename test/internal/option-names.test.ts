import * as grpc from '@grpc/grpc-js'
import * as sealwire from 'sealwire'
import { acceptGrants } from 'sealwire/delegation'
import * as peers from 'sealwire/7h3'
import { createReplayGuard, defineBinding } from 'sealwire/binding'
import { createClientInterceptor, createServerInterceptor } from 'sealwire/grpc'
import * as http from 'sealwire/http'
import { createAipMcpGatewayRuntime, signedTransport } from 'sealwire/mcp'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { createWebhookSigner, createWebhookVerifier, generateWebhookSecret } from 'sealwire/webhook'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { expect, test } from 'vitest'
import { SECRET, party } from '../support/parties.js'

const key = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const
const { sender, receiver } = party('a', 'b')
const binding = defineBinding({ name: 'acme.test' })
const task = { intent: 'TASK', content: 'hello' } as const
const nothing: any = undefined

const nearMiss = (given: string, option: string) => ({
  code: 'invalid_argument',
  message: `Unknown option ${given}: did you mean ${option}?`,
})

test.each([
  ['ttl', 'ttlMs'],
  ['TTL', 'ttlMs'],
  ['ttlMS', 'ttlMs'],
  ['ttl_ms', 'ttlMs'],
  ['ttlSeconds', 'ttlMs'],
  ['ttlInMinutes', 'ttlMs'],
  ['tllMs', 'ttlMs'],
  ['tlt', 'ttlMs'],
  ['fromat', 'format'],
  ['dictonary', 'dictionary'],
  ['cryto', 'crypto'],
  ['wireFormat', 'format'],
  ['nowMs', 'now'],
])('%s is a near miss of %s', async (given, option) => {
  await expect(async () => sealwire.createSender({ id: 'a', key, [given]: 5 })).rejects.toMatchObject(
    nearMiss(given, option),
  )
})

test.each<[string, string, (options: any) => unknown]>([
  ['replayStore', 'replayCache', sealwire.createReceiver],
  ['maxClockSkew', 'maxClockSkewMs', sealwire.createReceiver],
  ['recipent', 'recipient', (more) => sender.sign({ ...task, ...more })],
  ['to', 'recipient', (more) => sender.sign({ ...task, ...more })],
  ['correlationID', 'correlationId', (more) => sender.signBatch([{ ...task, ...more }])],
  ['ttl', 'ttlMs', (options) => sender.signBatch([task], options)],
  ['ttl', 'ttlMs', sealwire.createEnvelope],
  ['maxSize', 'maxBytes', (options) => sealwire.decodeEnvelope('', options)],
  ['format', 'formats', (options) => sealwire.decodeEnvelopeBatch('', options)],
  ['id', 'recipient', (options) => sealwire.receiveEnvelope('', options)],
  ['now', 'nowMs', (options) => sealwire.receiveEnvelopeBatch('', options)],
  ['capability', 'name', defineBinding],
  ['formats', 'format', (options) => binding.sign(sender, { ...task, recipient: 'b' }, options)],
  ['checks', 'check', (options) => binding.receive(receiver, '', options)],
  ['lease', 'leaseMs', (options) => binding.lease(receiver, '', options)],
  ['streamID', 'streamId', (options) => binding.recordSigner(sender, options)],
  ['peers', 'peer', (options) => binding.recordVerifier(receiver, options)],
  ['replayStore', 'replayCache', createReplayGuard],
  ['ttl', 'ttlMs', (options) => http.signRequest(sender, nothing, options)],
  ['maxBytes', 'maxBodyBytes', (options) => http.verifyRequest(receiver, nothing, options)],
  ['maxResponseSize', 'maxResponseBytes', (options) => http.signResponse(sender, nothing, nothing, options)],
  ['maxResponse', 'maxResponseBytes', (options) => http.verifyResponse(receiver, nothing, nothing, options)],
  ['verifyResponse', 'verifyResponses', http.createSignedFetch],
  ['signResponse', 'signResponses', http.honoMiddleware],
  ['reciever', 'receiver', http.expressMiddleware],
  ['onerror', 'onError', http.fastifyHook],
  ['bodyLimit', 'maxBodyBytes', (options) => http.nodeHandler(options, () => {})],
  ['timeout', 'timeoutMs', (options) => openChannel(nothing, options)],
  ['recipient', 'peer', (options) => acceptChannel(nothing, options)],
  ['recipient', 'peer', (options) => createClientInterceptor(grpc, options)],
  ['publicMethod', 'publicMethods', (options) => createServerInterceptor(grpc, options)],
  ['ttl', 'ttlMs', (options) => signQueueMessage(sender, options)],
  ['leaseSeconds', 'leaseMs', (options) => createQueueConsumer(receiver, options)],
  ['secrets', 'secret', createWebhookSigner],
  ['msgId', 'id', (message) => createWebhookSigner({ secret: generateWebhookSecret() }).sign(message)],
  ['maxAgeMs', 'toleranceMs', createWebhookVerifier],
  ['peerAgentId', 'peer', (options) => signedTransport(nothing, options)],
  ['authoriseMethod', 'authorizeMethod', createAipMcpGatewayRuntime],
])('%s is refused in favour of %s (%#)', async (given, option, call) => {
  await expect(async () => call({ [given]: 5 })).rejects.toMatchObject(nearMiss(given, option))
})

const job = { recipient: 'b', content: 'hello' }
const sending = (more: object) => party('a', 'b', more)
const receiving = (more: object) => party('a', 'b', {}, more)

test.each<[string, (more: any) => unknown]>([
  ['encryption', (more) => sender.sign({ ...task, ...more })],
  ['encryption', (more) => (sender.sign as any)(task, more)],
  ['encryption', (more) => sender.signBatch([task], more)],
  ['encrypt', (more) => sender.signBatch([{ ...task, ...more }])],
  ['encryption', (more) => binding.sign(sender, { ...task, recipient: 'b' }, more)],
  ['encryption', (more) => signQueueMessage(sender, { ...job, ...more })],
  ['encryption', (more) => (signQueueMessage as any)(sender, job, more)],
  ['encryption', (more) => peers.signQueueMessage('hello', { sender, ...more })],
  ['encryption', (more) => openChannel(nothing, more)],
  ['encryption', (more) => signedTransport(nothing, more)],
  ['encryption', (more) => createQueueConsumer(receiver, more)],
  ['encrypted', sending],
  ['encryptionKey', sending],
  ['recipientPublicKey', sending],
  ['required', receiving],
  ['requireEncryption', receiving],
  ['decryptionKeys', receiving],
  ['required', (more) => receiving({ encryption: { decrypt() {} }, ...more })],
])('a misplaced %s does not pass for secrecy (%#)', async (name, call) => {
  await expect(async () => call({ [name]: true })).rejects.toThrow(
    new RegExp(`^${name} has no effect here.*encryptTo.*required: true`),
  )
})

test.each(['grants', 'roots', 'allowedSenders'])(
  'only HTTP takes %s, and nothing else ignores it',
  (name) => {
    const more: any = { [name]: ['a'] }
    for (const call of [
      () => receiving(more),
      () => openChannel(nothing, more),
      () => signedTransport(nothing, more),
    ])
      expect(call).toThrow('HTTP middleware')
  },
)

test('a middleware ignores no rule that stands beside its options', () => {
  const grants = acceptGrants({ roots: ['owner'] })
  for (const create of [http.expressMiddleware, http.fastifyHook, http.honoMiddleware] as any[]) {
    expect(() => create({ sender, receiver }, { grants })).toThrow('one object')
    expect(() => create({ sender, receiver, ...grants })).toThrow('did you mean grants?')
  }
})

test('what asks for nothing may stand anywhere', async () => {
  const messages = [{ ...task, encrypted: false, encryption: undefined, required: true }]
  expect(await Promise.all(messages.map(sender.sign))).toHaveLength(1)
})

test('a spread party, a parsed key file and unrelated members are fine', async () => {
  const file = { sealwireKey: 1, sender: 'a', ...key }
  const shared = {
    ...file,
    id: 'a',
    key,
    keys: [file],
    replayCache: sealwire.createMemoryReplayStore(),
    note: 'x',
  }
  const ours = { id: 'a', sender: sealwire.createSender(shared), receiver: sealwire.createReceiver(shared) }
  const wire = await ours.sender.sign({ ...task, context: {}, recipient: 'a' } as any)
  expect((await ours.receiver.receive(wire)).ok).toBe(true)
  expect(http.createSignedFetch({ ...ours, recipient: 'b' })).toBeTypeOf('function')
  expect(http.honoMiddleware({ ...ours })).toBeTypeOf('function')
  expect(createServerInterceptor(grpc, { ...ours })).toBeTypeOf('function')
})

test('a value in place of options is refused', () => {
  expect(() => sealwire.createMemoryReplayStore(1000 as any)).toThrow('options must be an object')
})

test.each([{ status: 'revoked' }, { notAfterMs: 1 }])('a list of keys does not ignore %j', (more) => {
  expect(() => party('a', 'b', {}, { keys: [{ sender: 'b', ...key, ...more }] })).toThrow('createKeyring')
})
