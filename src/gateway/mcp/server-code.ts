// The program that `aip_wrap_mcp_server` returns.
import { invalidArgument } from '../../internal/options.js'

export interface ServerCodeOptions {
  serverAgentId: string
  clientAgentId: string
  transport: 'stdio' | 'http'
  signingMethod: 'hmac' | 'ed25519'
}

const KEYS = {
  hmac: {
    own: "alg: 'HS256', keyId: 'k1', secret: requireEnv('AIP_SECRET')",
    client: "alg: 'HS256', keyId: 'k1', secret: requireEnv('AIP_SECRET')",
  },
  ed25519: {
    own: "alg: 'ED25519', keyId: 'k1', privateKey: requireEnv('AIP_PRIVATE_KEY')",
    client: "alg: 'ED25519', keyId: 'k1', publicKey: requireEnv('AIP_CLIENT_PUBLIC_KEY')",
  },
}

const TRANSPORTS = {
  stdio: {
    packages: '',
    imports: `import { McpServer } from '@modelcontextprotocol/server'
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio'
import { signedTransport, withAuthInfo } from 'sealwire/mcp'`,
    caller: 'context.http?.authInfo?.clientId',
    serve: `const transport = signedTransport(new StdioServerTransport(), { sender, receiver, peer: CLIENT_ID })
serveStdio(() => withAuthInfo(createServer(), transport), { transport })`,
  },
  http: {
    packages: ' @hono/node-server',
    imports: `import { serve } from '@hono/node-server'
import { InMemoryTransport, McpServer } from '@modelcontextprotocol/server'
import { createAipMcpGatewayRuntime } from 'sealwire/mcp'`,
    caller: "context.mcpReq._meta?.['sealwire/sender']",
    serve: `const gateway = createAipMcpGatewayRuntime({
  sender,
  receiver,
  allowedTools: '*',
  server() {
    const [gatewaySide, serverSide] = InMemoryTransport.createLinkedPair()
    void createServer().connect(serverSide)
    return gatewaySide
  },
  onError: console.error,
})

serve(
  {
    hostname: '127.0.0.1',
    port: Number(process.env.PORT ?? 3000),
    fetch: (request) =>
      new URL(request.url).pathname === '/mcp' ? gateway.fetch(request) : new Response(null, { status: 404 }),
  },
  ({ port }) => console.log(\`Listening on http://127.0.0.1:\${port}/mcp\`),
)`,
  },
}

export function serverCode({
  serverAgentId,
  clientAgentId,
  transport,
  signingMethod,
}: ServerCodeOptions): string {
  if (serverAgentId === clientAgentId) throw invalidArgument('serverAgentId and clientAgentId must differ')
  const { packages, imports, caller, serve } = TRANSPORTS[transport]
  const keys = KEYS[signingMethod]
  return `// Needs the packages: sealwire @modelcontextprotocol/server${packages}
// Save as server.mts, and run with: npx tsx server.mts
import { fileURLToPath } from 'node:url'
${imports}
import { createReceiver, createSender } from 'sealwire'
import { createSqliteReplayStore, nodeCrypto } from 'sealwire/node'

const SERVER_ID = ${JSON.stringify(serverAgentId)}
const CLIENT_ID = ${JSON.stringify(clientAgentId)}

function requireEnv(name: string): string {
  const value = process.env[name]
  if (value) return value
  console.error(\`Set \${name}: this server does not start without its key\`)
  process.exit(1)
}

const sender = createSender({
  id: SERVER_ID,
  key: { ${keys.own} },
  crypto: nodeCrypto,
})
const receiver = createReceiver({
  id: SERVER_ID,
  keys: [{ sender: CLIENT_ID, ${keys.client} }],
  replayCache: createSqliteReplayStore(fileURLToPath(new URL('replay.sqlite', import.meta.url))),
  crypto: nodeCrypto,
})

function createServer(): McpServer {
  const server = new McpServer({ name: SERVER_ID, version: '1.0.0' })
  // Register your own tools here.
  server.registerTool('whoami', { description: 'Names the verified caller' }, (context) => ({
    content: [{ type: 'text', text: String(${caller}) }],
  }))
  return server
}

${serve}
`
}
