import { SealwireError } from '../../errors.js'
import { requireTimeout, withDeadline } from '../../internal/deadline.js'
import { invalidArgument } from '../../internal/options.js'
import { type Commands, type RedisClient, commandsOf } from './client.js'

export interface RedisOptions {
  /** Put before every key. */
  keyPrefix?: string
  /** How long a call may take, whatever the client's own settings. Default one second. */
  timeoutMs?: number
  /** Told why a call failed. By default only a Redis that evicts is reported, once, on the console. */
  onDegraded?: (error: SealwireError) => unknown
}

const RECHECK_MS = 10_000
const TIMEOUTS_BEFORE_PAUSE = 8
/** Redis answered, and the answer is no: the command is forbidden, renamed or unknown. */
const REFUSAL = /^(?:NOPERM|ERR) /

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : 'no reason given')

function toStoreError(cause: unknown): SealwireError {
  if (cause instanceof SealwireError) return cause
  const reason = messageOf(cause)
  const code = /\bOOM /.test(reason) ? 'store_full' : 'store_unavailable'
  // The client's own error is left out: it can carry the arguments of a command, such as AUTH.
  return new SealwireError(code, `Redis failed: ${reason}`)
}

function warnOnceOfEviction(): (error: SealwireError) => void {
  let hasWarned = false
  return (error) => {
    if (hasWarned || error.code !== 'store_evicts') return
    hasWarned = true
    console.warn(`Sealwire is refusing every message. ${error.message}`)
  }
}

/** Runs scripts under a deadline, and only on a Redis that will keep what they write. */
export class Connection {
  readonly keyPrefix: string
  readonly isCluster: boolean
  /** What the last check found. */
  isEvicting = false
  readonly #commands: Commands
  readonly timeoutMs: number
  readonly #onDegraded: (error: SealwireError) => unknown
  readonly #unsafePolicy: RegExp
  #isTrusted = false
  #timeoutsInARow = 0
  #recheckAt = 0
  #checking: Promise<void> | undefined

  constructor(client: RedisClient, options: RedisOptions, defaultPrefix: string, unsafePolicy: RegExp) {
    const { keyPrefix = defaultPrefix, timeoutMs = 1000, onDegraded = warnOnceOfEviction() } = options
    if (typeof keyPrefix !== 'string') throw invalidArgument('keyPrefix must be a string')
    if (typeof onDegraded !== 'function') throw invalidArgument('onDegraded must be a function')
    this.#commands = commandsOf(client)
    this.keyPrefix = keyPrefix
    this.isCluster = this.#commands.isCluster
    this.timeoutMs = requireTimeout(timeoutMs)
    this.#onDegraded = onDegraded
    this.#unsafePolicy = unsafePolicy
  }

  /** Rejects unless every master answers and none says that it evicts. */
  check(): Promise<void> {
    return (this.#checking ??= withDeadline(this.#readPolicies(), this.timeoutMs, 'Redis')
      .catch((cause) => Promise.reject(toStoreError(cause)))
      .finally(() => (this.#checking = undefined)))
  }

  /** Rejects with a `SealwireError`. The script may run all the same: `onLateReply` is called if it is seen to. */
  run(script: string, keys: string[], values: string[], onLateReply?: () => void): Promise<unknown> {
    const reply = this.#send(script, keys, values)
    return withDeadline(reply, this.timeoutMs, 'Redis').then(
      (value) => {
        this.#timeoutsInARow = 0
        return value
      },
      (cause) => {
        reply.then(onLateReply, () => {})
        throw this.#noteFailure(toStoreError(cause))
      },
    )
  }

  #noteFailure(error: SealwireError): SealwireError {
    // Another server may answer next time.
    this.#recheckAt = 0
    // A client keeps every command that is unanswered, without limit, so nothing more is sent until a check
    // succeeds. Not in a Cluster, where one dead master would then stop the others.
    if (error.code === 'timeout' && !this.isCluster && ++this.#timeoutsInARow >= TIMEOUTS_BEFORE_PAUSE)
      this.#isTrusted = false
    // An observer must not change a verdict.
    Promise.resolve(error)
      .then(this.#onDegraded)
      .catch(() => {})
    return error
  }

  async #send(script: string, keys: string[], values: string[]): Promise<unknown> {
    if (!this.#isTrusted) await this.check()
    else if (performance.now() > this.#recheckAt) this.check().catch(() => {})
    return this.#commands.evaluate(script, keys, values)
  }

  async #readPolicies(): Promise<void> {
    this.#recheckAt = performance.now() + RECHECK_MS
    const masters = await this.#commands.masters()
    const reports = await Promise.all(
      masters.map((master) =>
        master.info('memory').catch((error) => (REFUSAL.test(messageOf(error)) ? '' : Promise.reject(error))),
      ),
    )
    const unsafe = reports
      .map((report) => /^maxmemory_policy:(\S+)/m.exec(String(report))?.[1])
      .find((policy) => policy !== undefined && this.#unsafePolicy.test(policy))
    this.isEvicting = unsafe !== undefined
    this.#isTrusted = !this.isEvicting
    if (this.#isTrusted) return
    throw new SealwireError(
      'store_evicts',
      `Redis has maxmemory-policy ${unsafe}, under which it may drop keys early: set it to noeviction`,
    )
  }
}
