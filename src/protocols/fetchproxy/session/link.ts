// One WebSocket connection, for either role: it reads, orders and sends frames, and keeps the deadlines.
import { type ErrorCode, SealwireError } from '../../../errors.js'
import { viewBytes } from '../../../internal/bytes.js'
import type { MaybePromise } from '../../../internal/maybe-promise.js'
import { SerialQueue } from '../../../internal/serial-queue.js'
import { type WebSocketLike, adoptSocket, closeSocket, socketClosed } from '../../../internal/socket.js'
import { limitUntilProved } from '../../../internal/unproved-sockets.js'
import { decodeUtf8, exceedsUtf8Length } from '../../../internal/utf8.js'
import { Watchdog } from '../../../internal/watchdog.js'
import type { Frame } from '../frames.js'
import type { InnerFrame } from '../inner-frames.js'
import { MAX_FRAME_BYTES } from '../seal.js'
import type { Channel, Opened } from './channel.js'
import { type InvalidMessage, MAX_HANDSHAKE_BYTES, readMessage } from './messages.js'
import type { Session, Settings } from './options.js'
import { Outbox } from './outbox.js'

/** What the link passes to a role. `out-of-step` means that several frames in a row did not decrypt. */
export type LinkEvent = Exclude<Frame, { type: 'frame' }> | InvalidMessage | { type: 'out-of-step' }

/** Handles decrypted requests or responses. `onInner` gives false for a frame that it did not expect. */
export interface InnerFrameHandler {
  onInner(inner: Extract<InnerFrame, { id: number }>): boolean
  onInvalid(id: number, error: Error): void
}

const MAX_HELD_MESSAGES = 4096
/** A hello, the messages that may be held behind it, and one more. */
const MAX_UNPROVED_BYTES = 4 * MAX_HANDSHAKE_BYTES
/** The least silence that ends a session, so that frequent pings do not make it fragile. */
const MIN_SILENCE_MS = 30_000
const FAILURES_OUT_OF_STEP = 3
const POLICY_VIOLATION = 1008
const CLOSE_CODES: Partial<Record<ErrorCode, number>> = {
  closed: 1000,
  malformed: 1002,
  unsupported_version: 1002,
  too_large: 1009,
  missing_dependency: 1011,
}

export class Link {
  readonly outbox: Outbox
  readonly #socket: WebSocketLike
  readonly #settings: Settings
  readonly #ended = new AbortController()
  // Several frames may be in the cipher at once, and this keeps them in order. Any failure ends the link, so that
  // no error escapes into the socket's listeners.
  readonly #inbox = new SerialQueue((error) => this.end(error))
  readonly #liftStrangerLimit: () => void
  /**
   * Messages that arrived while the role was handling the last event. They wait, because that event may change the
   * key.
   */
  readonly #held: string[] = []
  #heldLength = 0
  #waiting: { resolve(event: LinkEvent): void; reject(reason: unknown): void } | undefined
  #channel: Channel | undefined
  #innerHandler: InnerFrameHandler | undefined
  #failuresInARow = 0
  #deadline: ReturnType<typeof setTimeout> | undefined
  #heartbeat: Watchdog | undefined

  /** Aborted when the link ends, with the reason. */
  readonly signal = this.#ended.signal
  readonly closed = new Promise<SealwireError>((resolve) => {
    this.signal.addEventListener('abort', () => resolve(this.signal.reason as SealwireError))
  })

  constructor(socket: WebSocketLike, settings: Settings) {
    this.#socket = adoptSocket(socket)
    this.#settings = settings
    this.outbox = new Outbox(socket, {
      onRoom: () => this.#heartbeat?.reset(),
      onError: (error) => this.end(error),
    })
    this.#liftStrangerLimit = limitUntilProved(socket, MAX_UNPROVED_BYTES, (error) => this.end(error))
    socket.addEventListener('message', ({ data }) => this.#arrive(data))
    socket.addEventListener('close', ({ code, reason }) => {
      const error = new SealwireError(
        'closed',
        `The socket closed with code ${code} ${JSON.stringify(reason)}`,
      )
      // Queued behind the frames that are still being decrypted, so that a last answer is not lost.
      this.#inbox.add(() => this.end(error))
    })
  }

  /** Gives the result of `work`, unless the link ends first. If `work` fails, it ends the link. */
  run<T>(work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      work.then(resolve, (error) => this.end(error))
      void this.closed.then(reject)
    })
  }

  /**
   * Passes every further event to `handle`, one at a time, for as long as the link lasts. The peer's first frame may
   * take `firstFrameGraceMs` longer than the others.
   */
  serve(
    innerHandler: InnerFrameHandler,
    firstFrameGraceMs: number,
    handle: (event: LinkEvent) => MaybePromise<void>,
  ): Pick<Session, 'closed' | 'close'> {
    this.signal.throwIfAborted()
    this.#innerHandler = innerHandler
    this.#startHeartbeat(firstFrameGraceMs)
    const loop = async (): Promise<never> => {
      for (;;) await handle(await this.next())
    }
    loop().catch((error) => this.end(error))
    return { closed: this.closed, close: () => this.end(socketClosed()) }
  }

  next(): Promise<LinkEvent> {
    return new Promise((resolve, reject) => {
      this.signal.throwIfAborted()
      this.#waiting = { resolve, reject }
      while (this.#waiting && this.#held.length > 0) {
        const message = this.#held.shift()!
        this.#heldLength -= message.length
        this.#take(message)
      }
    })
  }

  /** Starts a deadline that ends the link. The next `expectWithin` or `useChannel` cancels it. */
  expectWithin(timeoutMs: number, what: string): void {
    this.signal.throwIfAborted()
    clearTimeout(this.#deadline)
    this.#deadline = setTimeout(
      () => this.end(new SealwireError('timeout', `Waited ${timeoutMs} ms for ${what}`)),
      timeoutMs,
    )
  }

  useChannel(channel: Channel): void {
    this.signal.throwIfAborted()
    clearTimeout(this.#deadline)
    this.#liftStrangerLimit()
    this.#heartbeat?.reset()
    this.#channel = channel
    this.#failuresInARow = 0
  }

  send(frame: Frame): void {
    this.outbox.send(JSON.stringify(frame), 0)
  }

  /**
   * Seals and sends a frame. Frames go out in `seq` order, because the peer drops one that arrives after a later
   * one.
   */
  sendSealed(json: string): void {
    if (this.#channel) this.outbox.send(this.#channel.seal(json), json.length)
  }

  /** Reports an ignored frame to `onDrop`. */
  drop(error: Error): void {
    this.#settings.onDrop?.(error as SealwireError)
  }

  end(cause: unknown): void {
    if (this.signal.aborted) return
    const error =
      cause instanceof SealwireError ? cause : new SealwireError('closed', 'The session failed', { cause })
    clearTimeout(this.#deadline)
    this.#heartbeat?.stop()
    this.#channel = undefined
    this.#inbox.stop()
    this.outbox.stop()
    this.#held.length = 0
    this.#waiting?.reject(error)
    this.#waiting = undefined
    this.#ended.abort(error)
    // The peer may be unauthenticated, so it is told only the error's code. A version mismatch is explained in full.
    const reason = error.code === 'unsupported_version' ? error.message : error.code
    closeSocket(this.#socket, CLOSE_CODES[error.code] ?? POLICY_VIOLATION, reason)
  }

  #startHeartbeat(graceMs: number): void {
    const { keepAliveMs } = this.#settings
    const intervals = Math.max(3, Math.ceil(MIN_SILENCE_MS / keepAliveMs))
    const message = `The peer was silent, or read nothing, for ${intervals * keepAliveMs} ms`
    this.#heartbeat = new Watchdog({
      intervalMs: keepAliveMs,
      intervals,
      firstIntervals: intervals + Math.ceil(graceMs / keepAliveMs),
      onInterval: () => this.outbox.isFull || this.sendSealed('{"type":"ping"}'),
      onExpiry: () => this.end(new SealwireError('timeout', message)),
    }).start()
  }

  #arrive(data: unknown): void {
    if (this.signal.aborted) return
    const message = typeof data === 'string' ? data : (decodeUtf8(viewBytes(data)!) ?? '')
    const limit = this.#channel ? MAX_FRAME_BYTES : MAX_HANDSHAKE_BYTES
    if (exceedsUtf8Length(message, limit))
      return this.end(new SealwireError('too_large', `A message is over ${limit} bytes`))
    if (this.#waiting) return this.#take(message)
    this.#heldLength += message.length
    if (this.#held.push(message) > MAX_HELD_MESSAGES || this.#heldLength > 2 * limit)
      this.end(new SealwireError('busy', 'Too much arrived during the handshake'))
  }

  #take(message: string): void {
    const opened = this.#channel?.tryOpenFast(message)
    if (opened) return this.#inbox.addResult(opened, this.#deliver)
    const event = readMessage(message)
    if (event.type !== 'frame') return this.#wake(event)
    if (this.#channel) this.#inbox.addResult(this.#channel.open(event), this.#deliver)
  }

  #wake(event: LinkEvent): void {
    this.#waiting?.resolve(event)
    this.#waiting = undefined
  }

  readonly #deliver = (opened: Opened): void => {
    if (opened.stage === 'decrypt-failed') {
      if (++this.#failuresInARow % FAILURES_OUT_OF_STEP === 0) this.#wake({ type: 'out-of-step' })
    } else if (opened.stage !== 'dropped') {
      this.#failuresInARow = 0
      // A peer that talks but does not read is given up too.
      if (!this.outbox.isFull) this.#heartbeat?.reset()
    }

    if (opened.stage === 'ok') return this.#dispatch(opened.inner)
    if (opened.stage === 'validation-failed' && opened.recoveredId)
      this.#innerHandler?.onInvalid(opened.recoveredId, opened.error)
    this.drop(opened.error)
  }

  #dispatch(inner: InnerFrame): void {
    if (inner.type === 'ping') this.sendSealed('{"type":"pong"}')
    else if (inner.type !== 'pong' && !this.#innerHandler?.onInner(inner))
      this.drop(new SealwireError('binding_mismatch', `Nothing awaits ${inner.type} ${inner.id}`))
  }
}
