// Decides when a message may leave. A message is signed only then, so that it cannot expire while it waits.
import { SealwireError } from '../../errors.js'
import { tooLarge } from '../../internal/fault.js'
import { exceedsUtf8Length } from '../../internal/utf8.js'
import type { Backlog } from './backlog.js'
import type { Allowance } from './protocol.js'
import type { Payload, Writer } from './writer.js'

export interface Link extends Allowance {
  writer: Writer
  /** The most that a record adds to its payload. */
  overheadBytes: number
  encrypts: boolean
}

export interface OutboundEvents {
  /** A message has joined the backlog. */
  onWait(): void
  /** Messages have gone to the socket. */
  onSent(): void
  /** The backlog has passed its limit. */
  onOverflow(error: SealwireError): void
  /** A message is too large for the peer. Nothing may follow it, or the peer would not notice the gap. */
  onOversize(error: SealwireError): void
}

/** Messages are gathered into WebSocket messages of up to this size, well under any runtime's limit. */
const GROUP_BYTES = 262_144
const TAKEN = /* @__PURE__ */ Promise.resolve()

/** Marks a rejection as handled. Otherwise a peer could crash a process that does not await `send`. */
function handled<T>(promise: Promise<T>): Promise<T> {
  promise.catch(() => {})
  return promise
}

/** Encrypted text is written as JSON, and then twice in base64. */
const ENCRYPTED_GROWTH = 16 / 9

function mostBytes(payload: Payload, { overheadBytes, encrypts }: Link): number {
  if (typeof payload !== 'string') return overheadBytes + payload.length
  return overheadBytes + payload.length * (encrypts ? Math.ceil(6 * ENCRYPTED_GROWTH) : 3)
}

function sizeError(payload: Payload, link: Link): SealwireError | undefined {
  if (mostBytes(payload, link) <= link.maxBytes) return undefined
  const room = Math.max(link.maxBytes - link.overheadBytes, 0)
  if (typeof payload !== 'string') return tooLarge(room).toError()
  const [text, limit] = link.encrypts
    ? [JSON.stringify(payload), Math.floor(room / ENCRYPTED_GROWTH)]
    : [payload, room]
  return room === 0 || exceedsUtf8Length(text, limit) ? tooLarge(limit).toError() : undefined
}

export class Outbound {
  readonly #backlog: Backlog
  readonly #events: OutboundEvents
  #link: Link | undefined
  /** Taken in this tick, and not yet signed. */
  #taken: Payload[] = []
  /** Bytes that the peer has not credited. A message counts at its largest until it is signed. */
  #owedBytes = 0
  #unsignedCount = 0
  #refusal: SealwireError | undefined
  #onEmpty: ((writer: Writer) => void) | undefined

  constructor(backlog: Backlog, events: OutboundEvents) {
    this.#backlog = backlog
    this.#events = events
  }

  /** Whether only the peer's credit can let more leave. */
  get isBlocked(): boolean {
    return this.#unsignedCount === 0 && this.#link !== undefined && !this.#hasRoom()
  }

  start(link: Link): void {
    this.#link = link
    this.#advance()
  }

  send(payload: Payload): Promise<void> {
    if (this.#refusal) return handled(Promise.reject(this.#refusal))
    const error = this.#link && sizeError(payload, this.#link)
    if (error) {
      this.#events.onOversize(error)
      return handled(Promise.reject(error))
    }
    if (this.#backlog.size > 0 || !this.#hasRoom()) return handled(this.#wait(payload))
    this.#take(payload)
    return TAKEN
  }

  credit(bytes: number): void {
    this.#owedBytes -= bytes
    this.#advance()
  }

  /** Takes no more, and calls back when all that was sent has gone to the writer. */
  finish(onEmpty: (writer: Writer) => void): void {
    if (this.#refusal) return
    this.#refusal = new SealwireError('closed', 'The channel is closed')
    this.#onEmpty = onEmpty
    this.#advance()
  }

  abort(error: SealwireError): void {
    this.#refusal = error
    this.#onEmpty = undefined
    this.#taken = []
    this.#backlog.rejectAll(error)
  }

  #hasRoom(): boolean {
    return this.#link !== undefined && this.#owedBytes < this.#link.windowBytes
  }

  #wait(payload: Payload): Promise<void> {
    const taken = this.#backlog.push(payload)
    if (this.#backlog.freeBytes >= 0) {
      this.#events.onWait()
    } else {
      const message = `More than ${this.#backlog.maxBytes} bytes are waiting for the peer: await send(), or raise maxBacklogBytes`
      this.#events.onOverflow(new SealwireError('too_large', message))
    }
    return taken
  }

  #take(payload: Payload): void {
    this.#owedBytes += mostBytes(payload, this.#link!)
    this.#unsignedCount++
    if (this.#taken.push(payload) === 1) queueMicrotask(() => this.#flush())
  }

  #advance(): void {
    while (this.#backlog.size > 0 && this.#hasRoom()) {
      const { payload, resolve, reject } = this.#backlog.shift()
      // It may have been sent before the peer's limit was known.
      const error = sizeError(payload, this.#link!)
      if (error) {
        reject(error)
        this.#backlog.rejectAll(error)
        this.#events.onOversize(error)
      } else {
        this.#take(payload)
        resolve()
      }
    }
    const onEmpty = this.#onEmpty
    if (!onEmpty || !this.#link || this.#backlog.size > 0 || this.#taken.length > 0) return
    this.#onEmpty = undefined
    onEmpty(this.#link.writer)
  }

  #flush(): void {
    const link = this.#link!
    const taken = this.#taken
    const limit = Math.min(GROUP_BYTES, link.maxBytes)
    // The writer may call back at once, and that can take more messages. Those wait for the next flush.
    const count = taken.length
    for (let from = 0, to = 0; from < count && taken === this.#taken; from = to) {
      let reserved = mostBytes(taken[to++]!, link)
      while (to < count && reserved + mostBytes(taken[to]!, link) <= limit)
        reserved += mostBytes(taken[to++]!, link)
      const group = taken.slice(from, to)
      link.writer.messages(group, (size) => {
        this.#unsignedCount -= group.length
        this.credit(reserved - size)
        this.#events.onSent()
      })
    }
    this.#taken = this.#taken.slice(count)
    if (this.#taken.length > 0) queueMicrotask(() => this.#flush())
    this.#advance()
  }
}
