// The requests that wait for the gateway's answer. Each that is not cancelled gets exactly one.
import { CONNECTION_CLOSED, type RpcError, isCall, respond } from '../../../mcp/json-rpc.js'
import type { JSONRPCRequest, RequestId } from '../../../mcp/sdk-types.js'
import { messageIdIn } from '../../../mcp/sessions.js'
import type { Channel, Post, Written } from './channel.js'

export type WrittenRequest = Written & { message: JSONRPCRequest }

/** One stream of the session, as the calls that were sent while it was the latest see it. */
export interface Line {
  /** Why it has ended. */
  end?: RpcError | string
  /** Set once another stream has taken its place. */
  close?: (() => void) | undefined
}

interface OpenCall {
  id: RequestId
  /** Whether its answer is to come on the session's stream. */
  isParked: boolean
  line: Line
  /** Takes nothing for a call that is cancelled. */
  settle(answer: Written | undefined): void
}

export function errorFor(id: RequestId | undefined, error: RpcError | string): Written {
  const message = respond(id, {
    error: typeof error === 'string' ? { code: CONNECTION_CLOSED, message: error } : error,
  })
  return { message, text: JSON.stringify(message) }
}

export class Calls {
  #line: Line = {}
  readonly #channel: Channel
  readonly #sessionId: string
  /** Gets the notifications and requests that come on any stream. */
  readonly #onCall: (written: Written) => unknown
  readonly #onRefused: (error: Error) => void
  /** By `messageId`. */
  readonly #open = new Map<string, OpenCall>()

  constructor(
    channel: Channel,
    sessionId: string,
    onCall: (written: Written) => unknown,
    onRefused: (error: Error) => void,
  ) {
    this.#channel = channel
    this.#sessionId = sessionId
    this.#onCall = onCall
    this.#onRefused = onRefused
  }

  /** Gives the answer, or nothing if `signal` aborts. `messageId` is what a cancellation must name. */
  ask(
    request: WrittenRequest,
    signal: AbortSignal,
    messageId = messageIdIn(this.#sessionId),
  ): Promise<Written | undefined> {
    const { id } = request.message
    const line = this.#line
    return new Promise((resolve) => {
      const abandon = (): void => call.settle(undefined)
      const call: OpenCall = {
        id,
        isParked: false,
        line,
        settle: (answer) => {
          this.#open.delete(messageId)
          this.#closeIfIdle(line)
          signal.removeEventListener('abort', abandon)
          resolve(answer)
        },
      }
      this.#open.set(messageId, call)
      signal.addEventListener('abort', abandon)
      void this.#post({ ...request, messageId, signal }).then((problem) => {
        call.isParked = problem === undefined
        const failure = problem ?? line.end
        if (failure) call.settle(errorFor(id, failure))
      })
    })
  }

  /** For a notification or a response. Gives the problem, if there was one. */
  tell(written: Written, signal: AbortSignal, correlationId?: string): Promise<string | undefined> {
    return this.#post({ ...written, messageId: messageIdIn(this.#sessionId), correlationId, signal })
  }

  /** A load balancer may have moved the session. So the old stream is closed only after its calls are answered. */
  startLine(closeOld: Line['close']): Line {
    this.#line.close = closeOld
    this.#closeIfIdle(this.#line)
    return (this.#line = {})
  }

  /** A stream has ended, so the answers that were to come on it are lost. */
  endLine(line: Line, reason: RpcError | string): void {
    line.end = reason
    if (line === this.#line) this.#line = {}
    for (const call of this.#open.values())
      if (call.line === line && call.isParked) call.settle(errorFor(call.id, reason))
  }

  #closeIfIdle(line: Line): void {
    if (line.close && ![...this.#open.values()].some((call) => call.line === line && call.isParked))
      line.close()
  }

  #post(post: Omit<Post, 'onMessage' | 'onUnverified'>): Promise<string | undefined> {
    const onMessage = (written: Written, answeredId: string | undefined): unknown => {
      if (isCall(written.message)) return this.#onCall(written)
      const call = this.#open.get(answeredId!)
      return call && call.id === written.message.id && call.settle(written)
    }
    const onUnverified = (id: RequestId | undefined, error: RpcError): void => {
      const own = this.#open.get(post.messageId)
      this.#onRefused(new Error(error.message))
      // On a session's stream, it may stand for the answer to any call.
      const call = own?.id === id ? own : [...this.#open.values()].find((open) => open.id === id)
      call?.settle(errorFor(id, error))
    }
    return this.#channel.post({ ...post, onMessage, onUnverified }).catch((error: Error) => error.message)
  }
}
