import {
  type Envelope,
  type JobRejection,
  type LeaseJobOptions,
  type Receiver,
  type Rejection,
  type RunOutcome,
  type RunningLease,
  checkLeaseTerms,
  leaseJob,
  receiverSettings,
  unbound,
} from '../../binding/index.js'
import { Fault } from '../../internal/fault.js'
import { MAX_TTL_MS } from '../../internal/limits.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireBoolean, requireFunction, requireInteger } from '../../internal/options.js'
import { readBody, readWrapper } from './body.js'
import { bindingOf } from './message.js'
import type { Attempt, DeadLetter, QueueOutcome, RecoveryOutcome } from './outcome.js'

/** What `createQueueConsumer` takes. */
export interface QueueConsumerOptions<Context = void, Result = unknown> {
  /** Gets the signed content. If it throws, the message can be delivered again. */
  onMessage(content: string, envelope: Envelope, context: Context, lease: RunningLease): Result
  /** Should keep or report the body, which is acknowledged once this has succeeded. */
  onDeadLetter(letter: DeadLetter, context: Context): unknown
  /** Must equal the `topic` with which the messages were signed. */
  topic?: string
  /** How long a job is held after its consumer dies. It is renewed while the handler runs. Default one minute. */
  leaseMs?: number
  /** How long one handler may hold its job in all. Default: an hour, or `leaseMs` if that is longer. */
  maxLeaseMs?: number
  /** How long after a job was signed, or fell due, an unknown key is retried. Default 10 minutes. */
  unknownKeyRetryMs?: number
  /** Also takes 7h3's queue messages, which are tied to no transport or topic. Default `false`. */
  acceptUnbound?: boolean
}

/** What a consumer is told of one delivery. */
export interface DeliveryOptions {
  /** The broker will not deliver this job again, so a retry or a failure becomes a dead letter. */
  lastAttempt?: boolean
}

/** Verifies one job, runs the handler, and says whether to acknowledge it. */
export interface QueueConsumer<Context = void, Result = unknown> {
  /** Takes a body in any form. `context` is passed on to the hooks: the broker's own message, for instance. */
  (body: unknown, context: Context, options?: DeliveryOptions): Promise<QueueOutcome<Result>>
  /**
   * Runs a dead letter's `unverifiedBody`, even if it has expired, for 30 days from its date. Nobody can know whether
   * an expired job was handled, so `onMessage` is then told that it may be a repeat.
   */
  recover(body: unknown, context: Context): Promise<RecoveryOutcome<Result>>
}

const DEFAULT_LEASE_MS = 60_000

const checkOptions = /* @__PURE__ */ optionChecker<QueueConsumerOptions>({
  onMessage: ['handler', 'processor'],
  onDeadLetter: [],
  topic: ['queue', 'subject'],
  leaseMs: ['visibilityTimeout', 'lockDuration', 'ackWait', 'ack_wait'],
  maxLeaseMs: ['maxRunMs', 'handlerTimeoutMs', 'maxExtensionTime', 'maxAutoLockRenewalDurationInMs'],
  unknownKeyRetryMs: ['keyRetryMs', 'retryUnknownKeyMs'],
  acceptUnbound: ['allowUnbound'],
})

const checkDeliveryOptions = /* @__PURE__ */ optionChecker<DeliveryOptions>({
  lastAttempt: [
    'isLastAttempt',
    'finalAttempt',
    'last',
    'final',
    'attempts',
    'attemptsMade',
    'deliveryCount',
  ],
})

function isLastAttempt(options: DeliveryOptions | undefined): boolean {
  checkDeliveryOptions(options)
  const lastAttempt = options?.lastAttempt ?? false
  requireBoolean('lastAttempt', lastAttempt)
  return lastAttempt
}

const handlerFailed = (): Rejection => ({
  ok: false,
  phase: 'rejected_validation',
  code: 'handler_failed',
  message: 'The handler threw on the last attempt',
  retryable: true,
})

function afterRefusal(refusal: JobRejection): RecoveryOutcome<never> {
  if (refusal.code === 'replayed') return { ack: true, status: 'duplicate' }
  if (!refusal.retryable) return { ack: false, status: 'refused', rejection: refusal }
  const { retryAfterMs, ...rejection } = refusal
  return { ack: false, status: 'retry', rejection, retryAfterMs }
}

function afterRun<Result>(run: RunOutcome<Result>, mayBeRepeat: boolean): Attempt<Result> {
  if (run.status === 'failed')
    return { ack: false, status: 'failed', error: 'error' in run ? run.error : undefined }
  const outcome: Attempt<Result> =
    run.status === 'handled'
      ? { ack: true, status: 'handled' }
      : { ack: true, status: 'uncommitted', error: run.error }
  if (run.result !== undefined) outcome.result = run.result
  if (mayBeRepeat) outcome.mayBeRepeat = true
  return outcome
}

/**
 * Makes the function that verifies and handles each job from a broker. It handles a job at least once, and never
 * again once the handler's success is recorded.
 *
 * @example
 * ```ts
 * import { createQueueConsumer } from 'sealwire/queue'
 *
 * const consume = createQueueConsumer(receiver, {
 *   topic: 'reports',
 *   onMessage: (content) => console.log(content),
 *   onDeadLetter: ({ rejection }) => console.error(rejection.code),
 * })
 * const { ack } = await consume(wire) // acknowledge the job if ack is true
 * ```
 */
export function createQueueConsumer<Context = void, Result = unknown>(
  receiver: Receiver,
  options: QueueConsumerOptions<Context, Result>,
): QueueConsumer<Context, Awaited<Result>> {
  type Value = Awaited<Result>
  checkOptions(options)
  const { maxBytes } = receiverSettings(receiver)
  requireFunction('onMessage', options?.onMessage)
  const { onMessage, onDeadLetter, leaseMs = DEFAULT_LEASE_MS, maxLeaseMs } = options
  const { unknownKeyRetryMs, acceptUnbound = false } = options
  if (typeof onDeadLetter !== 'function')
    throw invalidArgument('onDeadLetter must be a function: without it, expired messages would vanish')
  requireBoolean('acceptUnbound', acceptUnbound)
  checkLeaseTerms(leaseMs, maxLeaseMs)
  if (unknownKeyRetryMs !== undefined)
    requireInteger('unknownKeyRetryMs', unknownKeyRetryMs, { min: 0, max: MAX_TTL_MS, unit: 'milliseconds' })
  const binding = bindingOf(options.topic)
  const deliveryTerms = { leaseMs, unknownKeyRetryMs }
  const recoveryTerms = { ...deliveryTerms, recover: true }
  const runOptions = { maxLeaseMs }

  async function attempt(
    body: string | Uint8Array,
    context: Context,
    terms: LeaseJobOptions,
  ): Promise<RecoveryOutcome<Value>> {
    const wrapper = acceptUnbound ? readWrapper(body, maxBytes) : undefined
    const plain = wrapper instanceof Fault ? undefined : wrapper?.envelope
    const job = await leaseJob(plain ? unbound : binding, receiver, plain ?? body, terms)
    if (!job.ok) return afterRefusal(job)
    const { envelope } = job
    const run = await job.run(
      (lease) => onMessage(envelope.body.content, envelope, context, lease),
      runOptions,
    )
    return afterRun(run, job.mayBeRepeat)
  }

  async function consume(
    given: unknown,
    context: Context,
    delivery?: DeliveryOptions,
  ): Promise<QueueOutcome<Value>> {
    const isLast = isLastAttempt(delivery)
    const unverifiedBody = readBody(given, maxBytes)
    const outcome = await attempt(unverifiedBody, context, deliveryTerms)
    if (outcome.ack || (outcome.status !== 'refused' && !isLast)) return outcome
    const cause =
      outcome.status === 'failed'
        ? { rejection: handlerFailed(), error: outcome.error }
        : { rejection: outcome.rejection }
    try {
      await onDeadLetter({ ...cause, unverifiedBody }, context)
      return { ack: true, status: 'dead_letter', ...cause }
    } catch (error) {
      return { ack: false, status: 'failed', error }
    }
  }

  const recover = async (body: unknown, context: Context): Promise<RecoveryOutcome<Value>> =>
    attempt(readBody(body, maxBytes), context, recoveryTerms)

  return Object.assign(consume, { recover })
}
