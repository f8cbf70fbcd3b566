// Verifies the frames of 7h3's WebSocket binding one at a time, in the order of their counter.
// 7h3 sends each frame as soon as it is signed, so a genuine peer's frames can overtake each other. An early one waits.
import { type Envelope, type Receiver, receiverSettings, refuse, unbound } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { viewBytes } from '../../internal/bytes.js'
import { Fault, type Reason, mismatch } from '../../internal/fault.js'
import { parseJson } from '../../internal/json.js'
import type { ErrorHook } from '../../internal/options.js'
import { type WebSocketLike, closeSocket } from '../../internal/socket.js'
import { limitUntilProved } from '../../internal/unproved-sockets.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import { Watchdog } from '../../internal/watchdog.js'
import { originFault } from './plain.js'

/** Only `ws` can be paused. */
export type PausableSocket = WebSocketLike & { pause?(): void; resume?(): void }

export interface FrameReaderParts {
  socket: PausableSocket
  receiver: Receiver
  peer: string | undefined
  reorderMs: number
  maxBacklogBytes: number
  onAccepted(envelope: Envelope): void
  onRefused(error: SealwireError, raw: string): void
  onError: ErrorHook
}

interface Frame {
  text: string
  /** Unverified, so it decides only when the frame is looked at. */
  counter: number
}

/** What a waiting frame is taken to cost in memory, besides its text. */
const FRAME_BYTES = 512
const PAUSE_BYTES = 65_536
/** What may follow a stranger's first frame while that is verified. */
const UNPROVED_EXTRA_BYTES = 4 * PAUSE_BYTES
const POLICY_VIOLATION = 1008

export class FrameReader {
  /** The sender of the first genuine frame, unless it was named. */
  peer: string | undefined
  readonly #parts: FrameReaderParts
  readonly #maxFrameBytes: number
  readonly #liftStrangerLimit: () => void
  #maxHeldBytes: number
  /** Lowest counter first. */
  #frames: Frame[] = []
  #heldBytes = 0
  #next = 1
  #isReading = false
  #isEnded = false
  #gapTimer: Watchdog | undefined

  constructor(parts: FrameReaderParts) {
    this.#parts = parts
    this.peer = parts.peer
    this.#maxFrameBytes = receiverSettings(parts.receiver).maxBytes
    this.#maxHeldBytes = this.#maxFrameBytes + UNPROVED_EXTRA_BYTES
    this.#liftStrangerLimit = limitUntilProved(parts.socket, this.#maxHeldBytes, (error) => this.#end(error))
    parts.socket.addEventListener('message', ({ data }) => this.#add(data))
  }

  #add(data: unknown): void {
    if (this.#isEnded) return
    const bytes = viewBytes(data)
    const text = typeof data === 'string' ? data : ((bytes && decodeUtf8(bytes)) ?? '')
    if (this.#heldBytes + text.length > this.#maxHeldBytes) {
      const fault = new Fault('too_large', `Over ${this.#maxHeldBytes} bytes of frames are waiting`)
      refuse(this.#parts.receiver, fault)
      return this.#end(fault.toError())
    }
    const peeked =
      text.length > this.#maxFrameBytes ? undefined : (parseJson(text) as Partial<Envelope> | null)
    const label = peeked?.body?.correlationId
    const counter = (typeof label === 'string' && Number(label)) || 0
    this.#frames.splice(this.#frames.findLastIndex((frame) => frame.counter <= counter) + 1, 0, {
      text,
      counter,
    })
    this.#heldBytes += text.length + FRAME_BYTES
    if (!this.#isReading) this.#read(false).catch(this.#parts.onError)
    else if (this.#heldBytes > PAUSE_BYTES) this.#parts.socket.pause?.()
  }

  /** With `isOverdue`, the frames that have been waiting are judged as they are. */
  async #read(isOverdue: boolean): Promise<void> {
    this.#isReading = true
    try {
      while (this.#frames[0] && (isOverdue || this.#frames[0].counter <= this.#next)) {
        const { text } = this.#frames.shift()!
        this.#heldBytes -= text.length + FRAME_BYTES
        if (await this.#judge(text)) isOverdue = false
      }
    } finally {
      this.#isReading = false
      this.#parts.socket.resume?.()
      if (this.#frames.length === 0) this.#stopWaiting()
      else this.#gapTimer ??= this.#waitForGap()
    }
  }

  #waitForGap(): Watchdog {
    const onExpiry = (): void => {
      this.#gapTimer = undefined
      if (!this.#isReading) this.#read(true).catch(this.#parts.onError)
    }
    return new Watchdog({ intervalMs: this.#parts.reorderMs / 2, intervals: 1, onExpiry }).start()
  }

  #stopWaiting(): void {
    this.#gapTimer?.stop()
    this.#gapTimer = undefined
  }

  /** Gives whether the counter moved on. */
  async #judge(text: string): Promise<boolean> {
    const { receiver, onAccepted, onRefused, onError, maxBacklogBytes } = this.#parts
    let sender: string | undefined
    const check = (envelope: Envelope): true | Reason => {
      const fault = originFault(envelope, 'TASK', this.peer)
      const counter = envelope.body.correlationId ?? ''
      if (fault || !/^[1-9]\d*$/.test(counter)) return fault ?? mismatch('The frame has no counter')
      if (Number(counter) < this.#next) return new Fault('replayed', 'A frame with this counter came before')
      sender = envelope.header.sender
      return Number(counter) === this.#next || mismatch(`Frame ${this.#next} is missing`)
    }
    const result = await unbound.receive(receiver, text, { check }).catch((error: unknown) => {
      onError(error)
      return refuse(receiver, mismatch('The frame could not be checked'))
    })
    if (!result.ok && result.code !== 'policy_denied') {
      const error = new SealwireError(result.code, result.message)
      // Junk changes nothing. But once the peer's own frame is lost, no later one can be in order.
      if (sender === undefined) onRefused(error, text)
      else this.#end(error, text)
      return false
    }
    this.#next++
    this.#stopWaiting()
    this.peer = sender
    if (!result.ok) {
      onRefused(new SealwireError(result.code, result.message), text)
      return true
    }
    this.#maxHeldBytes = this.#maxFrameBytes + maxBacklogBytes
    this.#liftStrangerLimit()
    onAccepted(result.envelope)
    return true
  }

  #end(error: SealwireError, raw = ''): void {
    if (this.#isEnded) return
    this.#isEnded = true
    this.#frames = []
    this.#stopWaiting()
    this.#parts.onRefused(error, raw)
    if ('close' in this.#parts.socket)
      closeSocket(this.#parts.socket, POLICY_VIOLATION, '7h3: frames were refused')
  }
}
