import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import fc from 'fast-check'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { text } from 'node:stream/consumers'
import {
  createHttpMcpClient,
  createHttpMcpHandler,
  createStdioMcpClient,
  serveMcpOverStdio,
  wrapMcpClient,
  wrapMcpServer,
} from 'sealwire/7h3'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { answerMcp, compact, keysOf, openCompact } from './peer.mjs'
import { FAULTS, TEXT, node } from './support.js'

const NOTICE = { jsonrpc: '2.0', method: 'notifications/initialized' } as const
const ask = (params: unknown, method = 'echo') => ({ jsonrpc: '2.0', id: 1, method, params }) as const
const signed = (request: object = ask(TEXT), fields?: object) => compact(JSON.stringify(request), fields)
const echo = ({ id, params }: any) => ({ jsonrpc: '2.0', id, result: params }) as const
const clientOf = (send: any, options?: object) =>
  wrapMcpClient(send, { ...node(), peerAgentId: 'old', ...options })

function read(wire: unknown) {
  const fields = openCompact(wire)
  return { ...fields, ...JSON.parse(fields.content) }
}

function serverOf(options?: object) {
  const handler = vi.fn(echo)
  return { handler, handle: wrapMcpServer(handler, { ...node(), peerAgentId: 'old', ...options }) }
}

async function listen(listener: any) {
  const server = createServer(listener)
  onTestFinished(() => void server.close().closeAllConnections())
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return `http://127.0.0.1:${(server.address() as any).port}`
}

describe('the server', () => {
  test('answers once, and its refusal of a copy names no request', async () => {
    const [{ handle, handler }, wire] = [serverOf(), signed()]
    const correlationId = openCompact(wire).messageId
    expect(read(await handle(wire))).toMatchObject({
      intent: 'RESULT',
      recipient: 'old',
      ttlMs: 60_000,
      correlationId,
      result: TEXT,
    })
    expect(read(await handle(wire))).toMatchObject({
      intent: 'ERROR',
      correlationId: undefined,
      id: null,
      error: { code: -32600 },
    })
    expect(handler.mock.calls).toMatchObject([[{ id: 1 }, { header: { sender: 'old' } }]])
  })

  test.each([
    ...FAULTS,
    ['wrong_recipient', { recipient: undefined }],
    ['binding_mismatch', { correlationId: '1' }],
  ] as typeof FAULTS)('refuses %s before the claim', async (code, fields) => {
    const [claim, telemetry] = [vi.fn(), vi.fn()]
    const { handle, handler } = serverOf(node('new', { replayCache: { claim }, telemetry }))
    expect(read(await handle(signed(ask(1), fields)))).toMatchObject({
      intent: 'ERROR',
      error: { code: -32600 },
    })
    expect(telemetry).toHaveBeenLastCalledWith(expect.objectContaining({ code }))
    expect([claim.mock.calls, handler.mock.calls]).toEqual([[], []])
  })

  test('tells a stranger nothing of which keys exist', async () => {
    const { handle } = serverOf()
    const said = async (fields: object) => read(await handle(signed(ask(1), fields))).content
    expect(await said({ sender: 'nobody' })).toBe(await said({ key: keysOf('other').object }))
  })

  test('hands on nothing but JSON-RPC requests', async () => {
    const { handle, handler } = serverOf()
    const wire = compact('not JSON')
    expect(read(await handle(wire))).toMatchObject({
      correlationId: openCompact(wire).messageId,
      error: { code: -32700 },
    })
    await fc.assert(
      fc.asyncProperty(
        fc.oneof(fc.json(), fc.constant(JSON.stringify({ ...NOTICE, id: {} }))),
        async (content) => {
          for (const junk of [content, compact(content)])
            expect(read(await handle(junk)).error.code).toBe(-32600)
        },
      ),
      { numRuns: 100 },
    )
    expect(handler).not.toHaveBeenCalled()
  })

  test.each([() => Promise.reject(new Error('/etc/secret')), () => undefined, () => ({ big: 1n })])(
    'keeps a failure of the handler to itself %#',
    async (handler: any) => {
      const onError = vi.fn()
      const reply = read(await wrapMcpServer(handler, { ...node(), onError })(signed()))
      expect(reply).toMatchObject({
        intent: 'RESULT',
        id: 1,
        error: { code: -32603, message: 'Internal error' },
      })
      expect(onError).toHaveBeenCalledOnce()
    },
  )

  test('delivers a notification, and answers it only if told to', async () => {
    const { handle, handler } = serverOf()
    expect([await handle(signed(NOTICE)), handler.mock.calls.length]).toEqual([undefined, 1])
    expect(read(await serverOf({ answerNotifications: true }).handle(signed(NOTICE)))).toMatchObject({
      id: null,
      result: {},
    })
  })
})

describe('the client', () => {
  test.each([
    ...FAULTS,
    ['binding_mismatch', { correlationId: 'another' }],
    ['binding_mismatch', { correlationId: undefined }],
  ] as typeof FAULTS)('refuses a reply as %s before the claim', async (code, fields) => {
    const claim = vi.fn()
    const call = clientOf(
      async (wire: string) => answerMcp(wire, fields),
      node('new', { replayCache: { claim } }),
    )
    await expect(call(ask(1))).rejects.toMatchObject({ code })
    expect(claim).not.toHaveBeenCalled()
  })

  test('refuses its own request, and no reply', async () => {
    await expect(clientOf(async (wire: string) => wire)(ask(1))).rejects.toMatchObject({ code: 'reflected' })
    await expect(clientOf(async () => undefined)(ask(1))).rejects.toMatchObject({ code: 'malformed' })
  })

  test('mistakes throw at set-up', () => {
    expect(() => wrapMcpClient(vi.fn(), node() as any)).toThrow('peerAgentId')
    expect(() => wrapMcpClient(vi.fn(), { selfAgentId: 'new' } as any)).toThrow('did you mean sender')
    expect(() => clientOf(vi.fn(), { wireFormat: 'frame' })).toThrow('compact')
    expect(() => createStdioMcpClient({} as any)).toThrow('streams')
    expect(() => createHttpMcpClient({ url: '/mcp' })).toThrow('URL')
  })
})

describe('stdio', () => {
  function startPeer(options?: object) {
    const child = spawn(process.execPath, [join(import.meta.dirname, 'peer.mjs')])
    onTestFinished(() => void child.kill())
    const { send } = createStdioMcpClient({ input: child.stdout, output: child.stdin })
    return { call: clientOf(send), hasty: clientOf(send, options) }
  }

  test('replies are paired by correlationId, past stray lines, notifications and a skipped reply', async () => {
    const { call, hasty } = startPeer({ timeoutMs: 300 })
    const skipped = hasty(ask(0, 'skip')).catch(({ code }) => code)
    const replies = await Promise.all([call(NOTICE), call(ask(TEXT)), call(ask('x'.repeat(200_000)))])
    expect(replies.map((reply) => reply?.result)).toEqual([undefined, TEXT, 'x'.repeat(200_000)])
    expect(await skipped).toBe('timeout')
  })

  test('calls fail when the peer dies, and so do later ones', async () => {
    const { call } = startPeer()
    for (const request of [ask(0, 'die'), ask(1), NOTICE])
      await expect(call(request)).rejects.toMatchObject({ code: 'closed' })
  })

  test('the server answers each line in order, also a long or broken one, and the last', async () => {
    const [input, output] = [new PassThrough(), new PassThrough({ encoding: 'utf8' })]
    const lines: string[] = []
    output.on('data', (line) => lines.push(line))
    serveMcpOverStdio(serverOf().handle, { input, output, maxBytes: 1000 })
    for (const part of [
      signed(ask(1)),
      '\r\n\n',
      'x'.repeat(900),
      'x'.repeat(900),
      '\n',
      Buffer.of(0xff, 10),
      `${signed(NOTICE)}\n`,
    ])
      input.write(part)
    input.end(signed(ask(TEXT)))
    await vi.waitFor(
      () =>
        expect(lines.map(read).map(({ result, intent }) => result ?? intent)).toEqual([
          1,
          'ERROR',
          'ERROR',
          TEXT,
        ]),
      30_000,
    )
  })

  test('the server reads no more while nobody reads its replies', async () => {
    const [input, output] = [new PassThrough(), new PassThrough({ highWaterMark: 1 })]
    const handle = vi.fn(async () => 'reply')
    serveMcpOverStdio(handle, { input, output })
    for (let count = 0; count < 100; count++) input.write('line\n')
    await new Promise((resolve) => setTimeout(resolve, 30))
    expect([handle.mock.calls.length < 5, input.isPaused()]).toEqual([true, true])
    output.resume()
    await vi.waitFor(() => expect(handle).toHaveBeenCalledTimes(100), 30_000)
  })

  function connected(handle: any) {
    const [up, down] = [new PassThrough(), new PassThrough()]
    serveMcpOverStdio(handle, { input: up, output: down, onError() {} })
    return clientOf(createStdioMcpClient({ input: down, output: up }).send, { timeoutMs: 10_000 })
  }

  test.each([
    ['request', ask('x'.repeat(1_100_000))],
    ['reply', ask(1_100_000, 'repeat')],
  ])('an oversized %s is too_large, and the next call works', async (_, request) => {
    const handler = (call: any) =>
      echo(call.method === 'repeat' ? { ...call, params: 'x'.repeat(call.params) } : call)
    const call = connected(wrapMcpServer(handler, node('old')))
    await expect(call(request)).rejects.toMatchObject({ code: 'too_large' })
    expect((await call(ask(2))).result).toBe(2)
  })

  test('a server that cannot sign its reply fails the call at once', () =>
    expect(
      connected(wrapMcpServer(echo, node('old', {}, { policy: () => false })))(ask(1)),
    ).rejects.toMatchObject({
      code: 'request_failed',
    }))

  test('a refusal reaches the client at once', async () => {
    const [up, down] = [new PassThrough(), new PassThrough()]
    serveMcpOverStdio(wrapMcpServer(echo, node('old', { policy: () => false })), { input: up, output: down })
    const { send } = createStdioMcpClient({ input: down, output: up })
    await expect(clientOf(send)(ask(1))).rejects.toThrow('The policy refused')
  })
})

describe('HTTP', () => {
  test('7h3 calls us', async () => {
    const url = await listen(createHttpMcpHandler(serverOf().handle, { maxBytes: 1000 }))
    const post = (body: string) => fetch(url, { method: 'POST', body })
    expect(read(await (await post(signed())).text()).result).toBe(TEXT)
    const others = [post('junk'), post(signed(NOTICE)), post('x'.repeat(200_000)), fetch(url)]
    expect((await Promise.all(others)).map(({ status }) => status)).toEqual([200, 202, 413, 405])
  })

  test('a failure of the wrapper is not echoed', async () => {
    const onError = vi.fn()
    const url = await listen(
      createHttpMcpHandler(() => Promise.reject(new Error('/etc/secret')), { onError }),
    )
    const response = await fetch(url, { method: 'POST', body: '' })
    expect([response.status, (await response.json()).error.message, onError.mock.calls.length]).toEqual([
      500,
      'Internal error',
      1,
    ])
  })

  test('we call 7h3, within limits', async () => {
    const url = await listen(async (request: any, response: any) => {
      if (request.url === '/moved') response.writeHead(307, { location: '/' }).end()
      else if (request.url === '/') response.end(answerMcp(await text(request)))
    })
    const call = (path: string, params: string, timeoutMs?: number) =>
      clientOf(createHttpMcpClient({ url: url + path, maxBytes: 1000 }).send, { timeoutMs })(ask(params))
    expect((await call('/', TEXT)).result).toBe(TEXT)
    await expect(call('/', 'x'.repeat(1000))).rejects.toMatchObject({ code: 'too_large' })
    await expect(call('/moved', '')).rejects.toThrow('307')
    await expect(call('/silent', '', 50)).rejects.toMatchObject({ code: 'timeout' })
  })

  test("the SDK's client and server talk through it, in binary", async () => {
    const server = new McpServer({ name: 'tools', version: '1' })
    server.registerTool('greet', {}, () => ({ content: [{ type: 'text', text: TEXT }] }))
    const replies = new Map<unknown, (response: any) => void>()
    const inner: any = {
      start: vi.fn(),
      close: vi.fn(),
      send: async (reply: any) => replies.get(reply.id)?.(reply),
    }
    await server.connect(inner)
    const handler = (request: any) =>
      request.id === undefined
        ? inner.onmessage(request)
        : new Promise((resolve) => (replies.set(request.id, resolve), inner.onmessage(request)))
    const [binary, wireFormat] = [true, 'binary'] as const
    const url = await listen(
      createHttpMcpHandler(wrapMcpServer(handler, { ...node('old'), wireFormat }), { binary }),
    )

    const call = clientOf(createHttpMcpClient({ url, binary }).send, { wireFormat })
    const outer: any = {
      start: vi.fn(),
      close: vi.fn(),
      send: (request: any) => call(request).then((reply) => reply && outer.onmessage(reply)),
    }
    const client = new Client({ name: 'agent', version: '1' })
    await client.connect(outer)
    expect(await client.callTool({ name: 'greet' })).toEqual({ content: [{ type: 'text', text: TEXT }] })
  })
})
