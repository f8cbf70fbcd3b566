import * as grpc from '@grpc/grpc-js'
import { Client } from '@modelcontextprotocol/client'
import { InMemoryTransport, McpServer } from '@modelcontextprotocol/server'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { addSignedService, createClientInterceptor, createServerInterceptor } from 'sealwire/grpc'
import { createSignedFetch, nodeHandler, verifiedRequest } from 'sealwire/http'
import { signedTransport } from 'sealwire/mcp'
import { createTestClock, createTestPair } from 'sealwire/testing'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { describe, expect, onTestFinished, test } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { Notes, dial, handlers, run, serve } from '../transports/grpc/rig.js'

const ping = (from: any, to: any) => from.sender.sign({ recipient: to.id, intent: 'PING', content: '' })
const verdict = async (to: any, wire: unknown) => (await to.receiver.receive(await wire)).code ?? 'accepted'

describe.each(['HS256', 'ED25519'] as const)('%s', (alg) => {
  test('each side accepts the other once, and nobody from another pair', async () => {
    const [{ client, server }, strangers] = [await createTestPair({ alg }), await createTestPair({ alg })]
    const wire = await ping(client, server)
    expect(await server.receiver.receive(wire)).toMatchObject({ ok: true, envelope: { signature: { alg } } })
    expect(await verdict(server, wire)).toBe('replayed')
    expect(await verdict(client, ping(server, client))).toBe('accepted')
    expect(await verdict(server, ping(strangers.client, server))).toBe('bad_signature')
  })

  test("the keys fit a user's own sender and receiver", async () => {
    const { client, server, keys } = await createTestPair({ alg })
    const sender = createSender({ id: client.id, key: keys.client })
    const receiver = createReceiver({
      id: client.id,
      keys: [keys.server],
      replayCache: createMemoryReplayStore(),
    })
    expect(await verdict(server, ping({ sender }, server))).toBe('accepted')
    expect(await verdict({ receiver }, ping(server, client))).toBe('accepted')
  })
})

test('the clock stands still until it is moved, forwards or back', async () => {
  const { client, server, clock } = await createTestPair({ clock: createTestClock(1_000_000) })
  const [first, second] = [await ping(client, server), await ping(client, server)]
  clock.advance(-31_000)
  expect([clock.now(), await verdict(server, first)]).toEqual([969_000, 'clock_skew'])
  clock.set(1_060_000)
  expect(await verdict(server, first)).toBe('accepted')
  clock.advance(1)
  expect(await verdict(server, second)).toBe('expired')
})

test('ids and options can be chosen', async () => {
  const replayCache = createMemoryReplayStore()
  const { client, server } = await createTestPair({
    clientId: 'planner',
    serverId: 'worker',
    senderOptions: { format: 'json', ttlMs: 5000 },
    receiverOptions: { replayCache },
  })
  const wire = await ping(client, server)
  const { header } = JSON.parse(wire)
  expect(header).toMatchObject({ sender: 'planner', recipient: 'worker', ttlMs: 5000 })
  await replayCache.claim({ ...header, expiresAtMs: header.timestampMs + 5000 }, header.timestampMs)
  expect(await verdict(server, wire)).toBe('replayed')
})

test.each([
  [{ algorithm: 'ED25519' }, 'did you mean alg?'],
  [{ clientID: 'a' }, 'did you mean clientId?'],
  [{ now: Date.now }, 'did you mean clock?'],
  [{ ttlMs: 5 }, 'did you mean senderOptions?'],
  [{ alg: 'RS256' }, "alg must be 'HS256' or 'ED25519'"],
  [{ clientId: 'server' }, 'must differ'],
  [{ serverId: ' ' }, 'serverId must be'],
  [{ clock: Date.now }, 'createTestClock()'],
  [{ senderOptions: 'json' }, 'senderOptions must be an object'],
])('the options %o are refused', async (options: any, text) => {
  await expect(createTestPair(options)).rejects.toMatchObject({
    code: 'invalid_argument',
    message: expect.stringContaining(text),
  })
})

test('the clock refuses what is no time, and stays where it was', () => {
  const clock = createTestClock(5)
  for (const move of [() => clock.advance(NaN), () => clock.advance(-6), () => clock.set(new Date() as any)])
    expect(move).toThrow('milliseconds')
  expect(clock.now()).toBe(5)
})

describe('a side can be spread into the options of', async () => {
  const { client, server } = await createTestPair()

  async function listen(listener?: any) {
    const http = createServer(listener).listen(0, '127.0.0.1')
    onTestFinished(() => void http.close())
    await once(http, 'listening')
    return { http, host: `127.0.0.1:${(http.address() as any).port}` }
  }

  test('HTTP', async () => {
    const greet = (request: any, response: any) => response.end(verifiedRequest(request).sender)
    const { host } = await listen(nodeHandler({ ...server }, greet))
    const response = await createSignedFetch({ ...client, recipient: server.id })(`http://${host}/`)
    expect(await response.text()).toBe('client')
  })

  test('WebSocket', async () => {
    const { http, host } = await listen()
    const seen: unknown[] = []
    const onMessage = (data: unknown) => void seen.push(data)
    new WebSocketServer({ server: http }).on('connection', (socket) =>
      acceptChannel(socket, { ...server, onMessage }),
    )
    const channel = openChannel(new WebSocket(`ws://${host}`), { ...client, peer: server.id, onMessage })
    await channel.send('hello')
    channel.close()
    expect([await channel.closed, seen]).toEqual([{ ok: true }, ['hello']])
  })

  test('gRPC', async () => {
    const service = new grpc.Server({ interceptors: [createServerInterceptor(grpc, { ...server })] })
    addSignedService(service, Notes.service, handlers([]))
    const caller = dial(await serve(service), [createClientInterceptor(grpc, { ...client, peer: server.id })])
    expect(await run(caller, 'Unary', ['hello'])).toMatchObject({ code: 0, replies: ['hello'] })
  })

  test('MCP', async () => {
    const [near, far] = InMemoryTransport.createLinkedPair()
    await new McpServer({ name: 'tools', version: '1' }).connect(
      signedTransport(far, { ...server, peer: client.id }),
    )
    const caller = new Client({ name: 'caller', version: '1' })
    onTestFinished(() => caller.close())
    await caller.connect(signedTransport(near, { ...client, peer: server.id }))
    expect(caller.getServerVersion()).toMatchObject({ name: 'tools' })
  })
})
