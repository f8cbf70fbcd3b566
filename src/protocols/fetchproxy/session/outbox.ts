// Puts messages on the socket in order, and holds work back while the peer is behind with reading.
import { SealwireError } from '../../../errors.js'
import { backgroundTimer } from '../../../internal/deadline.js'
import type { MaybePromise } from '../../../internal/maybe-promise.js'
import { SerialQueue } from '../../../internal/serial-queue.js'
import { type WebSocketLike, isOpen } from '../../../internal/socket.js'

export interface OutboxEvents {
  /** Work that waited has gone on, so the peer is reading. */
  onRoom(): void
  onError(error: unknown): void
}

const FULL_BYTES = 4 * 1_048_576
/** Pongs and refusals do not wait for room. A peer that keeps to the limit on requests causes far fewer. */
const MAX_SENT_WHILE_FULL = 4096
/** A WebSocket has no event for a buffer that has drained. */
const POLL_MS = 5

export class Outbox {
  readonly #socket: WebSocketLike
  readonly #events: OutboxEvents
  readonly #writes: SerialQueue
  readonly #waiting = new Set<() => void>()
  #sealingBytes = 0
  #sentWhileFull = 0
  #isPolling = false

  constructor(socket: WebSocketLike, events: OutboxEvents) {
    this.#socket = socket
    this.#events = events
    this.#writes = new SerialQueue(events.onError)
  }

  get isFull(): boolean {
    return (this.#socket.bufferedAmount ?? 0) + this.#sealingBytes >= FULL_BYTES
  }

  /** `size` stands for the message while it is being sealed. */
  send(message: MaybePromise<string>, size: number): void {
    this.#sentWhileFull = this.isFull ? this.#sentWhileFull + 1 : 0
    if (this.#sentWhileFull > MAX_SENT_WHILE_FULL)
      this.#events.onError(new SealwireError('busy', 'The peer keeps sending, but does not read'))
    this.#sealingBytes += size
    this.#writes.addResult(message, (text) => {
      this.#sealingBytes -= size
      if (isOpen(this.#socket)) this.#socket.send(text)
    })
  }

  /** Runs tasks in order, each when there is room. A task must not throw. */
  whenRoom(task: () => void): void {
    if (this.#writes.isStopped) return
    if (this.#waiting.size === 0 && !this.isFull) return task()
    this.#waiting.add(task)
    if (!this.#isPolling) this.#poll()
  }

  cancel(task: () => void): void {
    this.#waiting.delete(task)
  }

  stop(): void {
    this.#writes.stop()
    this.#waiting.clear()
  }

  #poll(): void {
    this.#isPolling = this.#waiting.size > 0
    if (this.#isPolling) backgroundTimer(() => this.#runWaiting(), POLL_MS)
  }

  #runWaiting(): void {
    for (const task of this.#waiting) {
      if (this.isFull) break
      this.#waiting.delete(task)
      this.#events.onRoom()
      task()
    }
    this.#poll()
  }
}
