import type { KeyInput } from '../../crypto/key-formats.js'
import { KeyImporter } from '../../crypto/keys.js'
import type { CryptoProvider } from '../../crypto/provider.js'
import { requireProvider } from '../../crypto/web-crypto.js'
import { SealwireError } from '../../errors.js'
import { optionChecker } from '../../internal/option-names.js'
import { type Clock, checkedClock, invalidArgument, requireInteger } from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import type { Telemetry, TelemetryEvent } from '../../messaging/telemetry.js'
import { type AuditHead, GENESIS, requireHead } from './chain.js'
import { type AuditEntry, type AuditEvent, type UnchainedEntry, clip, draftEntry } from './entry.js'
import { type AuditQuery, queryLines } from './query.js'
import { type AuditStore, MemoryAuditStore } from './store.js'
import { type AuditChainResult, verifyAuditChain, verifyAuditEntry } from './verify.js'
import { ChainWriter } from './writer.js'

export interface AuditLogOptions {
  /** How many of the newest entries a log in memory holds. Default 10,000. */
  maxEntries?: number
  /** Where to keep entries instead of in memory. */
  store?: AuditStore
  /**
   * How many bytes of entries may wait to be signed and stored. Default 32 MiB. Refused messages may use only an
   * eighth of it.
   */
  maxBacklogBytes?: number
  /** Called once if signing or storing fails. The log accepts no entries after that. Default: `console.error`. */
  onError?: (error: unknown) => void
  /** Default: WebCrypto. */
  crypto?: CryptoProvider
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
const REJECTIONS_SHARE = 1 / 8
const MAX_UNVERIFIED_LENGTH = 256

export const checkAuditLogOptions = /* @__PURE__ */ optionChecker<AuditLogOptions>({
  maxEntries: ['capacity', 'limit', 'maxSize'],
  store: ['storage'],
  maxBacklogBytes: ['backlog', 'backlogBytes'],
  onError: ['errorHandler'],
  crypto: ['provider', 'cryptoProvider'],
  now: ['clock'],
})

function eventOf({ phase, sender, messageId, code, reason }: TelemetryEvent): AuditEvent {
  if (phase === 'accepted') return { type: 'verify-ok', sender, envelopeId: messageId }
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
  /** How many messages `telemetry` could not log, because the backlog was full or the log had stopped. */
  dropped = 0
  readonly #crypto: CryptoProvider
  readonly #now: Clock
  readonly #store: AuditStore
  readonly #writer: ChainWriter
  readonly #maxBacklogBytes: number
  #unrecorded = { accepted: 0, rejected: 0 }
  #closing: Promise<AuditHead> | undefined

  constructor(privateKey: KeyInput, options: AuditLogOptions = {}) {
    checkAuditLogOptions(options)
    const { maxBacklogBytes = DEFAULT_BACKLOG_BYTES, onError = console.error } = options
    if (typeof onError !== 'function') throw invalidArgument('onError must be a function')
    this.#maxBacklogBytes = requireInteger('maxBacklogBytes', maxBacklogBytes, { unit: 'bytes' })
    this.#crypto = requireProvider(options.crypto)
    this.#now = checkedClock(options.now)
    this.#store = storeOf(options)
    this.#writer = new ChainWriter({
      signer: new KeyImporter(this.#crypto).signer({ alg: 'ED25519', privateKey }),
      store: this.#store,
      onStored: () => this.#recordGap(),
      onError,
    })
  }

  /** Resolves once the entry is signed and stored. Entries keep the order of the calls. */
  log(event: AuditEvent): Promise<AuditEntry> {
    return new Promise((resolve, reject) => {
      if (this.#closing) throw new SealwireError('closed', 'The audit log is closed')
      if (!this.#hasRoom(1))
        throw new SealwireError('audit_backlog_full', 'The audit log is behind: await earlier entries first')
      const draft = this.#draft(event)
      this.#writer.add(JSON.stringify(draft), {
        resolve: (prevHash, entrySignature) => resolve(Object.assign(draft, { prevHash, entrySignature })),
        reject,
      })
    })
  }

  /**
   * Pass it as a receiver's `telemetry`. While the backlog is full it only counts messages, and logs the count
   * later.
   */
  readonly telemetry: Telemetry = (event) => {
    if (event.phase === 'decoded') return
    const isAccepted = event.phase === 'accepted'
    if (!this.#closing && !this.#writer.failure && this.#hasRoom(isAccepted ? 1 : REJECTIONS_SHARE)) {
      // Only the JSON is kept: the event's strings may be slices that keep a whole message alive.
      this.#writer.add(JSON.stringify(this.#draft(eventOf(event))))
    } else {
      this.dropped++
      this.#unrecorded[isAccepted ? 'accepted' : 'rejected']++
    }
  }

  /** Waits until all that was logged so far is stored, and gives the head to keep elsewhere. */
  head(): Promise<AuditHead> {
    if (this.#closing) return this.#closing
    this.#recordGap()
    return new Promise((resolve, reject) =>
      this.#writer.add(undefined, { resolve: () => resolve({ ...this.#writer.head }), reject }),
    )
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
    return (this.#closing ??= this.head().finally(() => this.#store.close?.()))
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
    if (accepted + rejected === 0 || this.#closing) return
    this.#unrecorded = { accepted: 0, rejected: 0 }
    const failReason = `audit_backlog_full: ${accepted} accepted and ${rejected} rejected messages went unrecorded`
    this.#writer.add(JSON.stringify(this.#draft({ type: 'rate-limited', failReason })))
  }
}

/** A log in memory, or in `options.store`. For a file, use `openAuditLog` from `sealwire/node`. */
export function createAuditLog(privateKey: KeyInput, options?: AuditLogOptions): AuditLog {
  return new AuditLog(privateKey, options)
}
