import { join } from 'node:path'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { InMemoryTransport, McpServer } from '@modelcontextprotocol/server'
import fc from 'fast-check'
import { createAipMcpGatewayRuntime, createRateLimiter, signedTransport } from 'sealwire/mcp'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { createRig, sdkServer } from '../gateway/rig.js'
import { SECRET, party } from '../support/parties.js'
import { startWorker } from '../support/workerd.js'
import { CLIENTS, INFO, call, cancellation, endpoint, text, toolCall, until } from './support.js'

const request = (id: number, method: string, params?: object) => ({ jsonrpc: '2.0', id, method, params })

/** A gateway for alice and bob, before a real server whose `hold` tool answers when the test says so. */
function setUp(options: object = {}) {
  const seen = { events: [] as any[], errors: [] as any[], forwarded: [] as any[], held: [] as any[] }
  const servers: McpServer[] = []
  const keys = ['alice', 'bob'].map((sender) => ({ sender, alg: 'HS256', keyId: 'k1', secret: SECRET }))
  const gateway = createAipMcpGatewayRuntime({
    ...party('gateway', 'alice', {}, { keys }),
    server() {
      const [near, far] = InMemoryTransport.createLinkedPair()
      const server = new McpServer(INFO, { capabilities: { logging: {} } })
      server.registerTool('hello', {}, () => text('hello'))
      server.registerTool('secret', {}, () => text('secret'))
      server.registerTool(
        'hold',
        {},
        ({ mcpReq }) =>
          new Promise((resolve) =>
            seen.held.push({ ...mcpReq, answer: (value: string) => resolve(text(value)) }),
          ),
      )
      server.registerPrompt('greet', {}, () => ({ messages: [] }))
      far.onmessage = (message) => seen.forwarded.push(message)
      servers.push(server)
      void server.connect(far)
      return near
    },
    allowedTools: ['hello', 'hold'],
    onAuditEvent: (event) => seen.events.push(event),
    onError: (error) => seen.errors.push(error),
    ...options,
  })
  onTestFinished(gateway.close)

  function caller(id: string) {
    const end = endpoint(id, 'gateway')
    const progress: string[] = []
    async function submit(carrier: unknown) {
      const line = await gateway.handleLine(JSON.stringify(carrier), (update) => progress.push(update))
      return line === null ? null : end.take(JSON.parse(line))
    }
    return { ...end, progress, submit, ask: async (message: object) => submit(await end.sign(message)) }
  }
  const holding = (count: number) => until(() => expect(seen.held).toHaveLength(count))
  return { ...seen, gateway, servers, caller, holding, alice: caller('alice'), bob: caller('bob') }
}

const names = (response: any) => response.result.tools.map(({ name }: any) => name)
const steps = (events: any[]) =>
  events.splice(0).map(({ phase, policy }) => (policy ? `${policy.stage} ${policy.decision}` : phase))

describe('policy', () => {
  test('allows no tool and no other method until they are named', async () => {
    const { alice, forwarded } = setUp({ allowedTools: undefined })
    expect(names(await alice.ask(request(1, 'tools/list')))).toEqual([])
    expect((await alice.ask(toolCall(2, 'hello'))).error).toEqual({
      code: -32601,
      message: "Tool 'hello' is not allowed",
      data: { denied: 'tool_not_allowed' },
    })
    expect((await alice.ask(request(3, 'prompts/list'))).error).toEqual({
      code: -32601,
      message: "JSON-RPC method 'prompts/list' is not allowed",
      data: { denied: 'method_not_allowed' },
    })
    expect(await alice.ask(toolCall(undefined, 'hello'))).toBeNull()
    expect(forwarded.map(({ method }) => method)).toEqual([
      'server/discover',
      'initialize',
      'notifications/initialized',
      'tools/list',
    ])
  })

  test('lists and calls for each caller only its own tools', async () => {
    const { alice, bob } = setUp({
      allowedTools: (tool: string, { sender }: any) => tool === 'hello' || sender === 'bob',
    })
    expect(names(await alice.ask(request(1, 'tools/list')))).toEqual(['hello'])
    expect(names(await bob.ask(request(1, 'tools/list')))).toEqual(['hello', 'secret', 'hold'])
    expect((await alice.ask(toolCall(2, 'secret'))).error.code).toBe(-32601)
    expect((await bob.ask(toolCall(2, 'secret'))).result).toEqual(text('secret'))
    expect((await bob.ask(toolCall(3, ['secret'] as any))).error.code).toBe(-32601)
  })

  test('gives the server only what was judged, and the verified sender', async () => {
    const { alice, forwarded } = setUp()
    const extras = { task: {}, _meta: { 'sealwire/sender': 'bob', trace: 't' } }
    const carrier = await alice.sign(toolCall(1, 'hello', extras))
    carrier.params.name = 'secret'
    expect((await alice.submit(carrier)).result).toEqual(text('hello'))
    expect(forwarded.at(-1).params).toEqual({
      name: 'hello',
      _meta: { 'sealwire/sender': 'alice', trace: 't' },
    })
  })

  test('announces only the capabilities that callers can use', async () => {
    const initialize = request(1, 'initialize', { protocolVersion: '2025-03-26' })
    expect((await setUp().alice.ask(initialize)).result).toEqual({
      protocolVersion: '2025-03-26',
      capabilities: { tools: {} },
      serverInfo: INFO,
    })
    const { alice } = setUp({ allowedMethods: ['prompts/get'] })
    expect((await alice.ask(initialize)).result.capabilities).toEqual({ prompts: {} })
    expect((await alice.ask(request(2, 'prompts/get', { name: 'greet' }))).result).toEqual({ messages: [] })
  })

  test('delivers an allowed notification, with no reply', async () => {
    const { alice, forwarded } = setUp({ allowedMethods: ['notifications/custom'] })
    expect(await alice.ask({ jsonrpc: '2.0', method: 'notifications/custom' })).toBeNull()
    expect(forwarded.at(-1).method).toBe('notifications/custom')
  })

  test('runs the stages in order, audits each, and takes the code from the stage', async () => {
    const { alice, bob, events } = setUp({
      allowedMethods: ['tools/call', 'not allowed'],
      authorizeMethod: async ({ method }: any) => method === 'tools/call' || 'truthy',
      rateLimiter: createRateLimiter({ limit: 1, windowMs: 600_000 }),
    })
    await alice.ask(toolCall(7, 'hello'))
    expect(events[1].policy.context).toEqual({
      intent: 'TASK',
      sender: 'alice',
      recipient: 'gateway',
      capability: 'mcp.tools/call',
      correlationId: '7',
      createdAtMs: expect.any(Number),
    })
    expect(events.at(-1)).toMatchObject({
      id: 7,
      sender: 'alice',
      tool: 'hello',
      timestampMs: expect.any(Number),
    })
    const admitted = ['request_received', 'allowlist allow', 'authorize allow']
    expect(steps(events)).toEqual([...admitted, 'rateLimit allow', 'request_success'])

    expect((await alice.ask(toolCall(8, 'hello'))).error).toEqual({
      code: -32002,
      message: "JSON-RPC method 'tools/call' is rate-limited",
      data: { denied: 'rate_limited', retryAfterMs: expect.any(Number) },
    })
    expect(steps(events)).toEqual([...admitted, 'rateLimit deny', 'request_error'])
    expect((await alice.ask(request(9, 'not allowed'))).error.code).toBe(-32001)
    expect(steps(events)).toEqual(['request_received', 'allowlist allow', 'authorize deny', 'request_error'])
    expect((await bob.ask(toolCall(1, 'hello'))).result).toEqual(text('hello'))
  })

  test("relays the server's error to the caller, and keeps its words out of the audit", async () => {
    const { alice, events } = setUp({ allowedMethods: ['prompts/get'] })
    const { error } = await alice.ask(request(1, 'prompts/get', { name: 'private' }))
    expect(error).toMatchObject({ code: -32602, message: expect.stringContaining('private') })
    expect(events.at(-1)).toMatchObject({ phase: 'request_error', code: -32602 })
    expect(JSON.stringify(events)).not.toContain('private')
  })

  test('counts by a key made from the request and its context', async () => {
    const keys: string[] = []
    const { alice } = setUp({
      rateLimitKey: ({ params }: any, { sender }: any) => `${sender} ${params.name}`,
      rateLimiter: { consume: async (key: string) => keys.push(key) === 1 },
    })
    expect((await alice.ask(toolCall(1, 'hello'))).result).toBeDefined()
    expect((await alice.ask(toolCall(2, 'hold'))).error.code).toBe(-32002)
    expect(keys).toEqual(['alice hello', 'alice hold'])
  })

  test("a hook's error denies, or for the audit hook changes nothing, and is never echoed", async () => {
    const fail = () => Promise.reject(new Error('db password'))
    const { alice, errors } = setUp({ authorizeMethod: fail })
    expect((await alice.ask(toolCall(1, 'hello'))).error).toEqual({ code: -32603, message: 'Internal error' })
    expect(errors[0].message).toBe('db password')
    expect((await setUp({ onAuditEvent: fail }).alice.ask(toolCall(1, 'hello'))).result).toBeDefined()
  })

  test.each([
    [{ allowedMethods: ['logging/setLevel'] }, "each other's state"],
    [{ allowedMethods: 'tools/call' }, 'allowedMethods must be a list'],
    [{ allowedTools: 'hello' }, 'allowedTools must be a list'],
    [{ rateLimiter: { limit: 5 } }, 'createRateLimiter'],
    [{ server: {} }, 'server must be a function'],
    [{ callTimeoutMs: '5' }, 'callTimeoutMs'],
  ])('refuses %j at set-up', (options, hint) => expect(() => setUp(options)).toThrow(hint))
})

describe('verification', () => {
  test('refuses unsigned requests, strangers and replays, which cost the real caller nothing', async () => {
    const { gateway, alice, caller, events } = setUp({
      rateLimiter: createRateLimiter({ limit: 2, windowMs: 600_000 }),
    })
    const genuine = await alice.sign(toolCall(1, 'hello'))
    await alice.submit(genuine)
    for (const [carrier, code] of [
      [toolCall(1, 'hello'), 'missing_signature'],
      [await caller('eve').sign(toolCall(1, 'hello')), 'unknown_key'],
      [genuine, 'replayed'],
    ]) {
      events.length = 0
      const response = JSON.parse((await gateway.handleLine(JSON.stringify(carrier)))!)
      expect(response).toMatchObject({ id: 1, error: { code: -32600, data: { code } } })
      expect(JSON.stringify(events)).not.toMatch(/alice|eve"|hello/)
      expect(steps(events)).toEqual(['request_received', 'verification_failed'])
    }
    expect((await alice.ask(toolCall(2, 'hello'))).result).toBeDefined()
  })

  test('a denied request cannot be run later', async () => {
    let isOpen = false
    const { alice } = setUp({ authorizeMethod: () => isOpen })
    const carrier = await alice.sign(toolCall(1, 'hello'))
    await alice.submit(carrier)
    isOpen = true
    await alice.submit(carrier)
    expect(alice.received.map(({ error }) => error.code)).toEqual([-32001])
  })

  test.each([
    ['{', -32700],
    ['[]', -32600],
    ['{"jsonrpc":"2.0","id":1,"method":""}', -32600],
    ['{"jsonrpc":"2.0","id":null,"method":"ping"}', -32600],
    ['{"jsonrpc":"2.0","id":1,"result":{}}', -32600],
  ])('answers %s with %i', async (line, code) => {
    const { gateway, events } = setUp()
    expect(JSON.parse((await gateway.handleLine(line))!)).toMatchObject({ id: null, error: { code } })
    expect(steps(events)).toEqual(['request_error'])
    expect(await gateway.handleLine(' \r\n')).toBeNull()
  })

  test('no line makes it throw or start the server', async () => {
    const { gateway, servers } = setUp()
    const member = fc.oneof(fc.jsonValue(), fc.record({ _meta: fc.jsonValue() }))
    const shaped = fc.record({
      jsonrpc: fc.constant('2.0'),
      id: fc.integer(),
      method: fc.string(),
      params: member,
    })
    const lines = fc.oneof(
      fc.json(),
      shaped.map((message) => JSON.stringify(message)),
    )
    await fc.assert(
      fc.asyncProperty(lines, async (line) => {
        expect(JSON.parse((await gateway.handleLine(line))!).error.code).toBe(-32600)
      }),
    )
    expect(servers).toEqual([])
  })
})

describe('callers that share the server', () => {
  const hold = toolCall(1, 'hold', { _meta: { progressToken: 'same' } })

  test('get their own results and progress under the same id and token, and nothing else', async () => {
    const { alice, bob, held, holding, servers } = setUp()
    const forAlice = alice.ask(hold)
    await holding(1)
    const forBob = bob.ask(hold)
    await holding(2)
    const progress = (progressToken: string) => ({
      method: 'notifications/progress',
      params: { progressToken, progress: 5 },
    })
    await held[1].notify(progress(held[1]._meta.progressToken))
    await held[1].notify(progress('same'))
    await held[1].notify({ method: 'notifications/message', params: { level: 'info', data: 'private' } })
    await expect(held[1].send({ method: 'roots/list' })).rejects.toThrow('passes no requests')
    expect(await servers[0].server.ping()).toEqual({})
    held[1].answer('for bob')
    held[0].answer('for alice')
    expect(await forBob).toEqual({ jsonrpc: '2.0', id: 1, result: text('for bob') })
    expect(await forAlice).toEqual({ jsonrpc: '2.0', id: 1, result: text('for alice') })
    expect([alice.progress.length, bob.progress.length]).toEqual([0, 1])
    expect(await bob.take(JSON.parse(bob.progress[0]))).toMatchObject(progress('same'))
  })

  test('cancel only their own call, even against another client with the same key', async () => {
    const { alice, bob, caller, held, holding } = setUp()
    const callers = [alice, bob, caller('alice')]
    const answers = []
    for (const one of callers) await holding(answers.push(one.ask(hold)))
    await callers[2].ask(cancellation(1))
    expect(await answers[2]).toBeNull()
    await bob.ask(cancellation(held[0].id))
    await until(() => expect(held.map(({ signal }) => signal.aborted)).toEqual([false, false, true]))
  })

  test('a call whose cancellation came first never runs', async () => {
    const { alice, held } = setUp()
    const late = await alice.sign(hold)
    await alice.ask(cancellation(1))
    expect([await alice.submit(late), held]).toEqual([null, []])
  })

  test('cannot crowd each other out', async () => {
    const { gateway, alice, bob, holding } = setUp()
    for (let id = 0; id < 1024; id++)
      void gateway.handleLine(JSON.stringify(await alice.sign(toolCall(id, 'hold'))))
    await holding(1024)
    expect((await alice.ask(toolCall(-1, 'hello'))).error.code).toBe(-32002)
    expect((await bob.ask(toolCall(1, 'hello'))).result).toBeDefined()
  })

  test("see the server's death at once, and a new server afterwards", async () => {
    const { alice, holding, servers } = setUp()
    const pending = alice.ask(hold)
    await holding(1)
    await servers[0].close()
    expect((await pending).error.code).toBe(-32000)
    expect((await alice.ask(toolCall(2, 'hello'))).result).toEqual(text('hello'))
  })

  test('get an error when the server stays silent, and the server is told to stop', async () => {
    const { alice, held } = setUp({ callTimeoutMs: 500 })
    expect((await alice.ask(hold)).error.message).toBe('The MCP server was silent for 500 ms')
    await until(() => expect(held[0].signal.aborted).toBe(true))
  })
})

describe('over HTTP', () => {
  const post = (body: any, headers = {}) =>
    new Request('http://127.0.0.1/mcp', { method: 'POST', body, headers })
  const modern = (version: string) => ({ _meta: { 'io.modelcontextprotocol/protocolVersion': version } })
  const headersFor = (version: string, name: string) => ({
    'mcp-protocol-version': version,
    'mcp-method': 'tools/call',
    'mcp-name': name,
  })
  const eventOf = async (response: Response) => JSON.parse(/^data: (.*)/m.exec(await response.text())![1])

  async function connect(create: () => any, url: string | URL, fetch?: any) {
    const client = create()
    const http = new StreamableHTTPClientTransport(new URL(url), { fetch })
    await client.connect(signedTransport(http, { ...party('alice', 'gateway'), peer: 'gateway' }))
    onTestFinished(() => client.close())
    return client
  }

  test.each(Object.entries(CLIENTS))('a client of %s calls and cancels', async (_, create) => {
    const { gateway, held, holding } = setUp()
    const client = await connect(create, 'http://127.0.0.1/mcp', (url: URL, init: any) =>
      gateway.fetch(new Request(url, init)),
    )
    expect(await call(client, 'hello')).toBe('hello')
    const stop = new AbortController()
    const pending = call(client, 'hold', {}, { signal: stop.signal })
    await holding(1)
    stop.abort('enough')
    await expect(pending).rejects.toThrow('enough')
    await until(() => expect(held[0].signal.aborted).toBe(true))
  })

  test('a caller that goes away cancels its call', async () => {
    const { gateway, alice, held, holding } = setUp()
    const response = await gateway.fetch(post(JSON.stringify(await alice.sign(toolCall(1, 'hold')))))
    await holding(1)
    await response.body!.cancel()
    await until(() => expect(held[0].signal.aborted).toBe(true))
  })

  test('headers that differ from the signed body are refused, and use nothing up', async () => {
    const { gateway, alice } = setUp()
    const body = JSON.stringify(await alice.sign(toolCall(1, 'hello', modern('2026-07-28'))))
    const refused = await gateway.fetch(post(body, headersFor('2026-07-28', 'hold')))
    expect([refused.status, (await refused.json()).error.code]).toEqual([400, -32020])
    const served = await gateway.fetch(post(body, headersFor('2026-07-28', '=?base64?aGVsbG8=?=')))
    expect((await alice.take(await eventOf(served))).result).toMatchObject({
      ...text('hello'),
      resultType: 'complete',
    })
  })

  test('an Mcp-Param header must agree with the signed argument', async () => {
    const rig = await createRig(onTestFinished)
    onTestFinished(rig.remove)
    const { url } = await rig.urlServer(sdkServer())
    const { gateway, alice } = setUp({
      allowedTools: '*',
      server: () => new StreamableHTTPClientTransport(new URL(url)),
    })
    const params = { arguments: { region: 'eu' }, ...modern('2026-07-28') }
    const body = JSON.stringify(await alice.sign(toolCall(1, 'region-sdk', params)))
    const from = (region: string) =>
      gateway.fetch(post(body, { ...headersFor('2026-07-28', 'region-sdk'), 'Mcp-Param-Region': region }))
    const refused = await from('us')
    expect([refused.status, (await refused.json()).error.code]).toEqual([400, -32020])
    expect((await alice.take(await eventOf(await from('eu')))).result).toMatchObject(text('eu'))
  })

  test.each([
    ['2026-07-28', 'prompts/list', 404],
    ['2099-01-01', 'tools/list', 400],
  ])('revision %s and %s get the status %i', async (version, method, status) => {
    const { gateway, alice } = setUp()
    const body = JSON.stringify(await alice.sign(request(1, method, modern(version))))
    const response = await gateway.fetch(
      post(body, { 'mcp-protocol-version': version, 'mcp-method': method }),
    )
    expect(response.status).toBe(status)
    expect(await alice.take(await response.json())).toHaveProperty('error')
  })

  test('an unknown revision is refused with the known one', async () => {
    const { error } = await setUp().alice.ask(toolCall(1, 'hello', modern('2099-01-01')))
    expect(error).toMatchObject({ code: -32022, data: { supported: ['2026-07-28'] } })
  })

  test('refuses other verbs, invalid UTF-8 and huge bodies', async () => {
    const { gateway } = setUp()
    const requests = [
      new Request('http://127.0.0.1/mcp'),
      post(new Uint8Array([0xff])),
      post(' '.repeat(3 << 20)),
    ]
    expect((await Promise.all(requests.map(gateway.fetch))).map(({ status }) => status)).toEqual([
      405, 400, 413,
    ])
  })

  test('runs in workerd', async () => {
    const worker = await startWorker(join(import.meta.dirname, 'fixtures/worker.ts'))
    onTestFinished(() => worker.dispose())
    expect(await call(await connect(CLIENTS['version 1'], await worker.ready), 'any')).toBe('from workerd')
  })

  test.each(['v1-sessions', 'v2'])(
    'in workerd, one gateway serves many requests from a %s URL server',
    async (kind) => {
      const rig = await createRig(onTestFinished)
      onTestFinished(rig.remove)
      const bindings = { SERVER_URL: (await rig.urlServer(sdkServer('--kind', kind))).url }
      const worker = await startWorker(join(import.meta.dirname, 'fixtures/worker.ts'), { bindings })
      onTestFinished(() => worker.dispose())
      for (const create of Object.values(CLIENTS)) {
        const client = await connect(create, await worker.ready)
        expect((await client.listTools()).tools).not.toEqual([])
        expect(await Promise.all([1, 2, 3].map(() => call(client, 'whoami')))).toEqual(['sdk', 'sdk', 'sdk'])
      }
    },
  )
})

test('without onError, a server that cannot start is reported on the console', async () => {
  const logged = vi.spyOn(console, 'error').mockImplementation(() => {})
  onTestFinished(() => logged.mockRestore())
  const cause = new Error('no such program')
  const { alice } = setUp({
    onError: undefined,
    server() {
      throw cause
    },
  })
  expect((await alice.ask(toolCall(1, 'hello'))).error.code).toBe(-32000)
  expect(logged.mock.calls).toEqual([[cause]])
})
