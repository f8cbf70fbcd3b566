import type { JSONRPCMessage, JSONRPCRequest, RequestId, Transport } from '@modelcontextprotocol/client'
import { CONNECTION_CLOSED, cancelledId, failure, isCall, isRequest, respond } from '../../mcp/json-rpc.js'

/** In our own words: the body of an HTTP error is unsigned, and a model may read this. */
function reasonFor(error: unknown): string {
  const { data, cause } = error as { data?: { status?: number }; cause?: { code?: string } }
  if (data?.status === 413) return "The request exceeds the gateway's maxBytes"
  if (data?.status) return `The gateway answered with HTTP status ${data.status}`
  return `The request did not get through to the gateway${cause?.code ? ` (${cause.code})` : ''}`
}

/** Passes messages both ways until the client leaves. Every request that is not cancelled gets an answer. */
export async function bridge(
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
    // Dropping the stream as well reaches the right gateway when there are several behind one address.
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
