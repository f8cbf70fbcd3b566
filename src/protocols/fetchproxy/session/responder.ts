// The extension's side of a session: it checks each request, runs its handler and sends one answer.
import { SealwireError } from '../../../errors.js'
import { MAX_TIMER_MS, backgroundTimer } from '../../../internal/deadline.js'
import { Fifo } from '../../../internal/fifo.js'
import type { MaybePromise } from '../../../internal/maybe-promise.js'
import type { Scope } from '../frames.js'
import type {
  InitOf,
  InnerRequest,
  InnerResponseError,
  InnerResponseOk,
  Op,
  ResultOf,
} from '../inner-frames.js'
import { serializeInnerFrame } from '../validate-inner.js'
import { MAX_ERROR_LENGTH, MAX_REQUESTS_IN_FLIGHT, MAX_RESPONSE_BODY, waitMsOf } from './limits.js'
import type { InnerFrameHandler, Link } from './link.js'
import { findScopeViolation, keepDeclaredCookies } from './permissions.js'

/** What an extension's handler gets besides the request's arguments. */
export interface HandlerContext {
  /** What the server declared. The selectors and GraphQL operations that requests name are here. */
  readonly scope: Scope
  /** Aborted when the session ends, or when a capture or a download runs out of time. */
  readonly signal: AbortSignal
}

/**
 * An extension's handlers, by operation. Each gives its operation's result, or throws: the error's message is then
 * sent to the server.
 */
export type Handlers = { [O in Op]?: (init: InitOf<O>, context: HandlerContext) => MaybePromise<ResultOf<O>> }

type Handler = (init: InitOf<Op>, context: HandlerContext) => MaybePromise<ResultOf<Op>>

/**
 * A result's size is known only once it is made, so a burst of handlers starts a few at a time, and stops when their
 * answers fill the socket. One that has not answered within `TURN_MS` is slow, and no longer keeps the next waiting.
 */
const HANDLERS_PER_TURN = 16
const TURN_MS = 10

/** One request that is not yet answered. `signal` is a getter, because making one is slow and few handlers use it. */
class Job implements HandlerContext {
  readonly scope: Scope
  readonly #controller = new AbortController()
  timer: ReturnType<typeof setTimeout> | undefined

  constructor(scope: Scope) {
    this.scope = scope
  }

  get signal(): AbortSignal {
    return this.#controller.signal
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason)
  }
}

export class Responder implements InnerFrameHandler {
  readonly #link: Link
  readonly #scope: Scope
  readonly #handlers: Handlers
  readonly #jobs = new Set<Job>()
  readonly #unstarted = new Fifo<() => Promise<void>>()
  /** The jobs that were started in this turn, and are not answered. */
  readonly #fresh = new Set<Job>()
  #isTurnEnding = false

  constructor(link: Link, scope: Scope, handlers: Handlers) {
    this.#link = link
    this.#scope = scope
    this.#handlers = handlers
    void link.closed.then((reason) => this.#jobs.forEach((job) => this.#finish(job) && job.abort(reason)))
  }

  onInner(inner: InnerRequest | InnerResponseOk | InnerResponseError): boolean {
    if (inner.type !== 'request') return false
    const handler = this.#handlers[inner.op] as Handler | undefined
    const violation = findScopeViolation(inner, this.#scope)
    if (violation) this.#fail(inner, violation, 'out_of_scope')
    else if (!handler) this.#fail(inner, `${inner.op} is not available here`, 'capability_unavailable')
    else if (this.#jobs.size >= MAX_REQUESTS_IN_FLIGHT) this.#fail(inner, 'too many requests at once', 'busy')
    else this.#admit(inner, handler)
    return true
  }

  onInvalid(id: number, error: Error): void {
    this.#fail({ id }, error.message)
  }

  /** While the server is behind with reading, no handler starts, and results wait as they are. */
  #admit(request: InnerRequest, handler: Handler): void {
    const job = new Job(this.#scope)
    this.#jobs.add(job)
    this.#unstarted.push(() => this.#run(job, request, handler))
    this.#startWhenRoom()
  }

  #startWhenRoom(): void {
    if (this.#unstarted.size === 0) return
    if (this.#fresh.size < HANDLERS_PER_TURN) return this.#link.outbox.whenRoom(this.#startNext)
    if (this.#isTurnEnding) return
    this.#isTurnEnding = true
    backgroundTimer(() => {
      this.#isTurnEnding = false
      this.#fresh.clear()
      this.#startWhenRoom()
    }, TURN_MS)
  }

  readonly #startNext = (): void => {
    void this.#unstarted.shift()?.()
    this.#startWhenRoom()
  }

  async #run(job: Job, request: InnerRequest, handler: Handler): Promise<void> {
    this.#fresh.add(job)
    const waitMs = Math.min(waitMsOf(request), MAX_TIMER_MS)
    if (waitMs > 0) job.timer = setTimeout(() => this.#expire(job, request), waitMs)
    try {
      const result = await handler(request.init, job)
      clearTimeout(job.timer)
      if (this.#jobs.has(job)) this.#link.outbox.whenRoom(() => this.#answer(job, request, result))
    } catch (error) {
      if (this.#finish(job)) this.#failWith(request, error)
    }
  }

  #answer(job: Job, request: InnerRequest, result: ResultOf<Op>): void {
    this.#finish(job)
    try {
      this.#succeed(request, result)
    } catch (error) {
      this.#failWith(request, error)
    }
  }

  #expire(job: Job, request: InnerRequest): void {
    this.#finish(job)
    this.#fail(request, 'timeout')
    job.abort(new SealwireError('timeout', `${request.op} ran out of time`))
  }

  #finish(job: Job): boolean {
    clearTimeout(job.timer)
    // Once its answer has counted towards the socket's limit.
    if (this.#fresh.delete(job) && this.#unstarted.size > 0) queueMicrotask(() => this.#startWhenRoom())
    return this.#jobs.delete(job)
  }

  #succeed({ id, op }: InnerRequest, result: ResultOf<Op>): void {
    const response = { ...result, type: 'response', id, ok: true, op } as InnerResponseOk
    if (response.op === 'fetch' && response.body?.length > MAX_RESPONSE_BODY)
      throw new SealwireError('too_large', `The response body is over ${MAX_RESPONSE_BODY} characters`)
    if (response.op === 'read_cookies' && typeof response.cookies === 'string')
      response.cookies = keepDeclaredCookies(response.cookies, this.#scope)
    this.#link.sendSealed(serializeInnerFrame(response))
  }

  #failWith(request: InnerRequest, error: unknown): void {
    this.#fail(request, error instanceof Error ? error.message : 'the handler failed')
  }

  #fail({ id, op }: { id: number; op?: Op }, error: string, code?: string): void {
    const response: InnerResponseError = {
      type: 'response',
      id,
      ok: false,
      op,
      error: String(error).slice(0, MAX_ERROR_LENGTH),
      code,
    }
    this.#link.sendSealed(JSON.stringify(response))
  }
}
