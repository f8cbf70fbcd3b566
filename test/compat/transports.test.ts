import * as grpc from '@grpc/grpc-js'
import { Client } from '@modelcontextprotocol/client'
import { McpServer } from '@modelcontextprotocol/server'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { describe, expect, onTestFinished, test } from 'vitest'
import { Notes, dial, run, serve } from '../transports/grpc/rig.js'
import { ALGORITHMS, describeBothWays } from './releases.js'
import { BYTES, TASK, TEXT, listen, openFetchproxy, overWebSocket, serveHttp, verdict } from './support.js'

/** Both ends of a TCP connection. */
async function socketPair() {
  const listener = createServer({ allowHalfOpen: true })
  const near = connect({ port: await listen(listener), host: '127.0.0.1', allowHalfOpen: true })
  const [far] = await once(listener, 'connection')
  onTestFinished(() => void [near, far].map((socket) => socket.destroy()))
  return [near, far]
}

describeBothWays('transports', (from, to) => {
  describe.each(ALGORITHMS)('%s', (alg) => {
    /** Each side's party, and its release's copy of the entry. */
    const sides = async (entry: string) => ({
      client: await from.party('client', 'server', alg),
      server: await to.party('server', 'client', alg),
      near: await from.load(entry),
      far: await to.load(entry),
    })

    test('HTTP requests and responses', async () => {
      const { client, server, near, far } = await sides('sealwire/http')
      const url = await serveHttp(
        far.nodeHandler(server, (request: any, response: any) => {
          const { sender, body } = far.verifiedRequest(request)
          if (request.url === '/old') response.writeHead(307, { location: '/new?q=%C3%A9' }).end()
          else response.writeHead(201, { 'x-seen': `${sender} ${request.method} ${request.url}` }).end(body)
        }),
      )
      const signedFetch = near.createSignedFetch({ ...client, recipient: 'server' })
      const headers = { 'content-type': 'application/octet-stream' }
      const posted = await signedFetch(`${url}/old`, { method: 'POST', headers, body: BYTES })
      expect([posted.status, posted.headers.get('x-seen')]).toEqual([201, 'client POST /new?q=%C3%A9'])
      expect(new Uint8Array(await posted.arrayBuffer())).toEqual(BYTES)

      const request = await near.signRequest(client.sender, new Request(url), { recipient: 'server' })
      expect(verdict(await near.verifyResponse(client.receiver, await fetch(request), request))).toBe(
        'accepted',
      )
      expect((await fetch(request)).status).toBe(401)
    })

    test('a large or slow HTTP response, and a refused event stream', async () => {
      const { client, server, near, far } = await sides('sealwire/http')
      const url = await serveHttp(
        far.nodeHandler({ ...server, onError() {} }, (request: any, response: any) => {
          if (request.url === '/events') response.setHeader('content-type', 'text/event-stream')
          response.write(TEXT.repeat(request.url === '/large' ? 20_000 : 1))
          setTimeout(() => response.end('end'), 20)
        }),
      )
      const signedFetch = near.createSignedFetch({ ...client, recipient: 'server' })
      expect(await (await signedFetch(`${url}/large`)).text()).toBe(`${TEXT.repeat(20_000)}end`)
      expect(await (await signedFetch(`${url}/slow`)).text()).toBe(`${TEXT}end`)
      await expect(signedFetch(`${url}/events`)).rejects.toMatchObject({ status: 500 })
    })

    test.each([false, true])('WebSocket, with batch: %s', async (batch) => {
      const { client, server, near, far } = await sides('sealwire/websocket')
      // Many times the window, so that it all arrives only if each side understands the other's credit.
      const messages = Array.from({ length: 20 }, () => [TEXT, BYTES, '']).flat()
      const [options, echoes] = [{ batch, windowBytes: 1024 }, [] as unknown[]]
      const collect = (data: unknown) => void echoes.push(data)
      const echo = (data: unknown, _: unknown, channel: any) => channel.send(data)
      const [opener, acceptor] = await overWebSocket(
        (socket) => near.openChannel(socket, { ...client, ...options, peer: 'server', onMessage: collect }),
        (socket) => far.acceptChannel(socket, { ...server, ...options, onMessage: echo }),
      )
      await Promise.all(messages.map((data) => opener.send(data)))
      opener.close()
      expect([await opener.closed, await acceptor.closed]).toEqual([{ ok: true }, { ok: true }])
      expect(echoes).toEqual(messages)
    })

    test.each([
      ['Unary', [TEXT], [`client: ${TEXT}`]],
      ['Download', [TEXT], [TEXT, TEXT]],
      ['Upload', [TEXT, 'b'], [`${TEXT}b`]],
      ['Chat', [TEXT, 'b'], [TEXT, 'b']],
    ])('gRPC %s', async (method, texts, replies) => {
      const { client, server, near, far } = await sides('sealwire/grpc')
      const service = new grpc.Server({ interceptors: [far.createServerInterceptor(grpc, server)] })
      far.addSignedService(service, Notes.service, {
        Unary: (call: any, reply: any) =>
          reply(null, { text: `${far.verifiedEnvelope(call).header.sender}: ${call.request.text}` }),
        Download(call: any) {
          call.write(call.request)
          call.write(call.request)
          call.end()
        },
        Upload(call: any, reply: any) {
          let text = ''
          call.on('data', (note: any) => (text += note.text)).on('end', () => reply(null, { text }))
        },
        Chat: (call: any) => call.pipe(call),
      })
      const signing = near.createClientInterceptor(grpc, { ...client, peer: 'server' })
      expect(await run(dial(await serve(service), [signing]), method, texts)).toMatchObject({
        code: 0,
        replies,
      })
    })

    test.each([undefined, 'reports'])('a queue, with the topic %s', async (topic) => {
      const { client, server, near, far } = await sides('sealwire/queue')
      const handled: string[] = []
      const onMessage = (content: string) => void handled.push(content)
      const consume = far.createQueueConsumer(server.receiver, { topic, onMessage, onDeadLetter() {} })
      const body = await near.signQueueMessage(client.sender, { ...TASK, topic })
      expect([await consume(body), await consume(body)]).toMatchObject([
        { ack: true, status: 'handled' },
        { ack: true, status: 'duplicate' },
      ])
      expect(handled).toEqual([TEXT])
    })

    test.each(['standard', '7h3'])('webhooks in the %s scheme', async (scheme) => {
      const { near, far } = await sides('sealwire/webhook')
      const { secret, privateKey, publicKey } =
        alg === 'HS256' ? { secret: near.generateWebhookSecret() } : await near.generateWebhookKeyPair()
      const replayCache = (await to.load('sealwire')).createMemoryReplayStore()
      const verifier = far.createWebhookVerifier({ name: 'orders', scheme, secret, publicKey, replayCache })
      const events: any[] = []
      const url = await serveHttp(verifier.nodeHandler((event: unknown) => void events.push(event)))
      const id = scheme === 'standard' ? { id: 'évt 100%' } : {}
      const headers = await near
        .createWebhookSigner({ scheme, secret, privateKey })
        .sign({ ...id, body: BYTES })
      const deliver = async () => (await fetch(url, { method: 'POST', headers, body: BYTES })).status
      expect([await deliver(), await deliver()]).toEqual([204, 204])
      expect(events.map((event) => ({ ...event, body: [...event.body] }))).toMatchObject([
        { ...id, body: [...BYTES] },
      ])
    })

    test("MCP's signed transport", async () => {
      const { client, server, near, far } = await sides('sealwire/mcp')
      // Both ends speak lines of JSON, so the SDK's transport over streams serves the client too.
      const [calling, serving] = (await socketPair()).map(
        (socket) => new StdioServerTransport(socket, socket),
      )
      const tools = new McpServer({ name: 'tools', version: '1' })
      tools.registerTool('whoami', {}, async ({ http, mcpReq }: any) => {
        const params = { progressToken: mcpReq._meta.progressToken, progress: 1 }
        await mcpReq.notify({ method: 'notifications/progress', params })
        await progressed
        return { content: [{ type: 'text', text: `${http.authInfo.clientId}: ${TEXT}` }] }
      })
      await tools.connect(far.signedTransport(serving, { ...server, peer: 'client' }))
      const caller = new Client({ name: 'caller', version: '1' })
      onTestFinished(() => caller.close())
      await caller.connect(near.signedTransport(calling, { ...client, peer: 'server' }))

      let onprogress!: (progress: unknown) => void
      const progressed = new Promise((resolve) => (onprogress = resolve))
      const { content } = await caller.callTool({ name: 'whoami' }, { onprogress })
      expect(content).toEqual([{ type: 'text', text: `client: ${TEXT}` }])
      await expect(caller.request({ method: 'prompts/list' })).rejects.toMatchObject({ code: -32601 })
    })

    test('an AATP connection', async () => {
      const { client, server, near, far } = await sides('sealwire/frame')
      const sockets = await socketPair()
      const ends = await Promise.all([near.openConnection(sockets[0]), far.openConnection(sockets[1])])
      async function talk(connection: any, { sender, receiver }: any, recipient: string) {
        await connection.send(await sender.sign({ ...TASK, recipient }))
        await connection.close()
        const contents = []
        for await (const wire of connection)
          contents.push((await receiver.receive(wire)).envelope?.body.content)
        return contents
      }
      const heard = await Promise.all([talk(ends[0], client, 'server'), talk(ends[1], server, 'client')])
      expect(heard).toEqual([[TEXT], [TEXT]])
    })
  })

  test("fetchproxy's channel", async () => {
    const { generateIdentity } = await from.load('sealwire/fetchproxy')
    const side = async () => ({ identity: await generateIdentity(), pins: new Map(), approve: () => true })
    const { pairings, echo } = await openFetchproxy(from, to, [await side(), await side()])
    expect(await echo(TEXT)).toBe(TEXT)
    const [one, other] = pairings.map(({ pairCode, server, extension }) =>
      [pairCode, server.fingerprint, extension.fingerprint].join(),
    )
    expect(one).toMatch(/^\d/)
    expect(one).toBe(other)
  })
})
