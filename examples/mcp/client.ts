// Run with: node --import tsx examples/mcp/client.ts
import { fileURLToPath } from 'node:url'
import { Client } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { createMemoryReplayStore, createReceiver, createSender, generateSecret } from 'sealwire'
import { signedTransport } from 'sealwire/mcp'

const key = { alg: 'HS256', keyId: 'k1', secret: generateSecret() } as const
const stdio = new StdioClientTransport({
  command: process.execPath,
  args: ['--import', 'tsx', fileURLToPath(new URL('server.ts', import.meta.url))],
  env: { AIP_SECRET: key.secret },
})

const client = new Client({ name: 'planner', version: '1.0.0' })
await client.connect(
  signedTransport(stdio, {
    peer: 'tools',
    sender: createSender({ id: 'planner', key }),
    receiver: createReceiver({
      id: 'planner',
      keys: [{ sender: 'tools', ...key }],
      replayCache: createMemoryReplayStore(),
    }),
  }),
)
const { content } = await client.callTool({ name: 'whoami' })
console.log(content)
await client.close()
