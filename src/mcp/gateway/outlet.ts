// Signs what goes back to a caller on one request's stream, in order.
import type { Sender } from '../../binding/index.js'
import type { ErrorHook } from '../../internal/options.js'
import { SerialQueue } from '../../internal/serial-queue.js'
import { seal } from '../carrier.js'
import { INTERNAL_ERROR } from '../json-rpc.js'
import type { JSONRPCMessage, RequestId } from '../sdk-types.js'
import { unsignedFailure } from '../unverified-answer.js'
import { type Answer, fail, responseText } from './answer.js'
import type { OpenCalls } from './open-calls.js'

/** The way back to the caller of one message. */
export interface ReturnPath {
  /** The caller's header of that name. */
  trustedKeys?: string | undefined
  /** Resolves when the caller has gone. */
  gone?: Promise<void>
  /** Resolves once the text is no longer held. `answer` is given with the response to the path's own request. */
  send(carrier: string, answer?: Answer): Promise<void>
}

export interface OutletParts {
  path: ReturnPath
  senderFor(recipient: string, trustedKeys: string | undefined): Sender
  recipient: string
  /** Of the request whose stream this is. */
  messageId: string
  calls: OpenCalls
  onError: ErrorHook
}

/** What a message is taken to cost in memory, besides its text. */
export const MESSAGE_BYTES = 1024
/** A caller that is this far behind loses progress and the like, so that there is room for its results. */
const MAX_BEHIND_BYTES = 4 * 1_048_576
/** An answer this small passes even when its caller has no room, since its request held more. */
const SMALL_BYTES = 4096

const DROPPED = /* @__PURE__ */ fail(
  INTERNAL_ERROR,
  'The call has run, but its answer was dropped, because too many bytes are waiting to be read',
)

export class Outlet {
  /** A session's stream goes by the caller's latest message. */
  trustedKeys: string | undefined
  readonly #parts: OutletParts
  readonly #signing: SerialQueue
  #unreadBytes = 0

  constructor(parts: OutletParts) {
    this.#parts = parts
    this.trustedKeys = parts.path.trustedKeys
    this.#signing = new SerialQueue(parts.onError)
  }

  /** Sends a notification or a request. Gives `false` if it was dropped. */
  tell(method: string, text: string, id?: RequestId): boolean {
    const { calls, recipient, messageId } = this.#parts
    if (this.#unreadBytes > MAX_BEHIND_BYTES || !calls.hasRoom(recipient)) return false
    this.#send({ jsonrpc: '2.0', method, ...(id !== undefined && { id }) }, text, messageId)
    return true
  }

  /** Answers the stream's own request, or the one with `messageId`. */
  answer(id: RequestId, given: Answer, messageId?: string): void {
    const { calls, recipient } = this.#parts
    const answer = given.text.length <= SMALL_BYTES || calls.hasRoom(recipient) ? given : DROPPED
    const shown = answer.error ? { error: { code: answer.error.code, message: '' } } : { result: {} }
    const text = responseText(JSON.stringify(id), answer)
    this.#send(
      { jsonrpc: '2.0', id, ...shown },
      text,
      messageId ?? this.#parts.messageId,
      messageId ? undefined : answer,
    )
  }

  /** Resolves when all so far has been handed to the path. */
  flush(): Promise<void> {
    return this.#signing.run(() => {})
  }

  #send(message: JSONRPCMessage, content: string, correlationId: string, last?: Answer): void {
    const { path, senderFor, recipient, onError } = this.#parts
    const bytes = content.length + MESSAGE_BYTES
    this.#hold(bytes)
    this.#signing.add(async () => {
      const carrier = await seal(senderFor(recipient, this.trustedKeys), message, {
        recipient,
        correlationId,
        content,
      }).then(
        (sealed) => JSON.stringify(sealed.carrier),
        (error: unknown) => {
          onError(error)
          return 'method' in message ? undefined : JSON.stringify(unsignedFailure(message.id))
        },
      )
      this.#releaseAfter(carrier === undefined ? Promise.resolve() : path.send(carrier, last), bytes)
    })
  }

  /** Apart from `#send`, whose scope would keep the text alive. */
  #releaseAfter(sent: Promise<void>, bytes: number): void {
    void sent.catch(this.#parts.onError).then(() => this.#hold(-bytes))
  }

  #hold(bytes: number): void {
    this.#unreadBytes += bytes
    this.#parts.calls.hold(this.#parts.recipient, bytes)
  }
}
