// The stdio server of the MCP suite. Its arguments are a backend and, to sign, a `Protection`.
import { McpServer } from '@modelcontextprotocol/server'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { type Backend, useBackend } from 'sealwire'
import { type Protection, protect, withEcho } from './mcp-parts.js'

const [backend, how] = process.argv.slice(2) as [Backend, Protection | undefined]
useBackend(backend)
const stdio = new StdioServerTransport()
await withEcho(new McpServer({ name: 'bench', version: '1' })).connect(
  await protect(stdio, 'server', 'client', how),
)
