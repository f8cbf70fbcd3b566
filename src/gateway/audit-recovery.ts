// An audit log stops for good when a write fails. This one starts again once the disk takes writes.
import { SealwireError } from '../errors.js'
import { type Timer, backgroundTimer, withDeadline } from '../internal/deadline.js'
import type { ErrorHook } from '../internal/options.js'
import type { AuditHead } from '../protocols/audit/chain.js'
import type { AuditEvent } from '../protocols/audit/entry.js'
import type { AuditLog } from '../protocols/audit/log.js'

export const MAX_DISK_WAIT_MS = 5000
const RETRY_MS = 500

/** A caller's mistake says nothing about the disk, and trying again would not help. */
const isMistake = (error: unknown): boolean =>
  error instanceof SealwireError && error.code === 'invalid_argument'

export class RecoveringLog {
  readonly #createLog: () => AuditLog
  readonly #onError: ErrorHook
  #log: AuditLog
  #outage: { cause: unknown; refusedCalls: number } | undefined
  /** Entries to write after the outage. No call starts during one, so the calls that were open bound these. */
  readonly #owed: AuditEvent[] = []
  #retryTimer: Timer | undefined
  #resuming: Promise<void> | undefined
  #isClosed = false

  /** Each log from `createLog` must go on where the one before stopped. */
  constructor(createLog: () => AuditLog, onError: ErrorHook) {
    this.#createLog = createLog
    this.#onError = onError
    this.#log = createLog()
  }

  get isHealthy(): boolean {
    return !this.#outage && !this.#isClosed
  }

  /** Stores the entry that a call waits for, and gives its id. */
  async writeCall(event: AuditEvent): Promise<string> {
    if (this.#isClosed) throw new SealwireError('closed', 'The audit log is closed')
    if (!this.#outage) {
      const stored = this.#log.log(event)
      try {
        return (await withDeadline(stored, MAX_DISK_WAIT_MS, 'A write')).id
      } catch (error) {
        if (isMistake(error)) throw error
        // A slow write may still finish. The log must then say that its call did not run.
        stored.then(
          ({ id }) => this.writeSoon({ type: 'call-ended', callId: id, failReason: 'audit_unavailable' }),
          () => {},
        )
        this.#stop(error)
      }
    }
    const outage = this.#outage!
    outage.refusedCalls++
    throw new SealwireError('audit_unavailable', 'The audit log cannot record the call: try again', {
      cause: outage.cause,
    })
  }

  /** Stores an entry that nothing waits for: now, or else after the outage. */
  writeSoon(event: AuditEvent): void {
    if (this.#isClosed)
      this.#onError(new SealwireError('closed', `The audit log is closed, so a ${event.type} entry is lost`))
    else if (this.#outage) this.#owed.push(event)
    else this.#writeOrOwe(event).catch((error: unknown) => this.#stop(error))
  }

  /** Gives the head, or rejects if entries could not be stored. */
  async close(): Promise<AuditHead> {
    this.#isClosed = true
    clearTimeout(this.#retryTimer)
    try {
      return await withDeadline(this.#flush(), MAX_DISK_WAIT_MS, 'A write')
    } catch (cause) {
      const message = `The audit log could not be written before it closed (entries lost: ${this.#owed.length}): ${(cause as Error).message}`
      throw new SealwireError('audit_unavailable', message, { cause })
    }
  }

  async #flush(): Promise<AuditHead> {
    await this.#resuming
    await this.#log.head().catch((error: unknown) => this.#stop(error))
    if (this.#outage) await this.#resume()
    return this.#log.head()
  }

  async #writeOrOwe(event: AuditEvent): Promise<void> {
    try {
      await this.#log.log(event)
    } catch (error) {
      if (isMistake(error)) return this.#onError(error)
      this.#owed.push(event)
      throw error
    }
  }

  #stop(cause: unknown): void {
    if (this.#outage) return
    this.#outage = { cause, refusedCalls: 0 }
    this.#retryLater()
    const message = `Calls are refused until the audit log can be written: ${(cause as Error).message}`
    this.#onError(new SealwireError('audit_unavailable', message, { cause }))
  }

  #retryLater(): void {
    if (this.#isClosed) return
    this.#retryTimer = backgroundTimer(() => {
      this.#resuming = this.#resume().catch(() => this.#retryLater())
    }, RETRY_MS)
  }

  async #resume(): Promise<void> {
    const outage = this.#outage!
    // A log that was only slow goes on. One that failed is replaced.
    await this.#log.head().catch(() => (this.#log = this.#createLog()))
    await this.#writeOwed()
    // This write also shows that the disk works when nothing was owed.
    const count = outage.refusedCalls
    await this.#log.log({ type: 'log-resumed', count })
    this.#outage = undefined
    if (outage.refusedCalls > count)
      this.#owed.push({ type: 'log-resumed', count: outage.refusedCalls - count })
    for (const event of this.#owed.splice(0))
      this.#writeOrOwe(event).catch((error: unknown) => this.#stop(error))
  }

  async #writeOwed(): Promise<void> {
    const writes = this.#owed.splice(0).map((event) => this.#writeOrOwe(event))
    await Promise.allSettled(writes)
    await Promise.all(writes)
  }
}
