import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import {
  verifyGrpcCall,
  verifyQueueMessage,
  verifyResponse,
  wrapMcpClient,
  wrapMcpServer,
  wrapWebSocket,
} from 'sealwire/7h3'
import { verifyRequest } from 'sealwire/http'
import { describe, expect, test, vi } from 'vitest'
import { hasUpstreamVectors, readVectors } from '../../support/vectors.js'

function setUp(id: 'planner' | 'worker') {
  const vectors = readVectors('7h3/bindings.json')
  const [peer, now] = [id === 'worker' ? 'planner' : 'worker', () => vectors.nowMs]
  const keys = [{ sender: peer, alg: 'ED25519', publicKey: vectors[peer].publicKey } as const]
  const receiver = createReceiver({ id, keys, replayCache: createMemoryReplayStore(), now })
  const sender = createSender({ id, key: { alg: 'ED25519', keyId: 'k1', ...vectors[id] }, now })
  return { vectors, party: { sender, receiver } }
}

describe.skipIf(!hasUpstreamVectors)("7h3's own messages are accepted once", () => {
  test.each<[string, 'planner' | 'worker', (vectors: any, party: any) => Promise<any>]>([
    [
      'a response',
      'planner',
      ({ httpResponse }, party) => verifyResponse(httpResponse.body, httpResponse.headers, party),
    ],
    ['a gRPC call', 'worker', ({ grpc }, party) => verifyGrpcCall(grpc, party)],
    ['a queue message', 'worker', ({ queue }, party) => verifyQueueMessage(queue[0], party)],
    [
      'a request',
      'worker',
      ({ httpRequest: headers }, { receiver }) =>
        verifyRequest(receiver, new Request('https://example.com/a?b=1', { headers }), {
          acceptUnbound: true,
        }),
    ],
  ])('%s', async (_, id, verify) => {
    const { vectors, party } = setUp(id)
    expect(await verify(vectors, party)).toMatchObject({ ok: true })
    const again = await verify(vectors, party)
    expect((again.rejection ?? again).code).toBe('replayed')
  })

  test('WebSocket frames', async () => {
    const { vectors, party } = setUp('worker')
    const socket = Object.assign(new EventTarget(), { send() {} })
    const seen: unknown[] = []
    wrapWebSocket(socket as any, { ...party, onVerifyFail: ({ code }) => seen.push(code) }).onMessage(
      (payload) => seen.push(payload),
    )
    const contents = vectors.websocket.map((frame: string) => JSON.parse(frame).body.content)
    for (const expected of [contents, contents.map(() => 'replayed')]) {
      seen.length = 0
      for (const data of vectors.websocket) socket.dispatchEvent(new MessageEvent('message', { data }))
      await vi.waitFor(() => expect(seen).toEqual(expected), 30_000)
    }
  })

  test('an MCP request', async () => {
    const { vectors, party } = setUp('worker')
    const handle = wrapMcpServer(({ id }) => ({ jsonrpc: '2.0', id: id!, result: { tools: [] } }), party)
    const { mid, n, sig, ...fixed } = JSON.parse(vectors.mcp.response)
    const reply = JSON.parse((await handle(vectors.mcp.request)) as string)
    expect({ ...reply, mid, n, sig }).toEqual({ ...fixed, mid, n, sig })
    expect(JSON.parse((await handle(vectors.mcp.request)) as string).i).toBe('ERROR')
  })

  test('an MCP reply, to the request that it names', async () => {
    const { vectors, party } = setUp('planner')
    const call = () =>
      wrapMcpClient(async () => vectors.mcp.response, { ...party, peerAgentId: 'worker' })({
        jsonrpc: '2.0',
        id: 1,
        method: 'tools/list',
      })
    await expect(call()).rejects.toMatchObject({ code: 'binding_mismatch' })
    vi.spyOn(await import('../../../src/envelope/create.js'), 'createMessageId').mockReturnValue(
      JSON.parse(vectors.mcp.request).mid,
    )
    expect((await call()).result).toEqual({ tools: [] })
    await expect(call()).rejects.toMatchObject({ code: 'replayed' })
    vi.restoreAllMocks()
  })
})
