import type { SealwireError } from '../errors.js'
import { type BytesLike, NO_BYTES, requireBytes } from '../internal/bytes.js'
import { grow } from '../internal/growing-buffer.js'
import { optionChecker } from '../internal/option-names.js'
import { requireInteger } from '../internal/options.js'
import { kernel } from '../kernel/backend.js'
import { FRAME_HEADER_BYTES, MAX_PAYLOAD_BYTES, frameLength } from '../kernel/frame-layout.js'
import { type Frame, frameError } from './frame.js'

/** The limit of a frame decoder. */
export interface FrameDecoderOptions {
  /** The largest payload to accept. Default and most: 16 MiB. */
  maxPayloadBytes?: number
}

const checkDecoderOptions = /* @__PURE__ */ optionChecker<FrameDecoderOptions>({
  maxPayloadBytes: ['maxBytes', 'maxFrameBytes', 'maxFrameSize', 'maxLength'],
})

/** Cuts a byte stream into frames, wherever its chunks happen to end. */
export class FrameDecoder {
  readonly #maxPayloadBytes: number
  /** The start of a frame whose end has not arrived. It grows with the bytes, not with the declared length. */
  #partial = NO_BYTES
  #partialLength = 0
  /** The bytes that came before the next frame. */
  #offset = 0
  #error: SealwireError | undefined

  constructor(options: FrameDecoderOptions = {}) {
    checkDecoderOptions(options)
    const { maxPayloadBytes = MAX_PAYLOAD_BYTES } = options
    const range = { min: 0, max: MAX_PAYLOAD_BYTES, unit: 'bytes' }
    this.#maxPayloadBytes = requireInteger('maxPayloadBytes', maxPayloadBytes, range)
  }

  /** Set once a bad frame is met. A stream cannot recover from one, so every later call throws it. */
  get error(): SealwireError | undefined {
    return this.#error
  }

  /**
   * Returns the frames that this chunk completes; those that lie wholly in it are views of it. A bad frame is
   * thrown, but only once the good ones before it have been returned.
   */
  push(chunk: BytesLike): Frame[] {
    let rest = requireBytes('chunk', chunk)
    const frames: Frame[] = []
    while (rest.length > 0 && !this.#error) {
      const used =
        this.#partialLength > 0 ? this.#continueFrame(rest, frames) : this.#takeFrames(rest, frames)
      rest = used === rest.length ? NO_BYTES : rest.subarray(used)
    }
    if (this.#error && frames.length === 0) throw this.#error
    return frames
  }

  /** Call it when the stream ends. Throws `too_short` if that is inside a frame. */
  end(): void {
    if (this.#partialLength > 0) this.#error ??= frameError('too_short', this.#offset)
    if (this.#error) throw this.#error
  }

  /** Returns the end of the last good frame. */
  #scan(bytes: Uint8Array, frames: Frame[]): number {
    const { end, fault } = kernel().scanFrames(bytes, this.#maxPayloadBytes)
    for (let at = 0; at < end;) {
      const start = at
      at += frameLength(bytes, at)
      frames.push({ type: bytes[start + 5]!, payload: bytes.subarray(start + FRAME_HEADER_BYTES, at - 4) })
    }
    this.#offset += end
    if (fault !== 'too_short') this.#error = frameError(fault, this.#offset)
    return end
  }

  #takeFrames(bytes: Uint8Array, frames: Frame[]): number {
    const end = this.#scan(bytes, frames)
    if (end < bytes.length && !this.#error) this.#keep(bytes.subarray(end), Infinity)
    return bytes.length
  }

  /** Takes bytes up to the end of the header, or else of the frame, and checks what is then complete. */
  #continueFrame(bytes: Uint8Array, frames: Frame[]): number {
    const goal = this.#partialLength < FRAME_HEADER_BYTES ? FRAME_HEADER_BYTES : frameLength(this.#partial, 0)
    const used = Math.min(goal - this.#partialLength, bytes.length)
    this.#keep(used === bytes.length ? bytes : bytes.subarray(0, used), goal)
    if (this.#partialLength === goal && this.#scan(this.#partial.subarray(0, goal), frames) > 0) {
      // The frame's payload is a view of this buffer, so the next frame gets its own.
      this.#partial = NO_BYTES
      this.#partialLength = 0
    }
    return used
  }

  #keep(bytes: Uint8Array, goal: number): void {
    const length = this.#partialLength + bytes.length
    if (length > this.#partial.length)
      this.#partial = grow(this.#partial, this.#partialLength, length * 2, goal)
    this.#partial.set(bytes, this.#partialLength)
    this.#partialLength = length
  }
}
