// The replay claims. `verify` uses up one attempt; a handler leases the event, and uses it up only by succeeding.
import type { Bytes } from '../../internal/bytes.js'
import { Fault } from '../../internal/fault.js'
import { type Answer, internalError, refusalAnswer } from '../../internal/http/answer.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import {
  type ErrorHook,
  invalidArgument,
  isRecord,
  requireErrorHook,
  requireId,
  requireInteger,
} from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import { claimEntry, requireReplayStore } from '../../messaging/claim.js'
import { type Rejection, toRejection } from '../../messaging/result.js'
import { type Telemetry, checkTelemetry, report } from '../../messaging/telemetry.js'
import type { ReplayStore } from '../../replay/store.js'
import { Authenticator, type AuthenticatorOptions } from './authenticator.js'
import type { WebhookHeaders } from './headers.js'
import { decodeId } from './ids.js'
import type { RawBody } from './signed-bytes.js'

const DAY_MS = 86_400_000
const DEFAULT_RETRY_HORIZON_MS = 4 * DAY_MS
const DEFAULT_LEASE_MS = 300_000
/** Stands where a replay entry has its sender. A change to the entries' layout takes a new number. */
const NAMESPACE = 'sealwire:webhook/1:'

export interface WebhookVerifierOptions extends AuthenticatorOptions {
  /** It has no default: the right store depends on the deployment, and a wrong guess lets replays through. */
  replayCache: ReplayStore
  /** Keeps this endpoint's ids apart from others in the same store. Handlers require it. */
  name?: string
  /** How long the sender goes on retrying, and so a handled id is remembered. Default 4 days, at most 30. */
  retryHorizonMs?: number
  /** How long a running handler holds off other copies of its event. Default five minutes. */
  leaseMs?: number
  telemetry?: Telemetry
  /** Hears what a handler threw, or that its success could not be stored. Default: `console.error`. */
  onError?: ErrorHook
}

export interface VerifiedWebhook {
  ok: true
  id: string
  timestampMs: number
}

export interface WebhookEvent {
  id: string
  timestampMs: number
  /** The raw bytes that were signed. */
  body: Bytes
}

const emptyAnswer = (status: number): Answer => ({ status, headers: {}, body: '' })

/** A handler may report failure with a `Response`, and taking that for success would lose the event. */
const statusOf = (returned: unknown): number =>
  isRecord(returned) && typeof returned.ok === 'boolean' && typeof returned.status === 'number'
    ? returned.status
    : 204

export class Inbox {
  readonly authenticator: Authenticator
  readonly onError: ErrorHook
  readonly #store: ReplayStore
  readonly #sender: string
  readonly #retryHorizonMs: number
  readonly #leaseMs: number
  readonly #telemetry: Telemetry | undefined

  constructor(options: WebhookVerifierOptions) {
    this.authenticator = new Authenticator(options)
    const { name, telemetry, retryHorizonMs = DEFAULT_RETRY_HORIZON_MS, leaseMs = DEFAULT_LEASE_MS } = options
    checkTelemetry(telemetry)
    const range = { min: 1000, unit: 'milliseconds' }
    this.onError = requireErrorHook(options.onError)
    this.#store = requireReplayStore(options.replayCache)
    this.#sender = name === undefined ? NAMESPACE : requireId('name', NAMESPACE + requireId('name', name))
    this.#retryHorizonMs = requireInteger('retryHorizonMs', retryHorizonMs, { ...range, max: 30 * DAY_MS })
    this.#leaseMs = requireInteger('leaseMs', leaseMs, { ...range, max: DAY_MS })
    this.#telemetry = telemetry
  }

  /** Two endpoints under one name would each acknowledge, unhandled, an id that the other had seen. */
  requireHandler(handler: unknown): void {
    if (typeof handler !== 'function') throw invalidArgument('handler must be a function')
    if (this.#sender === NAMESPACE)
      throw invalidArgument(
        "A handler remembers ids under a name: pass one such as name: 'billing' to the verifier",
      )
  }

  verify(body: RawBody, headers: WebhookHeaders): MaybePromise<VerifiedWebhook | Rejection> {
    return andThen(this.authenticator.authenticate(body, headers), (attempt) => {
      if (attempt instanceof Fault) return this.#reject(attempt)
      const { id, timestampMs, nowMs } = attempt
      const expiresAtMs = timestampMs + this.authenticator.toleranceMs
      const entry = { sender: this.#sender, messageId: id, nonce: String(timestampMs), expiresAtMs }
      return andThen(claimEntry(this.#store, entry, nowMs), (fault): VerifiedWebhook | Rejection => {
        if (fault) return this.#reject(fault)
        this.#report('accepted')
        return { ok: true, id: decodeId(id), timestampMs }
      })
    })
  }

  async deliver(
    body: RawBody | Fault,
    headers: WebhookHeaders,
    handler: (event: WebhookEvent) => unknown,
  ): Promise<Answer> {
    if (body instanceof Fault) return refusalAnswer(this.#reject(body))
    const { now, toleranceMs } = this.authenticator
    const attempt = await this.authenticator.authenticate(body, headers)
    if (attempt instanceof Fault) return refusalAnswer(this.#reject(attempt))

    const { id, timestampMs, nowMs } = attempt
    // The last retry can itself be replayed for as long as its timestamp is tolerated.
    const expiresAtMs = timestampMs + this.#retryHorizonMs + toleranceMs
    const entry = { sender: this.#sender, messageId: id, nonce: 'event', expiresAtMs }
    const lease = { token: randomHex(12), untilMs: nowMs + this.#leaseMs }
    const fault = await claimEntry(this.#store, entry, nowMs, lease)
    if (fault) {
      const rejection = this.#reject(fault)
      // The sender missed our first answer, and will retry until it gets one.
      return fault.code === 'replayed' ? emptyAnswer(204) : refusalAnswer(rejection)
    }
    this.#report('accepted')

    const errors: unknown[] = []
    let answer = internalError()
    try {
      const bytes = (typeof body === 'string' ? encodeUtf8(body) : body) as Bytes
      answer = emptyAnswer(statusOf(await handler({ id: decodeId(id), timestampMs, body: bytes })))
    } catch (error) {
      errors.push(error)
    }
    try {
      await this.#store[answer.status >= 200 && answer.status < 300 ? 'commit' : 'release'](
        entry,
        now(),
        lease,
      )
    } catch (error) {
      errors.push(error)
    }
    for (const error of errors) this.onError(error)
    return answer
  }

  #reject(fault: Fault): Rejection {
    const rejection = toRejection(fault)
    this.#report(rejection)
    return rejection
  }

  #report(outcome: 'accepted' | Rejection): void {
    if (this.#telemetry) report(this.#telemetry, outcome, this.authenticator.now(), undefined, undefined)
  }
}
