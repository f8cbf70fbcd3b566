// A stdio MCP server that takes only messages signed by `planner`. client.ts starts it.
import { McpServer } from '@modelcontextprotocol/server'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { signedTransport } from 'sealwire/mcp'

const key = { alg: 'HS256', keyId: 'k1', secret: process.env.AIP_SECRET! } as const

const server = new McpServer({ name: 'tools', version: '1.0.0' })
server.registerTool('whoami', { description: 'Names the verified caller' }, (context) => ({
  content: [{ type: 'text', text: `You are ${context.http?.authInfo?.clientId}` }],
}))

await server.connect(
  signedTransport(new StdioServerTransport(), {
    peer: 'planner',
    sender: createSender({ id: 'tools', key }),
    receiver: createReceiver({
      id: 'tools',
      keys: [{ sender: 'planner', ...key }],
      // Enough for a secret made for this one run. With a lasting key, use a store that survives restarts.
      replayCache: createMemoryReplayStore(),
    }),
  }),
)
