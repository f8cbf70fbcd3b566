// The way to an MCP server, for messages as text. The SDK's transports parse them, which rounds and respells numbers.
import { isWorkers } from '../../internal/runtime.js'
import type { JSONRPCMessage, RequestId, Transport } from '../sdk-types.js'

export interface ServerEvents {
  /** `requestId` is set if the message came on that request's own stream. */
  onText(text: string, requestId?: string): void
  /** A message was past the limit, and was dropped. */
  onOversized(id: RequestId | undefined, maxBytes: number): void
  onError(error: unknown): void
  /** The server has ended, or is of no more use. `reason` completes "The MCP server …". */
  onClose(reason?: string): void
  /** A request's own stream has ended, so no answer can follow. */
  onStreamEnd(requestId: string): void
  /** The server no longer knows this connection. Each open request still gets its own outcome. */
  onStale(): void
}

export interface Routing {
  /** Only for a request. */
  id?: string
  method?: string
  /** What an HTTP request needs besides its body. */
  headers?: () => Record<string, string>
}

/**
 * What `send` rejects with if the server cannot have acted on the message, so that it is safe to send again.
 * Its message completes "The MCP server …".
 */
export class Undelivered extends Error {}

export interface TextTransport {
  /** Whether requests travel with headers. */
  readonly isHttp?: boolean
  /** Set if it can serve only the call that opened it. */
  readonly isForOneCall?: boolean
  start(events: ServerEvents): Promise<void>
  send(text: string, routing: Routing): Promise<void>
  /** Nobody waits for this request's answer any more. */
  abandon?(id: string): void
  setProtocolVersion?(version: string): void
  close(): Promise<void>
}

/** The HTTP status in an error of either SDK line. */
function statusOf(error: unknown): unknown {
  const { code, data } = (error ?? {}) as { code?: unknown; data?: { status?: unknown } }
  return data?.status ?? code
}

export function fromSdkTransport(
  transport: Transport & { terminateSession?(): Promise<void> },
): TextTransport {
  const isHttp = typeof transport.terminateSession === 'function'
  let events!: ServerEvents
  const streams = new Map<string, AbortController>()
  return {
    isHttp,
    // The SDK's transport keeps an `AbortController`, which Workers tie to the request that made it.
    isForOneCall: isHttp && isWorkers(),
    start(given) {
      const { onText, onError, onClose } = (events = given)
      transport.onmessage = (message) => {
        if (!('method' in message)) streams.delete(message.id as string)
        onText(JSON.stringify(message))
      }
      // Over HTTP it also rejects the `send`, and the first try at a server of the older revisions always fails.
      transport.onerror = (error) => (isHttp && typeof statusOf(error) === 'number') || onError(error)
      transport.onclose = () => onClose()
      return transport.start()
    },
    async send(text, { id, headers }) {
      const stream = id !== undefined && transport.hasPerRequestStream ? new AbortController() : undefined
      if (stream) streams.set(id!, stream)
      const onRequestStreamEnd = stream && ((): void => events.onStreamEnd(id!))
      const options = isHttp
        ? { headers: headers?.(), requestSignal: stream?.signal, onRequestStreamEnd }
        : undefined
      try {
        await transport.send(JSON.parse(text) as JSONRPCMessage, options)
      } catch (cause) {
        const status = statusOf(cause)
        const isUnknownSession = transport.sessionId !== undefined && (status === 404 || status === 400)
        throw isUnknownSession ? new Undelivered('has ended the session', { cause }) : cause
      }
    },
    abandon(id) {
      streams.get(id)?.abort()
      streams.delete(id)
    },
    setProtocolVersion: (version) => transport.setProtocolVersion?.(version),
    async close() {
      // Or the server would keep a session for each call.
      if (isWorkers()) await transport.terminateSession?.().catch(() => {})
      await transport.close()
    },
  }
}
