// The stdio server of the MCP suite. Its arguments are a backend and, to sign, a crypto provider's name.
import { McpServer } from '@modelcontextprotocol/server'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { type Backend, useBackend } from 'sealwire'
import { signedTransport } from 'sealwire/mcp'
import { type Provider, benchParty, withEcho } from './mcp-parts.js'

const [backend, provider] = process.argv.slice(2) as [Backend, Provider | undefined]
useBackend(backend)
const stdio = new StdioServerTransport()
await withEcho(new McpServer({ name: 'bench', version: '1' })).connect(
  provider ? signedTransport(stdio, benchParty('server', 'client', provider)) : stdio,
)
