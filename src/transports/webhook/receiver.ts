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
import { internalError, refusalAnswer } from '../../internal/http/answer.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  type ErrorHook,
  invalidArgument,
  requireErrorHook,
  requireFunction,
  requireId,
  requireInteger,
} from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import { type Authentic, Authenticator, type AuthenticatorOptions } from './authenticator.js'
import { type WebhookEvent, eventOf } from './event.js'
import type { WebhookHeaders } from './headers.js'
import { WEBHOOK_OPTIONS } from './options.js'
import { type Reply, conflict, emptyAnswer, isSuccess, replyOf } from './reply.js'
import { DAY_MS } from './scheme.js'
import type { RawBody } from './signed-bytes.js'

const DEFAULT_LEASE_MS = 300_000
/** Stands where a replay entry has its sender. A change to the entries' layout takes a new number. */
const NAMESPACE = 'sealwire:webhook/1'

type Entry = Parameters<ReplayGuard['claim']>[0]

/** What `createWebhookVerifier` takes. */
export interface WebhookVerifierOptions extends AuthenticatorOptions {
  /**
   * The store that remembers accepted webhooks. It has no default: the right store depends on the deployment, and a
   * wrong guess lets replays through.
   */
  replayCache: ReplayGuardOptions['replayCache']
  /** Keeps this endpoint's ids apart from others in the same store. Handlers require it. */
  name?: string
  /**
   * How long a handled id is remembered, at most 30 days. Default: 30 days for Stripe and GitHub, 2 for Slack, and
   * otherwise 4.
   */
  retryHorizonMs?: number
  /** How long an event is held after its process dies. It is renewed while the handler runs. Default five minutes. */
  leaseMs?: number
  /** How long one handler may hold its event in all. Default: an hour, or `leaseMs` if that is longer. */
  maxLeaseMs?: number
  /** Hears of each webhook that is accepted or refused. */
  telemetry?: ReplayGuardOptions['telemetry']
  /** Hears what a handler threw, or that its success could not be stored. Default: `console.error`. */
  onError?: ErrorHook
}

/** The result for a webhook that `verify` accepted. */
export interface VerifiedWebhook {
  ok: true
  id: string
  timestampMs: number
  /** GitHub only: the store has lost claims, and no signed time can show that this body is new. */
  mayBeRepeat?: boolean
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

export class WebhookReceiver {
  readonly authenticator: Authenticator
  readonly onError: ErrorHook
  readonly #guard: ReplayGuard
  readonly #sender: string
  readonly #hasName: boolean
  readonly #retryHorizonMs: number
  readonly #leaseMs: number
  readonly #runOptions: RunOptions

  constructor(options: WebhookVerifierOptions) {
    checkOptions(options)
    this.authenticator = new Authenticator(options)
    const { scheme } = this.authenticator
    const {
      name,
      replayCache,
      telemetry,
      now,
      retryHorizonMs = scheme.retryHorizonMs,
      leaseMs = DEFAULT_LEASE_MS,
    } = options
    const range = { min: 1000, unit: 'milliseconds' }
    this.onError = requireErrorHook(options.onError)
    this.#guard = createReplayGuard({ replayCache, telemetry, now })
    const namespace = scheme.provider ? `${NAMESPACE}/${scheme.provider}:` : `${NAMESPACE}:`
    this.#hasName = name !== undefined
    this.#sender = this.#hasName ? requireId('name', namespace + requireId('name', name)) : namespace
    this.#retryHorizonMs = requireInteger('retryHorizonMs', retryHorizonMs, { ...range, max: 30 * DAY_MS })
    this.#leaseMs = requireInteger('leaseMs', leaseMs, { ...range, max: DAY_MS })
    checkLeaseTerms(leaseMs, options.maxLeaseMs)
    this.#runOptions = { maxLeaseMs: options.maxLeaseMs, isSuccess }
  }

  /** A handler needs a name. Without one, an endpoint would skip an id that another endpoint had handled. */
  requireHandler(handler: unknown): void {
    requireFunction('handler', handler)
    if (!this.#hasName)
      throw invalidArgument(
        "A handler remembers ids under a name: pass one such as name: 'billing' to the verifier",
      )
  }

  verify(body: RawBody, headers: WebhookHeaders): MaybePromise<VerifiedWebhook | Rejection> {
    return andThen(this.authenticator.authenticate(body, headers), (attempt) => {
      if (attempt instanceof Fault) return this.#guard.refuse(attempt)
      const { id, storedId, timestampMs, nowMs } = attempt
      if (timestampMs === undefined) return this.#verifyUndated(attempt)
      const entry = {
        sender: this.#sender,
        messageId: storedId,
        nonce: String(timestampMs),
        timestampMs,
        expiresAtMs: timestampMs + this.authenticator.toleranceMs,
      }
      return andThen(
        this.#guard.claim(entry, nowMs),
        (rejection): VerifiedWebhook | Rejection => rejection ?? { ok: true, id, timestampMs },
      )
    })
  }

  async deliver(
    body: RawBody | Fault,
    headers: WebhookHeaders,
    handler: (event: WebhookEvent) => unknown,
  ): Promise<Reply> {
    if (body instanceof Fault) return refusalAnswer(this.#guard.refuse(body))
    const attempt = await this.authenticator.authenticate(body, headers)
    if (attempt instanceof Fault) return refusalAnswer(this.#guard.refuse(attempt))

    const { id, nowMs, timestampMs = nowMs, deliveryId } = attempt
    const entry = this.#eventEntry(attempt, 'event')
    // The nonce ties the unsigned id to this body, so that nobody can use up the id of another delivery.
    const receipt = deliveryId === undefined ? undefined : { ...entry, messageId: deliveryId, nonce: id }
    const lease = await this.#guard.lease(entry, nowMs, this.#leaseMs)
    if (!lease.ok) return lease.code === 'replayed' ? this.#answerRepeat(receipt) : refusalAnswer(lease)

    const bytes = (typeof body === 'string' ? encodeUtf8(body) : body) as Bytes
    const outcome = await lease.run((running) => {
      const returned = handler(eventOf(id, timestampMs, bytes, running))
      return receipt ? this.#keepReceipt(returned, receipt) : returned
    }, this.#runOptions)
    if ('error' in outcome) this.onError(outcome.error)
    return 'result' in outcome ? replyOf(outcome.result, this.onError) : internalError()
  }

  #eventEntry({ storedId, nowMs, timestampMs = nowMs, isRetried }: Authentic, nonce: string): Entry {
    // The last retry can itself be replayed for as long as its timestamp is tolerated.
    const spanMs = (isRetried ? this.#retryHorizonMs : 0) + this.authenticator.toleranceMs
    // A retry has a new date, so a store that has lost claims must judge by the earliest that the first could have had.
    const firstAttemptMs = isRetried ? Math.max(0, timestampMs - spanMs) : timestampMs
    return {
      sender: this.#sender,
      messageId: storedId,
      nonce,
      timestampMs: firstAttemptMs,
      expiresAtMs: timestampMs + spanMs,
    }
  }

  /** With no signed time, attempts cannot be told apart. So each body is accepted once. */
  #verifyUndated(attempt: Authentic): MaybePromise<VerifiedWebhook | Rejection> {
    const { id, nowMs } = attempt
    const entry = this.#eventEntry(attempt, 'body')
    return andThen(this.#guard.claim(entry, nowMs), (rejection) =>
      rejection?.code === 'possibly_replayed'
        ? this.#acceptInDoubt(entry, attempt)
        : (rejection ?? { ok: true, id, timestampMs: nowMs, mayBeRepeat: false }),
    )
  }

  /** After a loss every undated body is in doubt for the whole horizon. Refusing them all would shut the endpoint. */
  async #acceptInDoubt(entry: Entry, { id, nowMs }: Authentic): Promise<VerifiedWebhook | Rejection> {
    const lease = await this.#guard.lease(entry, nowMs, this.#leaseMs)
    if (!lease.ok) return lease
    await lease.commit().catch(this.onError)
    return { ok: true, id, timestampMs: nowMs, mayBeRepeat: true }
  }

  /** Runs before the event is committed, so that a copy never finds the event without its receipt. */
  async #keepReceipt(returned: unknown, receipt: Entry): Promise<unknown> {
    const result: unknown = await returned
    if (isSuccess(result)) await this.#guard.remember(receipt).catch(this.onError)
    return result
  }

  /** The sender missed our first answer, and will retry until it gets one. A new delivery id is not such a retry. */
  async #answerRepeat(receipt: Entry | undefined): Promise<Reply> {
    const isKnown = !receipt || (await this.#guard.recall(receipt))
    if (typeof isKnown !== 'boolean') return refusalAnswer(isKnown)
    return isKnown ? emptyAnswer(204) : conflict()
  }
}
