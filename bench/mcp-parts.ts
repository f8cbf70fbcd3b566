import type { JSONRPCMessage, McpServer, Transport } from '@modelcontextprotocol/server'
import { createMemoryReplayStore, createReceiver, createSender, webCrypto } from 'sealwire'
import { defineBinding } from 'sealwire/binding'
import { type SignedTransportOptions, signedTransport } from 'sealwire/mcp'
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

const SLOT = 'sealwire/envelope'
type Slot = Record<typeof SLOT, { body: { content: string } }>

/** The floor of the format: carriers of the real size, with nothing signed or checked. */
async function carrying(inner: Transport): Promise<Transport> {
  const sample = { recipient: 'server', intent: 'TASK', content: 'x' } as const
  const envelope = await defineBinding({ name: 'a.b' }).signEnvelope(
    createSender({ id: 'client', key }),
    sample,
  )
  const outer: Transport = {
    start: () => inner.start(),
    close: () => inner.close(),
    send(message) {
      const _meta = { [SLOT]: { ...envelope, body: { ...envelope.body, content: JSON.stringify(message) } } }
      return inner.send({ ...message, ['method' in message ? 'params' : 'result']: { _meta } })
    },
  }
  inner.onmessage = (carrier) => {
    const { params, result } = carrier as unknown as Record<string, { _meta: Slot } | undefined>
    outer.onmessage!(JSON.parse((params ?? result)!._meta[SLOT].body.content) as JSONRPCMessage)
  }
  return outer
}

export type Protection = Provider | 'carriers'

export async function protect(
  inner: Transport,
  id: string,
  peer: string,
  how?: Protection,
): Promise<Transport> {
  if (how === 'carriers') return carrying(inner)
  return how ? signedTransport(inner, benchParty(id, peer, how)) : inner
}

export function withEcho(server: McpServer): McpServer {
  server.registerTool('echo', { inputSchema: z.object({ text: z.string() }) }, ({ text }) => ({
    content: [{ type: 'text', text }],
  }))
  return server
}
