// The limits that docs/ states, each at its value and one past it.
import assert from 'node:assert/strict'
import { createMemoryReplayStore, useBackend } from 'sealwire'
import { parseAdvisory, serializeAdvisory } from 'sealwire/advisory'
import { canonicalize, canonicalizeJson } from 'sealwire/canonical'
import { cborFormat } from 'sealwire/cbor'
import {
  AgentMessage,
  FrameDecoder,
  createDictionary,
  decodeFrame,
  defineMessage,
  encodeFrame,
} from 'sealwire/frame'
import { signRequest, signResponse, verifyRequest, verifyResponse } from 'sealwire/http'
import { parseWellKnownKeys } from 'sealwire/keys'
import { signQueueMessage } from 'sealwire/queue'
import { createWebhookSigner, createWebhookVerifier, generateWebhookSecret } from 'sealwire/webhook'
import { MIB, NOW_MS, SMALL, type Trial, holdsAt, pair, task, verdictOf } from './trial.js'

const text = (length: number) => 'x'.repeat(length)

/** Receives a message of exactly `size` bytes, with content made of `unit`. */
async function receiveOfSize(size: number, format: any, options: object = {}, unit = 'x') {
  const { sender, receiver } = pair({ format }, { formats: [cborFormat], ...options })
  const sizeOf = async (content: string) => Buffer.byteLength(await sender.sign(task(content)))
  // Long enough for CBOR's length to have its final width.
  const start = text(70_000)
  const overhead = await sizeOf(start)
  const unitBytes = (await sizeOf(start + unit)) - overhead
  const room = size - overhead
  const wire = await sender.sign(
    task(start + unit.repeat(Math.floor(room / unitBytes)) + text(room % unitBytes)),
  )
  assert.equal(Buffer.byteLength(wire), size)
  return receiver.receive(wire)
}

async function largestMessage(format: string, unit?: string) {
  const maxBytes = 64 * MIB
  assert.equal(await verdictOf(() => receiveOfSize(maxBytes, format, { maxBytes }, unit)), 'ok')
  assert.equal(
    await verdictOf(() => pair({}, { maxBytes }).receiver.receive(new Uint8Array(maxBytes + 1))),
    'too_large',
  )
}

async function messages() {
  for (const format of ['binary', 'json', 'compact', 'frame', cborFormat])
    await holdsAt(MIB, 'too_large', (size) => receiveOfSize(size, format))
  await holdsAt(64 * MIB, 'invalid_argument', (maxBytes) => pair({}, { maxBytes }))

  const { sender, receiver } = pair()
  const send = async (fields: object) => receiver.receive(await sender.sign({ ...task(''), ...fields }))
  await holdsAt(1024, 'invalid_argument', (length) => send({ messageId: text(length) }))
  await holdsAt(86_400_000, 'invalid_argument', (ttlMs) => send({ ttlMs }))
  await holdsAt(30_000, 'clock_skew', async (ahead) =>
    receiver.receive(await pair({ now: () => NOW_MS + ahead }).sender.sign(task(''))),
  )
  await holdsAt(900_000, 'invalid_argument', (maxClockSkewMs) => pair({}, { maxClockSkewMs }))
  await holdsAt(1000, 'invalid_argument', (length) =>
    signQueueMessage(sender, { ...task(''), topic: text(length) }),
  )
}

async function batches() {
  const { sender, receiver } = pair({ format: 'compact' }, { maxBytes: 4 * MIB })
  await holdsAt(10_000, 'invalid_argument', async (count) =>
    receiver.receiveBatch(await sender.signBatch(Array(count).fill(task('a')), { recipient: 'worker' })),
  )
  await holdsAt(10_000, 'too_large', async (count) =>
    receiver.receiveBatch(
      `[${await Promise.all(Array.from({ length: count }, () => sender.sign(task('a'))))}]`,
    ),
  )
}

/** The most work that fits in one message of the default size. */
async function hostileMessages() {
  const dictionary = createDictionary([text(256)])
  const { receiver } = pair({}, { dictionary, formats: [cborFormat] })
  const bomb = Buffer.alloc(MIB - 14, '\x1b\x01')
  bomb.write('SWD\x01')
  bomb.writeUInt32LE(dictionary.id, 4)
  assert.equal(await verdictOf(() => receiver.receive(encodeFrame(1, bomb))), 'too_large')
  for (const unit of ['[', '{"header":', '[{},', '\\', ' ', '\xa1\x01', '\xa1\x01\x81'])
    assert.match(
      await verdictOf(() => receiver.receiveBatch(Buffer.alloc(MIB, unit, 'latin1'))),
      /^(malformed|too_large)$/,
    )
}

async function frames() {
  await holdsAt(16 * MIB, 'length_too_large', (size) => decodeFrame(encodeFrame(1, new Uint8Array(size))))
  await holdsAt(16 * MIB, 'length_too_large', (size) => {
    const header = Buffer.from('AATP\x01\x01\0\0\0\0')
    header.writeUInt32LE(size, 6)
    // A hundred peers that only declare a length cost nothing.
    return Array.from({ length: 100 }, () => new FrameDecoder()).map((decoder) => decoder.push(header))
  })
  const Blob = defineMessage({ data: 'bytes' })
  await holdsAt(16 * MIB, 'too_long', (size) => Blob.decode(Blob.encode({ data: new Uint8Array(size) })))
  const roundTrip = (fields: object) =>
    AgentMessage.decode(
      AgentMessage.encode({ id: 1n, role: 0, tokenCount: 0, name: '', content: '', ...fields }),
    )
  await holdsAt(1024, 'name_too_long', (size) => roundTrip({ name: text(size) }))
  await holdsAt(MIB, 'content_too_long', (size) => roundTrip({ content: text(size) }))
}

async function dictionaries() {
  await holdsAt(255, 'invalid_argument', (length) =>
    createDictionary(Array.from({ length }, (_, at) => `${at}`)),
  )
  await holdsAt(256, 'invalid_argument', (size) => createDictionary([text(size)]))
  const dictionary = createDictionary([text(256)])
  await holdsAt(16 * MIB, 'output_too_small', (size) =>
    dictionary.decompress(dictionary.compress(Buffer.alloc(size, 'x'))),
  )
  await holdsAt(64 * MIB, 'too_large', (size) => dictionary.compress(Buffer.alloc(size, 'x')))
}

async function nesting() {
  for (const [open, close] of [
    ['[', ']'],
    ['{"a":', '}'],
  ] as const) {
    const nested = (depth: number) => `${open.repeat(depth)}0${close.repeat(depth)}`
    await holdsAt(1000, 'too_deep', (depth) => canonicalizeJson(nested(depth)))
    await holdsAt(1000, 'too_deep', (depth) => canonicalize(JSON.parse(nested(depth))))
  }
}

/** An array of `item`, padded with spaces to `size` bytes. */
function arrayOfSize(size: number, item: string) {
  const end = 1 + Math.floor((size - 1) / (item.length + 1)) * (item.length + 1)
  return Buffer.alloc(size, ' ')
    .fill('[', 0, 1)
    .fill(`${item},`, 1, end)
    .fill(']', end - 1, end)
}

const largestDocument = (item: string) =>
  holdsAt(64 * MIB, 'too_large', (size) => canonicalizeJson(arrayOfSize(size, item)))

async function documents() {
  const keys = '{"version":"7h3/0.1","updated":1,"keys":[]}'
  await holdsAt(262_144, 'invalid_key_document', (size) => parseWellKnownKeys(keys.padEnd(size)))
  const advisory = {
    role: 'Sentinel',
    check: 'circular_logic',
    result: 'WARN',
    severity: 'MED',
    evidence: [],
    decision_hash: '0'.repeat(64),
    timestamp_logical: 1n,
  } as any
  const ofLength = (length: number) => serializeAdvisory({ ...advisory, recommendation: text(length) })
  await holdsAt(16 * MIB, 'too_large', (size) => parseAdvisory(ofLength(size - ofLength(1).length + 1)))
}

async function bodies() {
  const { sender, receiver } = pair()
  const post = (size: number) =>
    signRequest(
      sender,
      new Request('https://worker.invalid/', { method: 'POST', body: new Uint8Array(size) }),
      { recipient: 'worker' },
    )
  await holdsAt(MIB, 'too_large', async (size) => verifyRequest(receiver, await post(size)))
  const back = pair({ id: 'worker' }, { id: 'planner' })
  await holdsAt(16 * MIB, 'too_large', async (size) => {
    const request = await post(1)
    const verified: any = await verifyRequest(receiver, request.clone())
    const response = await signResponse(back.sender, new Response(new Uint8Array(size)), verified, {
      maxResponseBytes: size,
    })
    return verifyResponse(back.receiver, response, request)
  })

  const secret = generateWebhookSecret()
  const verifier = createWebhookVerifier({ secret, replayCache: createMemoryReplayStore() })
  const deliver = async (id: string, body: string) =>
    verifier.verify(body, await createWebhookSigner({ secret }).sign({ id, body }))
  await holdsAt(MIB, 'too_large', (size) => deliver(`${size}`, text(size)))
  await holdsAt(1024, 'invalid_argument', (size) => deliver(text(size), ''))
}

/** Fills a memory store of the default size. It must then refuse new entries, and still know the old. */
function fillStore(senders: number, entriesEach: number, oneMore: string) {
  const store = createMemoryReplayStore()
  const claim = (sender: string, index: number) =>
    store.claim({ sender, messageId: 'm', nonce: `${index}`, expiresAtMs: NOW_MS + 60_000 }, NOW_MS)
  for (let sender = 0; sender < senders; sender++)
    for (let index = 0; index < entriesEach; index++) assert.equal(claim(`${sender}`, index), 'claimed')
  assert.deepEqual([claim(oneMore, -1), claim('0', 0)], ['full', 'replayed'])
}

const onBothBackends = (trial: () => Promise<unknown>) => async () => {
  for (const backend of ['pure', 'wasm'] as const) {
    useBackend(backend)
    await trial()
  }
}
const slow = (heapMib: number, peakMib: number, run: Trial['run']): Trial => ({
  heapMib,
  peakMib,
  run,
  isSlow: true,
})

export const STATED_LIMITS: Record<string, Trial> = {
  messages: { ...SMALL, run: onBothBackends(messages) },
  batches: { ...SMALL, run: batches },
  'hostile-messages': { ...SMALL, run: onBothBackends(hostileMessages) },
  frames: { ...SMALL, peakMib: 384, run: onBothBackends(frames) },
  nesting: { ...SMALL, run: onBothBackends(nesting) },
  documents: { heapMib: 128, peakMib: 512, run: documents },
  bodies: { ...SMALL, peakMib: 384, run: bodies },
  dictionaries: slow(64, 512, dictionaries),
  'largest-binary-message': slow(256, 1024, () => largestMessage('binary')),
  'largest-json-message': slow(512, 1024, () => largestMessage('json', '"é\n')),
  'largest-escaped-message': slow(256, 1536, () => largestMessage('binary', '\0')),
  'largest-document': slow(64, 768, () => largestDocument('{"b":1.5,"a":"some text"}')),
  'largest-growing-document': slow(64, 1536, () => largestDocument('1e20')),
  'largest-pure-document': slow(
    1024,
    2048,
    () => (useBackend('pure'), largestDocument('{"b":1.5,"a":"some text"}')),
  ),
  'store-senders': slow(256, 512, () => fillStore(250_000, 1, 'another')),
  'store-one-sender': slow(64, 1280, () => fillStore(1, 16_000_000, '0')),
  'store-capacity': slow(64, 4096, () => fillStore(4, 16_000_000, 'another')),
}
