import * as grpc from '@grpc/grpc-js'
import { InMemoryTransport, McpServer } from '@modelcontextprotocol/server'
import { randomBytes } from 'node:crypto'
import { createMemoryReplayStore, encodeEnvelope } from 'sealwire'
import * as peers from 'sealwire/7h3'
import { defineBinding } from 'sealwire/binding'
import { decryptWith, encryptTo } from 'sealwire/encryption'
import { createClientInterceptor, createServerInterceptor } from 'sealwire/grpc'
import * as http from 'sealwire/http'
import { createAipMcpGatewayRuntime, signedTransport } from 'sealwire/mcp'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { rfc9421 } from 'sealwire/rfc9421'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { describe, expect, test, vi } from 'vitest'
import { CLIENTS, INFO, endpoint, looseEnd, toolCall } from '../../mcp/support.js'
import { PROVIDERS } from '../../support/matrix.js'
import { SECRET, party } from '../../support/parties.js'
import { connect, endedWith } from '../../transports/websocket/rig.js'
import { PLANNER, SECRET_TEXT, TASK, WORKER, reveals, secretParty } from './support.js'

describe('a queue', () => {
  const consumerOf = (receiver: any, topic = 'reports') =>
    createQueueConsumer(receiver, {
      topic,
      onMessage: (content, { encrypted }) => [content, encrypted],
      onDeadLetter() {},
    })
  const JOB = { recipient: 'worker', topic: 'reports', content: SECRET_TEXT }

  test.each(['binary', 'json', 'frame'])(
    'hides a delayed %s job and its topic from the broker',
    async (format) => {
      let nowMs = 1_800_000_000_000
      const now = () => nowMs
      const { sender } = secretParty('planner', { format, now })
      const body = await signQueueMessage(sender, { ...JOB, notBefore: nowMs + 600_000 })
      expect(reveals(body, 'launch') || reveals(body, 'reports')).toBe(false)
      const { receiver } = secretParty('worker', {}, { now })
      expect(await consumerOf(receiver)(body)).toMatchObject({ status: 'retry', retryAfterMs: 600_000 })
      nowMs += 600_000
      expect(await consumerOf(receiver, 'other')(body)).toMatchObject({
        rejection: { code: 'wrong_capability' },
      })
      expect(await consumerOf(receiver)(body)).toMatchObject({
        status: 'handled',
        result: [SECRET_TEXT, 'bound'],
      })
      expect(await consumerOf(receiver)(body)).toMatchObject({ status: 'duplicate' })
    },
  )

  test('retries a job for a while at a consumer that lacks the new key', async () => {
    let nowMs = Date.now()
    const [replayCache, now] = [createMemoryReplayStore(), () => nowMs]
    const body = await signQueueMessage(secretParty('planner').sender, JOB)
    const encryption = decryptWith([PLANNER.privateKey])
    const behind = consumerOf(secretParty('worker', {}, { encryption, replayCache, now }).receiver)
    expect(await behind(body)).toMatchObject({ status: 'retry', rejection: { code: 'decrypt_failed' } })
    nowMs += 700_000
    expect(await behind(body)).toMatchObject({ status: 'dead_letter' })
    const current = consumerOf(secretParty('worker', {}, { replayCache, now }).receiver)
    expect(await current.recover(body)).toMatchObject({ status: 'handled' })
  })
})

describe('a WebSocket channel', () => {
  const open = (crypto?: object, options: object = {}, maxBytes?: number) =>
    connect({
      client: { ...secretParty('planner', { crypto }, { crypto }), peer: 'worker', ...options },
      server: { ...secretParty('worker', { crypto }, { crypto, maxBytes }), ...options },
    })
  const cases = PROVIDERS.flatMap((provider) => [false, true].map((batch) => ({ ...provider, batch })))

  test.each(cases)('hides text and binary messages on $name, batch $batch', async ({ crypto, batch }) => {
    const { client, server, atServer, atClient, clientFrames, serverFrames } = await open(crypto, { batch })
    const bytes = randomBytes(64)
    const sent = [SECRET_TEXT, bytes, '', Buffer.alloc(0), bytes]
    for (const data of sent) void Promise.all([client.send(data), server.send(data)])
    for (const { until, received, envelopes } of [atServer, atClient]) {
      await until(sent.length)
      expect(received.map((data) => (typeof data === 'string' ? data : Buffer.from(data)))).toEqual(sent)
      expect(envelopes.every(({ encrypted }) => encrypted === 'bound')).toBe(true)
    }
    client.close()
    expect(await Promise.all([client.closed, server.closed])).toEqual([{ ok: true }, { ok: true }])
    const wire = Buffer.concat([...clientFrames, ...serverFrames].map((frame) => Buffer.from(frame)))
    expect(reveals(wire, 'launch') || reveals(wire, bytes.subarray(0, 16))).toBe(false)
  })

  test.each(cases)('keeps its window and its limit on $name, batch $batch', async ({ crypto, batch }) => {
    const { client, atServer } = await open(crypto, { batch, windowBytes: 4096 }, 20_000)
    const sent = Array.from({ length: 600 }, (_, at) => [Buffer.of(at), '\0'.repeat(at * 2), 'x'][at % 3]!)
    for (const data of sent) void client.send(data)
    await Promise.race([atServer.until(sent.length), client.closed])
    expect(atServer.received.length).toBe(sent.length)
  })

  test.each(['x', '\0', '漢', Buffer.of(7)])(
    'what its sender lets through of %j fits the peer',
    async (unit) => {
      const { client, server } = await open(undefined, {}, 5000)
      const sized = (count: number) => (typeof unit === 'string' ? unit.repeat(count) : Buffer.alloc(count))
      let count = 1
      await expect(async () => {
        await client.opened
        for (; ; count += 7) await client.send(sized(count))
      }).rejects.toMatchObject({ code: 'too_large' })
      expect(count).toBeGreaterThan(300)
      expect(await server.closed).not.toMatchObject(endedWith('too_large'))
    },
  )

  test('does not open with a peer that does not encrypt', async () => {
    const { server } = await connect({
      client: { ...party('planner', 'worker'), peer: 'worker' },
      server: secretParty('worker'),
    })
    expect(await server.closed).toMatchObject(endedWith('encryption_required'))
  })
})

test("a record's attachment opens only in its own place, under its own sender", async () => {
  const binding = defineBinding({ name: 'acme.files' })
  const terms = { streamId: 's1', recipient: 'worker' }
  const body = { intent: 'TASK', content: 'file' } as const
  const record = await binding
    .recordSigner(secretParty('planner').sender, terms)
    .sign(body, Buffer.from(SECRET_TEXT))
  expect(reveals(record.attachment, 'launch')).toBe(false)

  // Another trusted sender, whose own encryption passes the copied attachment through.
  const encryption = {
    ...encryptTo({ worker: WORKER.publicKey }),
    encryptBytes: (bytes: Uint8Array) => bytes,
  }
  const copy = await binding
    .recordSigner(party('mallory', 'worker', { encryption }).sender, terms)
    .sign(body, record.attachment)
  const keys = ['planner', 'mallory'].map((sender) => ({ sender, alg: 'HS256', keyId: 'k1', secret: SECRET }))
  const verifier = () =>
    binding.recordVerifier(secretParty('worker', {}, { keys }).receiver, { streamId: 's1' })
  expect(await verifier().verify(copy)).toMatchObject([{ code: 'decrypt_failed' }])
  expect(await verifier().verify(record)).toMatchObject([{ ok: true }])
  expect(Buffer.from(record.attachment).toString()).toBe(SECRET_TEXT)
})

test('MCP shows only what routes a call', async () => {
  const client = endpoint('planner', 'worker', secretParty('planner'))
  const server = endpoint('worker', 'planner', secretParty('worker'))
  const version = { 'io.modelcontextprotocol/protocolVersion': '2026-07-28' }
  const call = toolCall(1, 'fire', { arguments: { code: 'launch' }, _meta: { ...version, token: 'launch' } })
  const send = vi.spyOn(client.wire, 'send')
  await client.transport.send(call, { headers: { 'Mcp-Param-Code': 'launch', 'X-Trace': '7' } })
  expect(send.mock.calls[0]![1]).toEqual({ headers: { 'X-Trace': '7' } })
  const [carrier] = client.wire.sent
  expect(carrier.params).toEqual({
    name: 'fire',
    _meta: { ...version, 'sealwire/envelope': expect.anything() },
  })
  expect(await server.take(carrier)).toEqual(call)

  const answer = { jsonrpc: '2.0', id: 1, error: { code: -32602, message: 'no launch', data: 'launch' } }
  const reply = await server.sign(answer)
  expect(await client.take(reply)).toEqual(answer)
  expect(reveals(JSON.stringify([carrier, reply]), 'launch')).toBe(false)
})

describe('an MCP client is told why its call failed', () => {
  const lacksKey = () => secretParty('worker', { encryption: encryptTo({ other: PLANNER.publicKey }) })
  const wrongKey = () => secretParty('worker', {}, { encryption: decryptWith([PLANNER.privateKey]) })

  test.each([
    ['encryption key', lacksKey(), secretParty('planner')],
    ['(decrypt_failed)', wrongKey(), secretParty('planner')],
    ['(encryption_required)', secretParty('worker'), party('planner', 'worker')],
  ])('%s', async (advice, server, client) => {
    const [near, far] = InMemoryTransport.createLinkedPair()
    await new McpServer(INFO).connect(signedTransport(far, { ...server, peer: 'planner' }))
    const transport = signedTransport(near, { ...client, peer: 'worker' })
    await expect(CLIENTS['version 2']().connect(transport, { timeout: 10_000 })).rejects.toThrow(advice)
  })

  test('by a gateway that lacks its key too', async () => {
    function server() {
      const [near, far] = InMemoryTransport.createLinkedPair()
      void new McpServer(INFO).connect(far)
      return near
    }
    const gateway = createAipMcpGatewayRuntime({
      ...lacksKey(),
      server,
      allowedTools: ['fire'],
      onError() {},
    })
    const client = endpoint('planner', 'worker', secretParty('planner'))
    const reply = await gateway.handleLine(JSON.stringify(await client.sign(toolCall(1, 'fire'))))
    await gateway.close()
    expect((await client.take(JSON.parse(reply!))).error.message).toContain('encryption key')
  })
})

describe('a two-way transport encrypts both ways', () => {
  const plain = party('worker', 'planner')
  const peerAgentId = 'planner'
  describe.each(
    Object.entries<(parties: any) => unknown>({
      signedTransport: (parties) => signedTransport(looseEnd(), { ...parties, peer: 'planner' }),
      openChannel: (parties) => openChannel(looseEnd(), { ...parties, peer: 'planner', onMessage() {} }),
      acceptChannel: (parties) => acceptChannel(looseEnd(), { ...parties, onMessage() {} }),
      wrapWebSocket: (parties) => peers.wrapWebSocket(looseEnd(), parties),
      wrapMcpServer: (parties) => peers.wrapMcpServer(() => undefined, { ...parties, peerAgentId }),
      wrapMcpClient: (parties) => peers.wrapMcpClient(async () => '', { ...parties, peerAgentId }),
    }),
  )('%s', (_, setUp) => {
    const { sender, receiver } = secretParty('worker')
    test('refuses to only decrypt', () =>
      expect(async () => setUp({ ...plain, receiver })).rejects.toThrow(/encryptTo.*allowPlainReplies/))
    test('refuses to only encrypt', () =>
      expect(async () => setUp({ ...plain, sender })).rejects.toThrow('decryptWith'))
  })

  test('unless told otherwise, so that receivers can upgrade first', async () => {
    const encryption = decryptWith([WORKER.privateKey], { allowPlainReplies: true })
    const { client, server, atClient, atServer } = await connect({
      client: {
        ...secretParty('planner', {}, { encryption: decryptWith([PLANNER.privateKey]) }),
        peer: 'worker',
      },
      server: party('worker', 'planner', {}, { encryption }),
    })
    await Promise.all([client.send('a'), server.send('b'), atServer.until(1), atClient.until(1)])
    expect([atServer.envelopes[0].encrypted, atClient.envelopes[0].encrypted]).toEqual(['bound', undefined])
  })
})

test('a decrypted envelope says why it cannot be encoded', async () => {
  const wire = await secretParty('planner').sender.sign(TASK)
  const { envelope }: any = await secretParty('worker').receiver.receive(wire)
  expect(() => encodeEnvelope(envelope)).toThrow('decrypted')
})

describe('where content travels outside the envelope, set-up says so', () => {
  const [secret, plain] = [secretParty('planner'), party('planner', 'worker')]
  const request = () => new Request('https://worker.invalid/', { method: 'POST', body: 'launch' })
  const data = { method: 'POST', url: 'https://worker.invalid/', body: 'launch' }
  const schemes = [rfc9421()]
  const to = { recipient: 'worker' }
  const both: Record<string, (parties: any) => unknown> = {
    'a gRPC client': (parties) => createClientInterceptor(grpc, { ...parties, peer: 'worker' }),
    'a gRPC server': (parties) => createServerInterceptor(grpc, parties),
    'the signed fetch': (parties) => http.createSignedFetch({ ...parties, ...to }),
    'the middleware': (parties) => http.nodeHandler({ ...parties, schemes }, () => {}),
  }
  const sending: typeof both = {
    ...both,
    signRequest: ({ sender }) => http.signRequest(sender, request(), to),
    signHeaders: ({ sender }) => http.signHeaders(sender, data, { ...to, scheme: schemes[0] }),
    "7h3's response": ({ sender }) => peers.signResponse('launch', { sender, ...to }),
    "7h3's gRPC": ({ sender }) => peers.signGrpcCall({ sender, ...to }),
    "7h3's queue": ({ sender }) => peers.signQueueMessage('launch', { sender, ...to }),
  }
  const receiving: typeof both = {
    ...both,
    verifyRequest: ({ receiver }) => http.verifyRequest(receiver, request(), { schemes }),
    "7h3's response": ({ receiver }) => peers.verifyResponse('', {}, { receiver }),
    "7h3's gRPC": ({ receiver }) => peers.verifyGrpcCall({}, { receiver }),
    "7h3's queue": ({ receiver }) => peers.verifyQueueMessage('', { receiver }),
  }
  test.each(Object.entries(sending))('%s, for a sender that encrypts', (_, setUp) =>
    expect(async () => setUp({ ...plain, sender: secret.sender })).rejects.toThrow('outside the envelope'),
  )
  test.each(Object.entries(receiving))('%s, for a receiver that requires it', (_, setUp) =>
    expect(async () => setUp({ ...plain, receiver: secret.receiver })).rejects.toThrow(
      'outside the envelope',
    ),
  )
})

test("7h3's MCP wrapper carries encrypted calls, and a stranger does not make it throw", async () => {
  const handler = ({ id, params }: any) => ({ jsonrpc: '2.0', id, result: params }) as const
  expect(() => peers.wrapMcpServer(handler, secretParty('worker'))).toThrow('needs peerAgentId')
  const handle = peers.wrapMcpServer(handler, { ...secretParty('worker'), peerAgentId: 'planner' })
  const wires: any[] = []
  const send = async (wire: any) => wires[wires.push(wire, await handle(wire)) - 1]
  const call = peers.wrapMcpClient(send, { ...secretParty('planner'), peerAgentId: 'worker' })
  expect((await call({ jsonrpc: '2.0', id: 1, method: 'echo', params: ['launch'] })).result).toEqual([
    'launch',
  ])
  expect(reveals(wires.join(), 'launch')).toBe(false)
  expect(await handle('junk')).toContain('ENCRYPTED')
})
