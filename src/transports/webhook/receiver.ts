// Replay protection for webhooks. `verify` uses up one attempt. A handler uses up its event only by succeeding.
import {
  type Rejection,
  type ReplayGuard,
  type ReplayGuardOptions,
  type RunOptions,
  checkLeaseTerms,
  createReplayGuard,
} from '../../binding/index.js'
import type { Bytes } from '../../internal/bytes.js'
import { Fault } from '../../internal/fault.js'
import { type Answer, internalError, refusalAnswer } from '../../internal/http/answer.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  type ErrorHook,
  invalidArgument,
  isRecord,
  requireErrorHook,
  requireFunction,
  requireId,
  requireInteger,
} from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import { Authenticator, type AuthenticatorOptions } from './authenticator.js'
import { type WebhookEvent, eventOf } from './event.js'
import type { WebhookHeaders } from './headers.js'
import { decodeId } from './ids.js'
import { WEBHOOK_OPTIONS } from './options.js'
import type { RawBody } from './signed-bytes.js'

const DAY_MS = 86_400_000
const DEFAULT_RETRY_HORIZON_MS = 4 * DAY_MS
const DEFAULT_LEASE_MS = 300_000
/** Stands where a replay entry has its sender. A change to the entries' layout takes a new number. */
const NAMESPACE = 'sealwire:webhook/1:'

export interface WebhookVerifierOptions extends AuthenticatorOptions {
  /** It has no default: the right store depends on the deployment, and a wrong guess lets replays through. */
  replayCache: ReplayGuardOptions['replayCache']
  /** Keeps this endpoint's ids apart from others in the same store. Handlers require it. */
  name?: string
  /** How long the sender goes on retrying, and so a handled id is remembered. Default 4 days, at most 30. */
  retryHorizonMs?: number
  /** How long an event is held after its process dies. It is renewed while the handler runs. Default five minutes. */
  leaseMs?: number
  /** How long one handler may hold its event in all. Default: an hour, or `leaseMs` if that is longer. */
  maxLeaseMs?: number
  telemetry?: ReplayGuardOptions['telemetry']
  /** Hears what a handler threw, or that its success could not be stored. Default: `console.error`. */
  onError?: ErrorHook
}

export interface VerifiedWebhook {
  ok: true
  id: string
  timestampMs: number
}

const checkOptions = /* @__PURE__ */ optionChecker<WebhookVerifierOptions>({
  ...WEBHOOK_OPTIONS,
  publicKey: [],
  toleranceMs: ['maxAgeMs', 'maxAge', 'maxClockSkewMs'],
  maxBodyBytes: ['maxBytes', 'bodyLimit', 'limit'],
  replayCache: ['replayStore', 'store'],
  name: [],
  retryHorizonMs: [],
  leaseMs: [],
  maxLeaseMs: ['maxRunMs', 'handlerTimeoutMs'],
  telemetry: [],
  onError: [],
})

const emptyAnswer = (status: number): Answer => ({ status, headers: {}, body: '' })

/** A handler may report failure with a `Response`, and taking that for success would lose the event. */
const statusOf = (returned: unknown): number =>
  isRecord(returned) && typeof returned.ok === 'boolean' && typeof returned.status === 'number'
    ? returned.status
    : 204

function isSuccess(returned: unknown): boolean {
  const status = statusOf(returned)
  return status >= 200 && status < 300
}

export class WebhookReceiver {
  readonly authenticator: Authenticator
  readonly onError: ErrorHook
  readonly #guard: ReplayGuard
  readonly #sender: string
  readonly #retryHorizonMs: number
  readonly #leaseMs: number
  readonly #runOptions: RunOptions

  constructor(options: WebhookVerifierOptions) {
    checkOptions(options)
    this.authenticator = new Authenticator(options)
    const {
      name,
      replayCache,
      telemetry,
      now,
      retryHorizonMs = DEFAULT_RETRY_HORIZON_MS,
      leaseMs = DEFAULT_LEASE_MS,
    } = options
    const range = { min: 1000, unit: 'milliseconds' }
    this.onError = requireErrorHook(options.onError)
    this.#guard = createReplayGuard({ replayCache, telemetry, now })
    this.#sender = name === undefined ? NAMESPACE : requireId('name', NAMESPACE + requireId('name', name))
    this.#retryHorizonMs = requireInteger('retryHorizonMs', retryHorizonMs, { ...range, max: 30 * DAY_MS })
    this.#leaseMs = requireInteger('leaseMs', leaseMs, { ...range, max: DAY_MS })
    checkLeaseTerms(leaseMs, options.maxLeaseMs)
    this.#runOptions = { maxLeaseMs: options.maxLeaseMs, isSuccess }
  }

  /** A handler needs a name. Without one, an endpoint would skip an id that another endpoint had handled. */
  requireHandler(handler: unknown): void {
    requireFunction('handler', handler)
    if (this.#sender === NAMESPACE)
      throw invalidArgument(
        "A handler remembers ids under a name: pass one such as name: 'billing' to the verifier",
      )
  }

  verify(body: RawBody, headers: WebhookHeaders): MaybePromise<VerifiedWebhook | Rejection> {
    return andThen(this.authenticator.authenticate(body, headers), (attempt) => {
      if (attempt instanceof Fault) return this.#guard.refuse(attempt)
      const { id, timestampMs, nowMs } = attempt
      const expiresAtMs = timestampMs + this.authenticator.toleranceMs
      const entry = {
        sender: this.#sender,
        messageId: id,
        nonce: String(timestampMs),
        timestampMs,
        expiresAtMs,
      }
      return andThen(
        this.#guard.claim(entry, nowMs),
        (rejection): VerifiedWebhook | Rejection => rejection ?? { ok: true, id: decodeId(id), timestampMs },
      )
    })
  }

  async deliver(
    body: RawBody | Fault,
    headers: WebhookHeaders,
    handler: (event: WebhookEvent) => unknown,
  ): Promise<Answer> {
    if (body instanceof Fault) return refusalAnswer(this.#guard.refuse(body))
    const { toleranceMs } = this.authenticator
    const attempt = await this.authenticator.authenticate(body, headers)
    if (attempt instanceof Fault) return refusalAnswer(this.#guard.refuse(attempt))

    const { id, timestampMs, nowMs } = attempt
    // The last retry can itself be replayed for as long as its timestamp is tolerated.
    const expiresAtMs = timestampMs + this.#retryHorizonMs + toleranceMs
    // A retry has a new date, so a store that has lost claims must judge by the earliest that the first could have had.
    const firstAttemptMs = Math.max(0, timestampMs - this.#retryHorizonMs - toleranceMs)
    const entry = {
      sender: this.#sender,
      messageId: id,
      nonce: 'event',
      timestampMs: firstAttemptMs,
      expiresAtMs,
    }
    const lease = await this.#guard.lease(entry, nowMs, this.#leaseMs)
    // After a replay, the sender missed our first answer, and will retry until it gets one.
    if (!lease.ok) return lease.code === 'replayed' ? emptyAnswer(204) : refusalAnswer(lease)

    const bytes = (typeof body === 'string' ? encodeUtf8(body) : body) as Bytes
    const outcome = await lease.run(
      (running) => handler(eventOf(decodeId(id), timestampMs, bytes, running)),
      this.#runOptions,
    )
    if ('error' in outcome) this.onError(outcome.error)
    return 'result' in outcome ? emptyAnswer(statusOf(outcome.result)) : internalError()
  }
}
