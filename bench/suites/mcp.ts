import { fileURLToPath } from 'node:url'
import { Client, StreamableHTTPClientTransport, type Transport } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { InMemoryTransport, McpServer, createMcpHandler } from '@modelcontextprotocol/server'
import { backend } from 'sealwire'
import { createAipMcpGatewayRuntime } from 'sealwire/mcp'
import type { Comparison, Job } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { type Protection, type Provider, benchParty, protect, withEcho } from '../mcp-parts.js'
import { sizeLabel } from '../messages.js'

const INFO = { name: 'bench', version: '1' }
const SERVER = fileURLToPath(new URL('../mcp-server.ts', import.meta.url))
const CALLS = 32

interface Load {
  bytes: number
  inFlight: number
}

async function echoing(inner: Transport, { bytes, inFlight }: Load, provider?: Protection): Promise<Job> {
  const client = new Client(INFO)
  await client.connect(await protect(inner, 'client', 'server', provider))
  const texts = eventsOfSize(CALLS, bytes)
  async function lane(first: number): Promise<void> {
    for (let index = first; index < CALLS; index += inFlight) {
      const [echo] = (await client.callTool({ name: 'echo', arguments: { text: texts[index] } })).content
      if (echo?.type !== 'text' || echo.text !== texts[index]) throw new Error('Wrong echo')
    }
  }
  return {
    operations: CALLS,
    run: () => Promise.all(Array.from({ length: inFlight }, (_, first) => lane(first))),
    close: () => client.close(),
  }
}

function overStdio(load: Load, provider?: Protection): Promise<Job> {
  const args = ['--import', 'tsx', SERVER, backend(), ...(provider ? [provider] : [])]
  return echoing(new StdioClientTransport({ command: process.execPath, args }), load, provider)
}

function overFetch(
  handler: { fetch(request: Request): Promise<Response> },
  load: Load,
  provider?: Protection,
): Promise<Job> {
  const fetch = (url: string | URL, init?: RequestInit): Promise<Response> =>
    // Each `Request` would add a listener to the one signal of the transport.
    handler.fetch(new Request(url, { ...init, signal: null }))
  return echoing(
    new StreamableHTTPClientTransport(new URL('http://127.0.0.1/mcp'), { fetch }),
    load,
    provider,
  )
}

function throughGateway(load: Load): Promise<Job> {
  const gateway = createAipMcpGatewayRuntime({
    ...benchParty('server', 'client', 'nodeCrypto'),
    allowedTools: ['echo'],
    server() {
      const [near, far] = InMemoryTransport.createLinkedPair()
      void withEcho(new McpServer(INFO)).connect(far)
      return near
    },
  })
  return overFetch(gateway, load, 'nodeCrypto')
}

const describe = ({ bytes, inFlight }: Load): string => `${sizeLabel(bytes)}, ${inFlight} in flight`

const stdioRow = (load: Load, provider: Provider, target?: number): Comparison => ({
  work: `MCP tool call over stdio, HS256, ${provider}, ${describe(load)}`,
  ours: () => overStdio(load, provider),
  peers: { unsigned: () => overStdio(load) },
  context: target ? { 'the carriers alone': () => overStdio(load, 'carriers') } : undefined,
  target,
})

const gatewayRow = (load: Load): Comparison => ({
  work: `MCP tool call through the gateway's fetch, in process, HS256, ${describe(load)}`,
  ours: () => throughGateway(load),
  peers: {
    'unsigned createMcpHandler': () =>
      overFetch(
        createMcpHandler(() => withEcho(new McpServer(INFO))),
        load,
      ),
  },
})

export default [
  stdioRow({ bytes: 256, inFlight: 1 }, 'nodeCrypto', 0.8),
  stdioRow({ bytes: 256, inFlight: 32 }, 'nodeCrypto', 0.8),
  stdioRow({ bytes: 16_384, inFlight: 1 }, 'nodeCrypto'),
  stdioRow({ bytes: 256, inFlight: 1 }, 'webCrypto'),
  gatewayRow({ bytes: 256, inFlight: 1 }),
  gatewayRow({ bytes: 16_384, inFlight: 1 }),
] satisfies Comparison[]
