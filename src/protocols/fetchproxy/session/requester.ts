// The server's side of a session: it numbers requests and matches the answers to them.
import { SealwireError } from '../../../errors.js'
import { MAX_TIMER_MS, requireDuration } from '../../../internal/deadline.js'
import { optionChecker } from '../../../internal/option-names.js'
import { ProtocolError, RequestError } from '../errors.js'
import type { InitOf, InnerRequest, InnerResponseError, InnerResponseOk, Op } from '../inner-frames.js'
import { serializeInnerFrame } from '../validate-inner.js'
import { MAX_REQUESTS_IN_FLIGHT, waitMsOf } from './limits.js'
import type { InnerFrameHandler, Link } from './link.js'

/** What a server session's `request` takes. */
export interface RequestOptions {
  /** Overrides the session's `requestTimeoutMs`. */
  timeoutMs?: number
  /** Stops waiting for the answer. The protocol cannot cancel a request, so the extension may still carry it out. */
  signal?: AbortSignal
}

const checkRequestOptions = /* @__PURE__ */ optionChecker<RequestOptions>({
  timeoutMs: ['requestTimeoutMs'],
  signal: ['abortSignal'],
})

interface Call {
  op: Op
  resolve(response: unknown): void
  reject(reason: unknown): void
  release(): void
  send(): void
}

export class Requester implements InnerFrameHandler {
  readonly #link: Link
  readonly #timeoutMs: number
  readonly #calls = new Map<number, Call>()
  #lastId = 0
  /** Requests that wait while a new key is agreed. The extension has already dropped the old key. */
  #postponed: number[] | undefined

  constructor(link: Link, timeoutMs: number) {
    this.#link = link
    this.#timeoutMs = timeoutMs
    void link.closed.then((reason) => this.#calls.forEach((_, id) => this.#take(id)?.reject(reason)))
  }

  request<O extends Op>(op: O, init: InitOf<O>, options?: RequestOptions): Promise<InnerResponseOk<O>> {
    return new Promise((resolve, reject) => {
      if (options !== undefined) checkRequestOptions(options)
      const { signal, timeoutMs = this.#timeoutMs } = options ?? {}
      this.#link.signal.throwIfAborted()
      signal?.throwIfAborted()
      if (this.#calls.size >= MAX_REQUESTS_IN_FLIGHT)
        throw new SealwireError('busy', `${MAX_REQUESTS_IN_FLIGHT} requests are already under way`)
      const id = ++this.#lastId
      const request = { type: 'request', id, op, init } as InnerRequest
      const json = serializeInnerFrame(request)

      const waitMs = Math.min(requireDuration('timeoutMs', timeoutMs) + waitMsOf(request), MAX_TIMER_MS)
      const timer = setTimeout(
        () => this.#take(id)?.reject(new SealwireError('timeout', `No answer to ${op} in ${waitMs} ms`)),
        waitMs,
      )
      const abort = (): void => this.#take(id)?.reject(signal?.reason)
      signal?.addEventListener('abort', abort)
      const send = (): void => this.#send(id, json)
      const release = (): void => {
        this.#link.outbox.cancel(send)
        clearTimeout(timer)
        signal?.removeEventListener('abort', abort)
      }
      this.#calls.set(id, { op, resolve, reject, release, send })
      this.#link.outbox.whenRoom(send)
    })
  }

  async postponeDuring(renewal: Promise<unknown>): Promise<void> {
    const postponed: number[] = (this.#postponed = [])
    await renewal
    this.#postponed = undefined
    for (const id of postponed) {
      const call = this.#calls.get(id)
      if (call) this.#link.outbox.whenRoom(call.send)
    }
  }

  onInner(inner: InnerRequest | InnerResponseOk | InnerResponseError): boolean {
    const call = inner.type === 'response' && this.#take(inner.id)
    if (!call) return false
    if (!inner.ok) call.reject(new RequestError(inner.error, inner.code))
    else if ((inner.op ?? 'fetch') === call.op) call.resolve(inner)
    else call.reject(new ProtocolError(`inner.op: must be ${call.op}, as in the request`))
    return true
  }

  onInvalid(id: number, error: Error): void {
    this.#take(id)?.reject(error)
  }

  #send(id: number, json: string): void {
    if (this.#postponed) return void this.#postponed.push(id)
    try {
      this.#link.sendSealed(json)
    } catch (error) {
      this.#take(id)?.reject(error)
    }
  }

  #take(id: number): Call | undefined {
    const call = this.#calls.get(id)
    this.#calls.delete(id)
    call?.release()
    return call
  }
}
