import type { McpServer } from '@modelcontextprotocol/server'
import { createMemoryReplayStore, createReceiver, createSender, webCrypto } from 'sealwire'
import type { SignedTransportOptions } from 'sealwire/mcp'
import { nodeCrypto } from 'sealwire/node'
import { z } from 'zod'

const PROVIDERS = { nodeCrypto, webCrypto }
export type Provider = keyof typeof PROVIDERS

const key = { alg: 'HS256', keyId: 'k1', secret: 'a secret that only the benchmarks know' } as const

export function benchParty(id: string, peer: string, provider: Provider): SignedTransportOptions {
  const crypto = PROVIDERS[provider]
  const keys = [{ sender: peer, ...key }]
  return {
    peer,
    sender: createSender({ id, key, crypto }),
    receiver: createReceiver({ id, keys, replayCache: createMemoryReplayStore(), crypto }),
  }
}

export function withEcho(server: McpServer): McpServer {
  server.registerTool('echo', { inputSchema: z.object({ text: z.string() }) }, ({ text }) => ({
    content: [{ type: 'text', text }],
  }))
  return server
}
