// Tells a dead or stuck peer from a slow one, and lets the peer tell the same of this side.
import { SealwireError } from '../../errors.js'
import { type WebSocketLike, isOpen } from '../../internal/socket.js'
import { Watchdog, type WatchdogParts } from '../../internal/watchdog.js'
import type { ChannelSettings } from './options.js'
import type { Writer } from './writer.js'

export interface LivenessParts {
  socket: WebSocketLike & { ping?(): void; on?(type: 'pong', listener: () => void): void }
  writer: Writer
  settings: ChannelSettings
  /** From the peer's offer. A peer that made none would refuse a ping or a pong. */
  peerHeartbeatMs: number | undefined
  onTimeout(error: SealwireError): void
}

const MISSED_HEARTBEATS = 3
/** The parts into which each wait for closing is divided. */
const CLOSING_INTERVALS = 10

/** How often this side must hear from a busy peer, so that neither an open nor a closing channel times out. */
export const heartbeatToOffer = ({ heartbeatMs, timeoutMs }: ChannelSettings): number =>
  Math.min(heartbeatMs, Math.ceil(timeoutMs / MISSED_HEARTBEATS))

export class Liveness {
  readonly #parts: LivenessParts
  #heartbeat: Watchdog | undefined
  #closingSilence: Watchdog | undefined
  #closingStall: Watchdog | undefined
  #handledCount = 0
  #peerHandledCount = 0
  #pongDueAtMs = Infinity
  /** Set while a pong is being signed. */
  #pong: Promise<void> | undefined
  #finishPong: (() => void) | undefined

  constructor(parts: LivenessParts) {
    this.#parts = parts
  }

  start(): void {
    const { peerHeartbeatMs, settings } = this.#parts
    this.#pongDueAtMs = Date.now() + (peerHeartbeatMs ?? Infinity)
    this.#heartbeat = this.#watch(`The peer was silent for ${MISSED_HEARTBEATS * settings.heartbeatMs} ms`, {
      intervalMs: settings.heartbeatMs,
      // A 0.1.0 peer may be silent, but pings keep a proxy from closing its connection.
      intervals: peerHeartbeatMs ? MISSED_HEARTBEATS : Infinity,
      onInterval: () => this.#ping(),
    })
  }

  startClosing(): void {
    const { socket, peerHeartbeatMs, settings } = this.#parts
    const { timeoutMs, stallMs } = settings
    // The socket's own pong is unsigned, so it counts only for a peer that has no other, and never as progress.
    if (!peerHeartbeatMs) socket.on?.('pong', () => this.noteRecord())
    this.#closingSilence = this.#watch(
      `Closing the channel failed: the peer was silent for ${timeoutMs} ms`,
      {
        intervalMs: timeoutMs / CLOSING_INTERVALS,
        intervals: CLOSING_INTERVALS,
        onInterval: () => this.#ping(),
      },
    )
    this.#closingStall = this.#watch(`Closing the channel failed: no message was handled for ${stallMs} ms`, {
      intervalMs: stallMs / CLOSING_INTERVALS,
      intervals: CLOSING_INTERVALS,
    })
  }

  noteRecord(): void {
    this.#heartbeat?.reset()
    this.#closingSilence?.reset()
  }

  /** Either side has handled a message. */
  noteProgress(): void {
    this.#closingSilence?.reset()
    this.#closingStall?.reset()
  }

  /** Gives whether the peer has handled anything since its last pong. */
  takePong(handledCount: number): boolean {
    if (handledCount <= this.#peerHandledCount) return false
    this.#peerHandledCount = handledCount
    return true
  }

  /**
   * Handlers that never yield keep pings from being read. So a pong that is due goes out between two of them, and
   * the second must wait for the result.
   */
  countHandled(): Promise<void> | undefined {
    this.#handledCount++
    return Date.now() >= this.#pongDueAtMs ? this.sendPong() : undefined
  }

  sendPong(): Promise<void> {
    const { writer, peerHeartbeatMs } = this.#parts
    if (this.#pong) return this.#pong
    this.#pongDueAtMs = Date.now() + peerHeartbeatMs!
    const pong = (this.#pong = new Promise<void>((resolve) => (this.#finishPong = resolve)))
    writer.control({ type: 'pong', handledCount: this.#handledCount }, () => {
      this.#pong = undefined
      this.#finishPong!()
    })
    return pong
  }

  stop(): void {
    for (const watchdog of [this.#heartbeat, this.#closingSilence, this.#closingStall]) watchdog?.stop()
    this.#pongDueAtMs = Infinity
    this.#finishPong?.()
  }

  #ping(): void {
    const { socket, writer, peerHeartbeatMs } = this.#parts
    if (peerHeartbeatMs) writer.control({ type: 'ping' })
    else if (isOpen(socket)) socket.ping?.()
  }

  #watch(message: string, parts: Omit<WatchdogParts, 'onExpiry'>): Watchdog {
    const onExpiry = (): void => this.#parts.onTimeout(new SealwireError('timeout', message))
    return new Watchdog({ ...parts, onExpiry }).start()
  }
}
