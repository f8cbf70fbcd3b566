import {
  type JSONRPCMessage,
  type JSONRPCRequest,
  type RequestId,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client'
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio'
import { LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import { CONNECTION_CLOSED, cancelledId, failure, isCall, isRequest, respond } from '../../mcp/json-rpc.js'
import { signedTransport } from '../../mcp/signed-transport.js'
import { createReceiver } from '../../messaging/receiver.js'
import { createSender } from '../../messaging/sender.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import { createMemoryReplayStore } from '../../replay/memory-store.js'
import type { ConnectOptions } from '../types.js'

/** Never quotes the body of an HTTP error: it is unsigned, and a model may read what we say. */
function reasonFor(error: unknown): string {
  const { data, cause } = error as { data?: { status?: number }; cause?: { code?: string } }
  if (data?.status === 413) return "The request exceeds the gateway's maxBytes"
  if (data?.status) return `The gateway answered with HTTP status ${data.status}`
  return `The request did not get through to the gateway${cause?.code ? ` (${cause.code})` : ''}`
}

/** Passes messages both ways until the client leaves. Every request that is not cancelled gets an answer. */
async function bridge(
  client: Transport,
  gateway: Transport,
  onError: (error: unknown) => void,
): Promise<void> {
  const open = new Map<RequestId | undefined, AbortController>()
  const toClient = (message: JSONRPCMessage): void => void client.send(message).catch(onError)

  function forward(request: JSONRPCRequest): void {
    const stream = new AbortController()
    open.set(request.id, stream)
    function fail(reason: string): void {
      if (open.get(request.id) !== stream) return
      open.delete(request.id)
      stream.abort()
      toClient(respond(request.id, failure(CONNECTION_CLOSED, reason)))
    }
    const onRequestStreamEnd = (): void => fail('The connection to the gateway ended before the answer')
    gateway
      .send(request, { requestSignal: stream.signal, onRequestStreamEnd })
      .catch((error: unknown) => fail(reasonFor(error)))
  }

  client.onmessage = (message) => {
    if (isRequest(message)) return forward(message)
    const cancelled = isCall(message) ? cancelledId(message) : undefined
    const stream = open.get(cancelled)
    open.delete(cancelled)
    // Behind a load balancer the cancellation may reach another gateway, so the call's own stream is dropped too.
    gateway
      .send(message)
      .catch(onError)
      .finally(() => stream?.abort())
  }
  gateway.onmessage = (message) => {
    if (!isCall(message)) open.delete(message.id)
    toClient(message)
  }
  client.onerror = gateway.onerror = onError
  const left = new Promise<void>((resolve) => (client.onclose = resolve))
  await gateway.start()
  await client.start()
  await left
  await gateway.close()
}

export async function connect(
  url: URL,
  { id, key, peerKey, onError }: Required<ConnectOptions>,
): Promise<void> {
  const gateway = signedTransport(new StreamableHTTPClientTransport(url), {
    peer: peerKey.sender,
    sender: createSender({ id, key, crypto: nodeCrypto }),
    receiver: createReceiver({
      id,
      keys: [peerKey],
      // Memory is enough: a response is accepted only for a request that this process made.
      replayCache: createMemoryReplayStore(),
      maxBytes: LARGEST_MESSAGE_BYTES,
      crypto: nodeCrypto,
    }),
  })
  await bridge(new StdioServerTransport(), gateway, onError)
}
