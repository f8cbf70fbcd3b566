// When both windows are full and both handlers await `send`, each side waits for the other. Each says so, and so both
// know a deadlock from a slow peer. Then they give way: the handler's sends resolve while their messages are still in
// the backlog, until enough is handled for the peer to send again. Giving way never overflows the backlog.
import { SealwireError } from '../../errors.js'
import { type Timer, backgroundTimer } from '../../internal/deadline.js'
import type { Backlog } from './backlog.js'
import type { ChannelSettings } from './options.js'
import type { Standstill } from './protocol.js'

export interface DeadlockParts {
  backlog: Backlog
  settings: ChannelSettings
  peerMaxBytes: number
  /** Whether a handler is running while both windows are full. */
  isBlocked(): boolean
  /** Missing for a 0.1.0 peer, which neither takes nor gives such news. */
  tell: ((standstill: Standstill, onTold: () => void) => void) | undefined
  onFailure(error: SealwireError): void
}

/** How long nothing must move before a 0.1.0 peer's handler is taken to wait too. */
const OLD_PEER_WAIT_MS = 50
/** The same for our own handler, if no send looks like its own. It is probably slow, but may await an earlier one. */
const DOUBT_WAIT_MS = 1000
/** The part of a window that such a handler's call may release after each wait. */
const DOUBT_SHARE = 1 / 16

export class DeadlockBreaker {
  readonly #parts: DeadlockParts
  /** Kept free for the next send of the handler, and of one other sender. */
  readonly #reserveBytes: number
  /** Each holds until the side that said it sends another message. */
  #ours: Standstill | undefined
  #theirs: Standstill | undefined
  #isStuckTold = false
  /** Both last until the peer sends another message. */
  #isGivingWay = false
  #isInDoubt = false
  /** For the current call of `onMessage`: what was released, and how much may be. */
  #releasedBytes = 0
  #allowedBytes = 0
  #timer: Timer | undefined
  #onTimer: (() => void) | undefined

  constructor(parts: DeadlockParts) {
    this.#parts = parts
    this.#reserveBytes = Math.min(2 * parts.peerMaxBytes, parts.backlog.maxBytes / 2)
  }

  /** Call it just before `onMessage`. */
  noteHandlerCall(): void {
    const { backlog, settings, isBlocked } = this.#parts
    backlog.noteHandlerCall()
    this.#releasedBytes = 0
    // More than this from one call may well be another loop, which runs while a slow handler waits for other things.
    this.#allowedBytes = settings.windowBytes
    if (this.#isInDoubt && this.#hasRoom() && isBlocked()) backlog.releaseAll(1)
  }

  /** The handler sent before its first `await`, so there is no doubt that it sends. */
  trustHandler(): void {
    this.#allowedBytes = Infinity
  }

  noteSent(): void {
    this.#ours = undefined
    this.#isStuckTold = false
    this.check()
  }

  noteDelivery(): void {
    this.#theirs = undefined
    this.#isGivingWay = this.#isInDoubt = false
  }

  takeStandstill(standstill: Standstill): void {
    this.#theirs = standstill
    this.check()
  }

  /** Call it when a window may have filled, or a send has begun to wait. */
  check(): void {
    const { backlog, settings, isBlocked, tell } = this.#parts
    if (!backlog.hasUnresolved || !isBlocked()) return this.stop()
    const hasRoom = this.#hasRoom()
    // A loop may have used up the allowance before the handler came to send.
    const allowedBytes = this.#allowedBytes * (backlog.hasSeveralRecent ? 2 : 1)
    const isWaiting = backlog.holdsHandler && this.#releasedBytes < allowedBytes

    if (isWaiting && tell && !this.#isInDoubt) {
      if (!hasRoom) this.#tell('stuck')
      else if (!this.#isGivingWay) this.#tell('waiting')
      if (this.#isStuckTold && this.#theirs === 'stuck') return this.#fail()
      this.#isGivingWay ||= this.#theirs !== undefined
      // The peer is slow, or it is its turn to give way.
      if (!hasRoom || !this.#isGivingWay) return this.stop()
    }

    if (!hasRoom) this.#after(settings.stallMs, this.#fail)
    else if (!isWaiting) this.#after(DOUBT_WAIT_MS, this.#releaseAll)
    else if (!this.#isGivingWay) this.#after(OLD_PEER_WAIT_MS, this.#giveWay)
    // The pause lets the call end, so that a loop which was taken for the handler is seen to wait, and is held back.
    else if (this.#releasedBytes > 0) this.#after(0, this.#release)
    else this.#release()
  }

  /** Call it when either side has handled a message. */
  restart(): void {
    this.stop()
    this.check()
  }

  stop(): void {
    if (!this.#onTimer) return
    clearTimeout(this.#timer)
    this.#onTimer = undefined
  }

  #hasRoom(): boolean {
    return this.#parts.backlog.freeBytes >= this.#reserveBytes
  }

  #tell(standstill: Standstill): void {
    if (this.#ours === standstill) return
    this.#ours = standstill
    // The channel fails only after this has left, so that the peer can give the same reason.
    this.#parts.tell!(standstill, () => {
      this.#isStuckTold = standstill === 'stuck' && this.#ours === 'stuck'
      if (this.#isStuckTold) this.check()
    })
  }

  #after(waitMs: number, onTimer: () => void): void {
    if (this.#onTimer === onTimer) return
    this.stop()
    this.#onTimer = onTimer
    this.#timer = backgroundTimer(() => {
      this.#onTimer = undefined
      onTimer()
    }, waitMs)
  }

  readonly #giveWay = (): void => {
    this.#isGivingWay = true
    this.check()
  }

  readonly #release = (): void => {
    this.#releasedBytes += this.#parts.backlog.releaseOne()
    this.check()
  }

  readonly #releaseAll = (): void => {
    const { backlog, settings } = this.#parts
    if (!backlog.holdsHandler)
      this.#allowedBytes = Math.min(this.#allowedBytes, settings.windowBytes * DOUBT_SHARE)
    this.#isGivingWay = this.#isInDoubt = true
    this.#releasedBytes = 0
    backlog.releaseAll(0)
    this.check()
  }

  readonly #fail = (): void => {
    const { backlog, onFailure } = this.#parts
    const message = `Both sides are waiting to send, and the replies do not fit in ${backlog.maxBytes} bytes: raise maxBacklogBytes, or lower windowBytes`
    onFailure(new SealwireError('too_large', message))
  }
}
