import { createPrivateKey, createPublicKey } from 'node:crypto'
import {
  createEnvelope,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateKeyPair,
  receiveEnvelope,
  signEnvelopeHmac,
} from 'sealwire'
import { canonicalBytes, canonicalize } from 'sealwire/canonical'
import { cborFormat } from 'sealwire/cbor'
import { AgentMessage, openConnection } from 'sealwire/frame'
import { expect, test } from 'vitest'
import { SECRET, party } from '../support/parties.js'

const task = { intent: 'TASK', content: 'pay 10' } as const
const pair = await generateKeyPair()
const { sender } = party('planner', 'worker')
const entry = { sender: 'planner', messageId: 'm', nonce: 'n', expiresAtMs: 1000 }
const loose = (value: unknown): any => value

test.each<[string, string, () => unknown]>([
  ['a recipient in place of batch options', '{ recipient }', () => sender.signBatch([task], loose('worker'))],
  ['null as batch options', '{ recipient }', () => sender.signBatch([task], loose(null))],
  ['a format outside a list', 'formats', () => party('a', 'b', {}, { formats: cborFormat })],
  ['a format by name', 'formats', () => party('a', 'b', {}, { formats: ['json'] })],
  ['entries as a dictionary', 'createDictionary', () => party('a', 'b', {}, { dictionary: ['tool'] })],
  ['a claim without a time', 'nowMs', () => createMemoryReplayStore().claim(entry, loose(undefined))],
  [
    'a claim that never holds',
    'expiresAtMs',
    () => createMemoryReplayStore().claim({ ...entry, expiresAtMs: NaN }, 0),
  ],
  [
    'a long replay id',
    '1024',
    () => createMemoryReplayStore().claim({ ...entry, nonce: 'n'.repeat(1025) }, 0),
  ],
  ['a misspelt profile', 'integers', () => canonicalize(1.5, loose('integer'))],
  ['a misspelt profile for bytes', 'integers', () => canonicalBytes(1.5, loose('advisory'))],
  ['one value in place of a list', 'array', () => AgentMessage.encodeFrames(1, loose({}))],
  ['a port in place of a stream', 'socket', () => openConnection(loose(8080))],
])('%s is refused, and the error names the fix', async (_, fix, call) => {
  await expect((async () => call())()).rejects.toMatchObject({
    code: 'invalid_argument',
    message: expect.stringContaining(fix),
  })
})

test('a batch that no receiver could take is refused before memory is set aside for it', async () => {
  const messages = Array(10_000).fill({ intent: 'TASK', content: 'x'.repeat(1_000_000) })
  await expect(sender.signBatch(messages)).rejects.toMatchObject({ code: 'too_large' })
})

test('key files read without an encoding give the same keys', async () => {
  const der = Buffer.from(pair.privateKey, 'base64url')
  const secretHalf = createPrivateKey({ key: der, format: 'der', type: 'pkcs8' })
  const privateKey = Buffer.from(secretHalf.export({ format: 'pem', type: 'pkcs8' }))
  const publicKey = Buffer.from(
    `\ufeff${createPublicKey(secretHalf).export({ format: 'pem', type: 'spki' })}`,
  )
  const key = { alg: 'ED25519', keyId: 'k1', privateKey, publicKey } as const
  const { receiver } = party('worker', 'planner', {}, { keys: [{ sender: 'planner', ...key }] })
  expect((await receiver.receive(await createSender({ id: 'planner', key }).sign(task))).ok).toBe(true)
})

test('a public key saved with a byte order mark is no secret', () => {
  const key = { alg: 'HS256', keyId: 'k1', secret: Buffer.from(`\ufeff${pair.publicKey}\r\n`) } as const
  expect(() => createSender({ id: 'planner', key })).toThrow('asymmetric')
})

test.each([
  ['constructor', 'Object'],
  ['propertyIsEnumerable', 'propertyIsEnumerable'],
])('the name of the inherited %s is no secret, in nested plain objects', async (inherited, guess) => {
  const secrets: any = { planner: { k1: SECRET }, k1: { planner: SECRET } }
  const bySender = (keyId: string, from: string) => secrets[from]?.[keyId]
  const byKeyId = (keyId: string, from: string) => secrets[keyId]?.[from]
  for (const [secretResolver, from, keyId] of [
    [bySender, inherited, 'name'],
    [byKeyId, 'name', inherited],
  ] as const) {
    const forged = await signEnvelopeHmac(createEnvelope({ sender: from, ...task }), guess, keyId)
    const replayCache = createMemoryReplayStore()
    const receiver = createReceiver({
      id: 'worker',
      replayCache,
      keys: (signature, name) => ({ alg: 'HS256', secret: secretResolver(signature.keyId, name) }),
    })
    expect(await receiveEnvelope(forged, { replayCache, secretResolver })).toMatchObject({
      code: 'unknown_key',
    })
    expect(await receiver.receive(forged)).toMatchObject({ code: 'unknown_key' })
    expect((await receiver.receive(await sender.sign(task))).ok).toBe(true)
  }
})
