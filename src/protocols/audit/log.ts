import type { KeyInput } from '../../crypto/key-formats.js'
import { KeyImporter } from '../../crypto/keys.js'
import type { CryptoProvider } from '../../crypto/provider.js'
import { requireProvider } from '../../crypto/web-crypto.js'
import { SealwireError } from '../../errors.js'
import { requireDuration } from '../../internal/deadline.js'
import { type Grant, grantIn } from '../../internal/grant.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  type Clock,
  checkedClock,
  invalidArgument,
  requireFunction,
  requireInteger,
} from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import {
  type Telemetry,
  type TelemetryEvent,
  addHold,
  auditHooks,
  reportedSubject,
} from '../../messaging/telemetry.js'
import { type AuditHead, GENESIS, requireHead } from './chain.js'
import {
  type AuditEntry,
  type AuditEvent,
  type UnchainedEntry,
  clip,
  draftEntry,
  grantFields,
} from './entry.js'
import { AuditGate, auditStopped } from './gate.js'
import { type AuditQuery, queryLines } from './query.js'
import { type AuditStore, MemoryAuditStore } from './store.js'
import { type AuditChainResult, verifyAuditChain, verifyAuditEntry } from './verify.js'
import { ChainWriter } from './writer.js'

/** What `createAuditLog` takes. */
export interface AuditLogOptions {
  /** How many of the newest entries a log in memory holds. Default 10,000. */
  maxEntries?: number
  /** Where to keep entries instead of in memory. */
  store?: AuditStore
  /**
   * How many bytes of entries may wait to be signed and stored. Default 32 MiB. Receivers wait once half of it is
   * used, and refused messages may use only an eighth.
   */
  maxBacklogBytes?: number
  /** How long a message waits for room before it is refused as `audit_unavailable`. Default 5 seconds. */
  maxWaitMs?: number
  /** Called once if signing or storing fails. The log accepts no entries after that. Default: `console.error`. */
  onError?: (error: unknown) => void
  /** The provider of the cryptography. Default: WebCrypto. */
  crypto?: CryptoProvider
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock
}

/** The lines that a log holds, with the heads before and after them, as `verifyAuditChain` takes them. */
export interface AuditSnapshot {
  from: AuditHead
  head: AuditHead
  lines: Iterable<string> | AsyncIterable<string>
}

const DEFAULT_MAX_ENTRIES = 10_000
const DEFAULT_BACKLOG_BYTES = 32 * 1_048_576
const DEFAULT_WAIT_MS = 5000
const REJECTIONS_SHARE = 1 / 8
/** The rest is left for `log()`, and for messages that are already being claimed. */
const RECEIVERS_SHARE = 1 / 2
const MAX_UNVERIFIED_LENGTH = 256

export const checkAuditLogOptions = /* @__PURE__ */ optionChecker<AuditLogOptions>({
  maxEntries: ['capacity', 'limit', 'maxSize'],
  store: ['storage'],
  maxBacklogBytes: ['backlog', 'backlogBytes'],
  maxWaitMs: ['timeoutMs', 'waitMs'],
  onError: ['errorHandler'],
  crypto: ['provider', 'cryptoProvider'],
  now: ['clock'],
})

function eventOf(
  { phase, sender, messageId, code, reason }: TelemetryEvent,
  grant: Grant | undefined,
): AuditEvent {
  if (phase === 'accepted') return { type: 'verify-ok', sender, envelopeId: messageId, ...grantFields(grant) }
  const [claimedSender, envelopeId, failReason] = [sender, messageId, `${code}: ${reason}`].map(
    (text) => text && clip(text, MAX_UNVERIFIED_LENGTH),
  )
  return { type: 'verify-fail', sender: claimedSender, envelopeId, failReason }
}

function storeOf({ store, maxEntries }: AuditLogOptions): AuditStore {
  if (store === undefined)
    return new MemoryAuditStore(requireInteger('maxEntries', maxEntries ?? DEFAULT_MAX_ENTRIES))
  if (maxEntries !== undefined)
    throw invalidArgument('maxEntries is for a log in memory, not one with a store')
  requireHead('store.head', store?.head)
  return store
}

/** A signed, hash-chained log. Each read waits until the entries logged before it are stored. */
export class AuditLog {
  /** How many events `telemetry` could not log: rejections in a flood, or any after the log has stopped. */
  dropped = 0
  readonly #crypto: CryptoProvider
  readonly #now: Clock
  readonly #store: AuditStore
  readonly #writer: ChainWriter
  readonly #gate: AuditGate
  readonly #maxBacklogBytes: number
  #unrecorded = { accepted: 0, rejected: 0 }
  #closing: Promise<AuditHead> | undefined
  /** Set once `close` has waited for the messages that were being claimed. */
  #isSealed = false

  constructor(privateKey: KeyInput, options: AuditLogOptions = {}) {
    checkAuditLogOptions(options)
    const { maxBacklogBytes = DEFAULT_BACKLOG_BYTES, onError = console.error } = options
    requireFunction('onError', onError)
    this.#maxBacklogBytes = requireInteger('maxBacklogBytes', maxBacklogBytes, { unit: 'bytes' })
    this.#crypto = requireProvider(options.crypto)
    this.#now = checkedClock(options.now)
    this.#store = storeOf(options)
    this.#writer = new ChainWriter({
      signer: new KeyImporter(this.#crypto).signer({ alg: 'ED25519', privateKey }),
      store: this.#store,
      onStored: () => {
        this.#recordGap()
        this.#gate.wake()
      },
      onError: (error) => {
        this.#gate.stop()
        onError(error)
      },
    })
    this.#gate = new AuditGate({
      maxWaitMs: requireDuration('maxWaitMs', options.maxWaitMs ?? DEFAULT_WAIT_MS),
      hasRoom: () => this.#hasRoom(RECEIVERS_SHARE) && !this.#writer.isInterrupted,
      watch: (waiting) => this.#writer.watch(waiting),
    })
    auditHooks.add(this.telemetry)
  }

  /** Resolves once the entry is signed and stored. Entries keep the order of the calls. */
  log(event: AuditEvent): Promise<AuditEntry> {
    return this.#writer.watch(
      new Promise<AuditEntry>((resolve, reject) => {
        if (this.#closing) throw new SealwireError('closed', 'The audit log is closed')
        if (!this.#hasRoom(1))
          throw new SealwireError(
            'audit_backlog_full',
            'The audit log is behind: await earlier entries first',
          )
        const draft = this.#draft(event)
        this.#writer.add(JSON.stringify(draft), {
          resolve: (prevHash, entrySignature) => resolve(Object.assign(draft, { prevHash, entrySignature })),
          reject,
        })
      }),
    )
  }

  /**
   * Pass it as a receiver's `telemetry`, or call it with every event from your own hook, before any `await`. The
   * receiver then waits for room in the log before it accepts a message. Rejections in a flood are only counted.
   */
  readonly telemetry: Telemetry = (event) => {
    const subject = reportedSubject()
    if (event.phase === 'decoded') {
      if (subject) addHold(() => this.#gate.enter(subject))
      return
    }
    const isAccepted = event.phase === 'accepted'
    // A message that passed the gate is logged however full the backlog has become since.
    const fits = isAccepted ? this.#gate.hasPassed || this.#hasRoom(1) : this.#hasRoom(REJECTIONS_SHARE)
    const isLogged = fits && !this.#isSealed && !this.#writer.failure
    if (subject) this.#gate.leave(subject, isAccepted)
    if (isLogged) {
      // Only the JSON is kept: the event's strings may be slices that keep a whole message alive.
      this.#writer.add(JSON.stringify(this.#draft(eventOf(event, grantIn(subject)))))
    } else {
      this.dropped++
      this.#unrecorded[isAccepted ? 'accepted' : 'rejected']++
    }
    addHold(() => (isLogged ? undefined : auditStopped()))
  }

  /** Waits until all that was logged so far is stored, and gives the head to keep elsewhere. */
  head(): Promise<AuditHead> {
    return this.#writer.watch(this.#closing ?? this.#flush())
  }

  async snapshot(): Promise<AuditSnapshot> {
    await this.head()
    return { from: this.#store.from ?? GENESIS, head: { ...this.#writer.head }, lines: this.#store.lines() }
  }

  async query(query?: AuditQuery): Promise<AuditEntry[]> {
    return queryLines((await this.snapshot()).lines, query)
  }

  /** How many entries the log holds. */
  async size(): Promise<number> {
    await this.head()
    return this.#writer.head.length - (this.#store.from?.length ?? 0)
  }

  /** Checks one entry's signature. */
  verify(entry: AuditEntry, publicKey: KeyInput): Promise<boolean> {
    return verifyAuditEntry(entry, publicKey, { crypto: this.#crypto })
  }

  /** Verifies all that the log holds, also after it has dropped its oldest entries. */
  async verifyChain(publicKey: KeyInput): Promise<AuditChainResult> {
    const { lines, from, head } = await this.snapshot()
    return verifyAuditChain(lines, publicKey, { from, head, crypto: this.#crypto })
  }

  /** Stores what is waiting, closes the store and gives the last head. */
  close(): Promise<AuditHead> {
    return this.#writer.watch((this.#closing ??= this.#close()))
  }

  async #close(): Promise<AuditHead> {
    this.#gate.stop()
    await this.#gate.drained()
    const head = this.#flush()
    this.#isSealed = true
    return head.finally(() => this.#store.close?.())
  }

  #flush(): Promise<AuditHead> {
    this.#recordGap()
    return new Promise((resolve, reject) =>
      this.#writer.add(undefined, { resolve: () => resolve({ ...this.#writer.head }), reject }),
    )
  }

  #hasRoom(share: number): boolean {
    return this.#writer.backlogBytes < this.#maxBacklogBytes * share
  }

  #draft(event: AuditEvent): UnchainedEntry {
    const nowMs = this.#now()
    return draftEntry(`audit-${nowMs}-${randomHex(5)}`, nowMs, event)
  }

  #recordGap(): void {
    const { accepted, rejected } = this.#unrecorded
    if (accepted + rejected === 0 || this.#isSealed) return
    this.#unrecorded = { accepted: 0, rejected: 0 }
    const failReason = `audit_backlog_full: ${accepted} accepted and ${rejected} rejected messages went unrecorded`
    this.#writer.add(JSON.stringify(this.#draft({ type: 'rate-limited', failReason })))
  }
}

/**
 * Makes a signed, hash-chained log, in memory or in `options.store`. It needs an Ed25519 key. For a file, use
 * `openAuditLog` from `sealwire/node`.
 *
 * @example
 * ```ts
 * import { createReceiver } from 'sealwire'
 * import { createAuditLog } from 'sealwire/audit'
 *
 * const log = createAuditLog(privateKey)
 * const receiver = createReceiver({ id: 'worker', keys, replayCache, telemetry: log.telemetry })
 * await receiver.receive(wire)
 * console.log(await log.query({ type: 'verify-fail' }))
 * ```
 */
export function createAuditLog(privateKey: KeyInput, options?: AuditLogOptions): AuditLog {
  return new AuditLog(privateKey, options)
}
