// Verified messages pass here before their claim, so that none is accepted unless the log can take its entry.
import { BATCH_MESSAGE_ID } from '../../envelope/batch.js'
import { BoundedMap } from '../../internal/bounded-map.js'
import { withDeadline } from '../../internal/deadline.js'
import { Fault } from '../../internal/fault.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import type { Subject } from '../../messaging/telemetry.js'

export interface GateParts {
  maxWaitMs: number
  hasRoom(): boolean
  /** Keeps the log writing for as long as a message waits. */
  watch<T>(waiting: Promise<T>): Promise<T>
}

interface Waiting {
  subject: Subject
  untilMs: number
  resolve(verdict: Fault | undefined): void
}

const MAX_WAITING = 10_000
const MAX_BATCHES = 100_000

export const auditStopped = (): Fault =>
  new Fault('audit_unavailable', 'The audit log cannot record the message: try again')

const auditBehind = (): Fault => new Fault('audit_unavailable', 'The audit log is behind: try again')

export class AuditGate {
  readonly #parts: GateParts
  readonly #waiting = new Set<Waiting>()
  /** Messages that have passed, and whose claim has not been answered. */
  readonly #claiming = new WeakSet<Subject>()
  /** The batches among them, by nonce. A batch is accepted as its messages, which share only that with it. */
  readonly #batches = new BoundedMap<string, Subject[]>(MAX_BATCHES)
  #claimingCount = 0
  #isStopped = false
  #onDrained: (() => void) | undefined

  constructor(parts: GateParts) {
    this.#parts = parts
  }

  /** Whether any message has passed and is still to be logged. */
  get hasPassed(): boolean {
    return this.#claimingCount > 0
  }

  /** Gives `undefined` once the message may be claimed, or the reason to refuse it. */
  enter(subject: Subject): MaybePromise<Fault | undefined> {
    if (this.#isStopped) return auditStopped()
    if (this.#parts.hasRoom()) return void this.#pass(subject)
    if (this.#waiting.size >= MAX_WAITING) this.#forgetOverdue()
    if (this.#waiting.size >= MAX_WAITING) return auditBehind()
    const { maxWaitMs, watch } = this.#parts
    let waiting: Waiting
    const verdict = new Promise<Fault | undefined>((resolve) =>
      this.#waiting.add((waiting = { subject, untilMs: Date.now() + maxWaitMs, resolve })),
    )
    return watch(
      withDeadline(verdict, maxWaitMs, 'The audit log').catch(() => {
        this.#waiting.delete(waiting)
        return auditBehind()
      }),
    )
  }

  /** Call it with each verdict. */
  leave(subject: Subject, isAccepted: boolean): void {
    const { nonce, messageId } = subject.header
    const batches = this.#batches.get(nonce)
    const passed = isAccepted && messageId === `${nonce}-0` ? (batches?.[0] ?? subject) : subject
    if (!this.#claiming.delete(passed)) return
    if (batches?.includes(passed)) batches.splice(batches.indexOf(passed), 1)
    if (batches?.length === 0) this.#batches.delete(nonce)
    // The rest of a batch is reported in this same tick.
    queueMicrotask(() => {
      if (--this.#claimingCount === 0) this.#onDrained?.()
    })
  }

  /** Call it when the backlog has shrunk. */
  wake(): void {
    if (this.#waiting.size === 0 || !this.#parts.hasRoom()) return
    for (const { subject, resolve } of this.#waiting) resolve(void this.#pass(subject))
    this.#waiting.clear()
  }

  /** Refuses the messages that are waiting, and all later ones. */
  stop(): void {
    this.#isStopped = true
    for (const { resolve } of this.#waiting) resolve(auditStopped())
    this.#waiting.clear()
  }

  /** Waits until every message that has passed has its verdict, for at most `maxWaitMs`. */
  async drained(): Promise<void> {
    if (!this.hasPassed) return
    const drained = new Promise<void>((resolve) => (this.#onDrained = resolve))
    await withDeadline(drained, this.#parts.maxWaitMs, 'The claims').catch(() => {})
  }

  #pass(subject: Subject): void {
    if (this.#claiming.has(subject)) return
    this.#claiming.add(subject)
    this.#claimingCount++
    const { messageId, nonce } = subject.header
    if (messageId === BATCH_MESSAGE_ID)
      this.#batches.set(nonce, [...(this.#batches.get(nonce) ?? []), subject])
  }

  /** On Workers, a cancelled request loses the timer that would have removed its message. */
  #forgetOverdue(): void {
    for (const waiting of this.#waiting) {
      if (waiting.untilMs > Date.now()) return
      this.#waiting.delete(waiting)
    }
  }
}
