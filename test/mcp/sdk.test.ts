import { once } from 'node:events'
import { PassThrough } from 'node:stream'
import { serve } from '@hono/node-server'
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { StreamableHTTPClientTransport as HttpTransportV1 } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { McpServer as McpServerV1 } from '@modelcontextprotocol/sdk/server/mcp.js'
import { StdioServerTransport as StdioTransportV1 } from '@modelcontextprotocol/sdk/server/stdio.js'
import { McpServer, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server'
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio'
import { signedTransport, withAuthInfo } from 'sealwire/mcp'
import { expect, onTestFinished, test } from 'vitest'
import { party } from '../support/parties.js'
import { CLIENTS, INFO, call, text, until } from './support.js'

const asClient = (inner: any, options = {}) =>
  signedTransport(inner, { ...party('client', 'server', options), peer: 'server' })
const asServer = (inner: any) => signedTransport(inner, { ...party('server', 'client'), peer: 'client' })

function withTools(server: any, seen: string[] = []) {
  server.registerTool('whoami', {}, (context: any) => text((context.http ?? context).authInfo.clientId))
  server.registerTool('wait', {}, async (context: any) => {
    const { signal, _meta, notify = context.sendNotification } = context.mcpReq ?? context
    signal.addEventListener('abort', () => seen.push('cancelled'))
    await notify({
      method: 'notifications/progress',
      params: { progressToken: _meta.progressToken, progress: 1 },
    })
    return new Promise(() => {})
  })
  return server
}

function pipes(Transport: any = StdioServerTransport) {
  const [up, down] = [new PassThrough(), new PassThrough()]
  return { clientSide: new Transport(down, up), serverSide: new Transport(up, down) }
}

async function exercise(client: any, seen: string[]) {
  expect((await client.listTools()).tools.map(({ name }: any) => name)).toEqual(['whoami', 'wait'])
  expect(await call(client, 'whoami')).toBe('client')
  const stop = new AbortController()
  const options = { signal: stop.signal, onprogress: () => stop.abort('enough') }
  await expect(call(client, 'wait', {}, options)).rejects.toThrow('enough')
  await until(() => expect(seen).toEqual(['cancelled']))
  await client.close()
}

test.each([
  ['version 1', McpServerV1, StdioTransportV1],
  ['version 1', McpServer, StdioServerTransport],
  ['version 2', McpServerV1, StdioTransportV1],
  ['version 2', McpServer, StdioServerTransport],
] as const)('a %s client lists, calls and cancels over stdio (%#)', async (line, Server, Transport) => {
  const seen: string[] = []
  const { clientSide, serverSide } = pipes(Transport)
  await withTools(new Server(INFO), seen).connect(asServer(serverSide))
  const client = CLIENTS[line]()
  await client.connect(asClient(clientSide))
  await exercise(client, seen)
})

test.each(Object.entries(CLIENTS))(
  'serveStdio with withAuthInfo serves a client of %s',
  async (_, create) => {
    const seen: string[] = []
    const { clientSide, serverSide } = pipes()
    const transport = asServer(serverSide)
    serveStdio(() => withAuthInfo(withTools(new McpServer(INFO), seen), transport), { transport })
    const client = create()
    await client.connect(asClient(clientSide))
    await exercise(client, seen)
  },
)

test.each([
  ['version 1', HttpTransportV1],
  ['version 2', StreamableHTTPClientTransport],
] as const)('a %s client keeps a session over Streamable HTTP', async (line, Transport) => {
  const seen: string[] = []
  const http = new WebStandardStreamableHTTPServerTransport({ sessionIdGenerator: () => 'session-1' })
  await withTools(new McpServer(INFO), seen).connect(asServer(http))
  const fetch = (request: Request) => http.handleRequest(request)
  const listener: any = serve({ fetch, hostname: '127.0.0.1', port: 0, overrideGlobalObjects: false })
  onTestFinished(() => listener.close().closeAllConnections())
  await once(listener, 'listening')
  const client = CLIENTS[line]()
  const transport = asClient(new Transport(new URL(`http://127.0.0.1:${listener.address().port}`)))
  await client.connect(transport)
  expect(transport.sessionId).toBe('session-1')
  await exercise(client, seen)
})

test("a server's own request is signed and answered", async () => {
  const { clientSide, serverSide } = pipes()
  const server = new McpServer(INFO)
  await server.connect(asServer(serverSide))
  const client = new Client(INFO, { capabilities: { roots: {} } })
  client.setRequestHandler('roots/list', (_, context) => ({
    roots: [{ uri: `file:///${context.http?.authInfo?.clientId}` }],
  }))
  await client.connect(asClient(clientSide))
  expect((await server.server.listRoots()).roots).toEqual([{ uri: 'file:///server' }])
})

test.each<[string, (end: any) => any, (end: any) => any, string]>([
  ['an unsigned client', (end) => end, asServer, 'Missing signature'],
  ['an unsigned server', asClient, (end) => end, 'The response failed verification'],
  [
    'a wrong key',
    (end) => asClient(end, { key: { alg: 'HS256', keyId: 'k1', secret: 'another secret, long enough' } }),
    asServer,
    'it holds another key',
  ],
])('connecting fails at once with %s', async (_, wrapClient, wrapServer, message) => {
  const { clientSide, serverSide } = pipes()
  await new McpServer(INFO).connect(wrapServer(serverSide))
  await expect(new Client(INFO).connect(wrapClient(clientSide))).rejects.toThrow(message)
})
