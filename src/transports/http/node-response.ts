// A signature goes in a header, so a Node response is held back until it is whole or is known to be a stream.
import { SealwireError } from '../../errors.js'
import { internalError } from '../../internal/http/answer.js'
import type { NodeRequest, NodeResponse } from '../../internal/http/node-types.js'
import type { ErrorHook } from '../../internal/options.js'
import { DelayedClosing, isDisconnected } from './node-socket.js'
import {
  type Callback,
  type Method,
  type Writers,
  answerInstead,
  callbackAmong,
  changeHeaders,
  endWith,
  headersOf,
  lockHeaders,
  methodsOf,
  noteHead,
  refuseHeader,
  writersOf,
} from './node-writers.js'
import type { NextBytes } from './outgoing-stream.js'
import { ResponseSigner, type SignedResponse, type SigningTerms } from './response-signer.js'
import type { VerifiedRequest } from './verified-request.js'

/** The largest send buffer that Linux gives a socket by default. */
const MAX_SENT_AT_ONCE_BYTES = 4 * 2 ** 20
const SHADOW_TRUE = { value: true, configurable: true }
/** The handler's `drain`. The socket's own would let it write faster than we sign. */
const ROOM = Symbol('room')
const CLOSED = /* @__PURE__ */ new SealwireError('closed', 'The response is closed')

/**
 * The answers of one turn of the event loop leave together, which takes a seventh off a busy server's time. This is
 * `setImmediate` in a form that a test's fake timers do not stop.
 */
const endOfTurn = (): Promise<void> => process.getBuiltinModule('node:timers/promises').scheduler.yield()

function toBytes(chunk: unknown, encoding: unknown): Uint8Array | undefined {
  if (!chunk || typeof chunk === 'function') return undefined
  if (chunk instanceof Uint8Array) return chunk
  return Buffer.from(chunk as string, typeof encoding === 'string' ? (encoding as BufferEncoding) : 'utf8')
}

/** Node may send a last chunk at once, so some handlers reuse it for their next response. */
const ownedIfShort = (chunk: unknown): unknown =>
  chunk instanceof Uint8Array && chunk.length <= MAX_SENT_AT_ONCE_BYTES ? Buffer.from(chunk) : chunk

class HeldResponse {
  /** Whether calls go through to Node. */
  isReleased = false
  readonly writers: Writers
  readonly #request: NodeRequest
  readonly #response: NodeResponse
  readonly #on: NodeResponse['on']
  readonly #verified: VerifiedRequest
  readonly #terms: SigningTerms
  readonly #onError: ErrorHook
  #status = 0
  #signer: ResponseSigner | undefined
  #isSending = false
  #onEnded: Callback | undefined
  #unlockHeaders: (() => void) | undefined
  #closing: DelayedClosing | undefined
  /** Wakes a stream that waits for the socket. */
  #resume: (() => void) | undefined
  /** Asked for in `end`, so that it comes before whatever the handler schedules next. */
  #endOfTurn: Promise<void> | undefined
  /** The callbacks of writes that did not fit. */
  #waiting: Callback[] = []

  constructor(
    request: NodeRequest,
    response: NodeResponse,
    verified: VerifiedRequest,
    terms: SigningTerms,
    onError: ErrorHook,
  ) {
    this.writers = writersOf(response)
    this.#request = request
    this.#response = response
    this.#on = response.on
    this.#verified = verified
    this.#terms = terms
    this.#onError = onError
  }

  writeHead(status: unknown, reason: unknown, headers: unknown): void {
    if (!this.#signer) {
      noteHead(this.#response, status, reason, headers)
      this.#begin()
      // Some middleware repeats the bare status with each write, until it sees that Node has the head.
    } else if (status !== this.#status || reason || headers) refuseHeader()
  }

  write(chunk: Uint8Array | undefined, callback: Callback | undefined): boolean {
    const { pipe, hasBody } = this.#signer ?? this.#writeImplicitHead()
    // First, since it finds out whether the client has left.
    this.#startSending()
    const isOpen = !pipe.isEnded && !pipe.failure
    const hasRoom = isOpen && (!chunk || !hasBody || pipe.write(chunk))
    if (callback && isOpen && !hasRoom) this.#waiting.push(callback)
    else if (callback) setImmediate(callback, isOpen ? undefined : CLOSED)
    return hasRoom
  }

  end(chunk: Uint8Array | undefined, callback: Callback | undefined): void {
    const { pipe, hasBody } = this.#signer ?? this.#writeImplicitHead()
    if (pipe.isEnded || pipe.failure) return callback && queueMicrotask(callback)
    pipe.end(hasBody ? chunk : undefined)
    this.#onEnded = callback
    this.#endOfTurn = endOfTurn()
    this.#closing = new DelayedClosing(this.#request, this.#response)
    Object.defineProperty(this.#response, 'writableEnded', SHADOW_TRUE)
    this.#startSending()
  }

  /** As Node does it, through the outermost `writeHead`: that is where sessions and timers add their headers. */
  #writeImplicitHead(): ResponseSigner {
    this.#response.writeHead(this.#response.statusCode)
    return this.#signer ?? this.#begin()
  }

  /** Frameworks ask `headersSent` before they answer a second time, as with an error page. */
  #begin(): ResponseSigner {
    const response = this.#response
    const status = (this.#status = response.statusCode)
    Object.defineProperty(response, 'headersSent', SHADOW_TRUE)
    this.#unlockHeaders = lockHeaders(response)
    return (this.#signer = new ResponseSigner(this.#terms, this.#verified, {
      status,
      headers: headersOf(response),
    }))
  }

  #startSending(): void {
    if (this.#isSending) return
    this.#isSending = true
    void this.#send(this.#signer!)
  }

  async #send(signer: ResponseSigner): Promise<void> {
    const response = this.#response
    const { pipe } = signer
    let hasHead = false
    try {
      if (!pipe.isEnded || pipe.isFull) this.#follow(signer)
      let signed: SignedResponse
      try {
        signed = await signer.sign()
        await this.#endOfTurn
      } finally {
        this.#unlockHeaders!()
      }
      const { changes, body } = signed
      changeHeaders(response, changes)
      const isStream = typeof body === 'function'
      if (
        !isStream &&
        signer.hasBody &&
        !response.hasHeader('transfer-encoding') &&
        !response.hasHeader('trailer')
      )
        response.setHeader('content-length', body.length)
      // On a closed HTTP/2 stream, `writeHead` leaves a later status in place.
      this.writers.writeHead.call(response, (response.statusCode = this.#status))
      hasHead = true
      if (isStream || !pipe.isEnded) this.#flushHeaders()
      if (isStream) await this.#sendStream(signer, body)
      // Only a response without a body is signed before its end.
      else if (!pipe.isEnded) await pipe.waitUntil('full')
      this.isReleased = true
      endWith(response, this.writers.end, isStream || body.length === 0 ? undefined : body, this.#onEnded)
      this.#closing?.allowOnceSent()
    } catch (error) {
      pipe.cancel(error)
      if (hasHead || error === CLOSED) response.destroy()
      else answerInstead(response, this.writers, internalError())
      this.#closing?.allow()
      if (this.#onEnded && !this.isReleased) setImmediate(this.#onEnded)
      if (error !== CLOSED) this.#onError(error)
    }
  }

  /** Passes backpressure and the loss of the client on to a handler that is still writing. */
  #follow({ pipe }: ResponseSigner): void {
    const response = this.#response
    const release = (error?: unknown): void => {
      for (const callback of this.#waiting.splice(0)) setImmediate(callback, error)
    }
    pipe.onCancel = release
    pipe.onRoom = () => {
      release()
      if (!pipe.isEnded) queueMicrotask(() => methodsOf(response).emit!.call(response, ROOM))
    }
    const onClosed = (): void => {
      pipe.cancel(CLOSED)
      this.#resume?.()
    }
    if (response.destroyed || isDisconnected(this.#request)) onClosed()
    else response.on('close', onClosed)
  }

  async #sendStream({ pipe }: ResponseSigner, next: NextBytes): Promise<void> {
    const response = this.#response
    this.#on.call(response, 'drain', () => this.#resume?.())
    for (let parts = await next(); parts; parts = await next()) {
      if (pipe.failure) throw pipe.failure.reason
      let hasRoom = true
      for (const part of parts)
        hasRoom = this.writers.write.call(response, part, undefined, () => pipe.giveBack(part)) as boolean
      // Compression middleware adds this, and would otherwise hold the record back.
      methodsOf(response).flush?.call(response)
      if (!hasRoom) await new Promise<void>((resolve) => (this.#resume = resolve))
    }
  }

  #flushHeaders(): void {
    const { flushHeaders } = Object.getPrototypeOf(this.#response) as Record<string, () => void>
    flushHeaders?.call(this.#response)
  }
}

/** Sends the handler's `drain` listeners to `ROOM`. Most responses have none, so removal is wrapped only then. */
function redirectDrain(response: NodeResponse): void {
  const methods = methodsOf(response)
  const { on } = methods
  let removeListener: typeof on
  const redirected: Method = (event, listener) => {
    if (event === 'drain' && !removeListener) {
      removeListener = methods.removeListener
      methods.off = methods.removeListener = (name, added) => {
        // A listener may have been added by another method than `on`.
        if (name === 'drain') removeListener!.call(response, ROOM, added)
        return removeListener!.call(response, name, added)
      }
    }
    return on!.call(response, event === 'drain' ? ROOM : event, listener)
  }
  methods.on = redirected
}

export function signNodeResponse(
  request: NodeRequest,
  response: NodeResponse,
  verified: VerifiedRequest,
  terms: SigningTerms,
  onError: ErrorHook,
): void {
  const held = new HeldResponse(request, response, verified, terms, onError)
  const methods = methodsOf(response)
  const { writeHead, write, end } = held.writers

  // Not `methods.end = () => ...`: V8 puts such a function in its old generation, where it keeps the request alive.
  const holding: Record<string, Method> = {
    writeHead(status, reason, headers) {
      if (held.isReleased) return writeHead.call(response, status, reason, headers)
      held.writeHead(status, reason, headers)
      return response
    },
    flushHeaders: () => void held.write(undefined, undefined),
    write(chunk, encoding, last) {
      if (held.isReleased) return write.call(response, chunk, encoding, last)
      return held.write(toBytes(chunk, encoding), callbackAmong(encoding, last))
    },
    end(chunk, encoding, last) {
      if (held.isReleased) return end.call(response, chunk, encoding, last)
      held.end(toBytes(ownedIfShort(chunk), encoding), callbackAmong(chunk, encoding, last))
      return response
    },
  }
  Object.assign(methods, holding)
  redirectDrain(response)
}
