import { type Fault, malformed } from '../../../internal/fault.js'
import { GrowingBuffer } from '../../../internal/growing-buffer.js'
import {
  FRAME_HEADER_BYTES,
  FRAME_MAGIC,
  FRAME_OVERHEAD_BYTES,
  MAX_PAYLOAD_BYTES,
  frameLength,
  readUint32,
} from '../../../kernel/frame-layout.js'

/** Cuts frames at their declared lengths. Unlike `FrameDecoder`, it goes on after a frame with a bad checksum. */
export class FrameSplitter {
  readonly unit = 'frame'
  // It never holds more than one frame and one chunk, because a declared length is checked first.
  readonly #held = new GrowingBuffer(Infinity)
  #neededBytes = FRAME_HEADER_BYTES
  #isLost = false

  push(chunk: Uint8Array): (Uint8Array | Fault)[] {
    if (this.#isLost) return []
    this.#held.append(chunk)
    if (this.#held.length < this.#neededBytes) return []
    const bytes = this.#held.take()
    const frames: Uint8Array[] = []
    let at = 0
    for (; bytes.length - at >= (this.#neededBytes = FRAME_HEADER_BYTES); at += this.#neededBytes) {
      this.#neededBytes = frameLength(bytes, at)
      this.#isLost =
        readUint32(bytes, at) !== FRAME_MAGIC || this.#neededBytes > MAX_PAYLOAD_BYTES + FRAME_OVERHEAD_BYTES
      if (this.#isLost) return [...frames, malformed('No frame starts here, so nothing after it can be read')]
      if (bytes.length - at < this.#neededBytes) break
      frames.push(bytes.subarray(at, at + this.#neededBytes))
    }
    this.#held.adopt(bytes.subarray(at))
    return frames
  }

  end(): Fault[] {
    return this.#held.length > 0 ? [malformed('The input ends inside a frame')] : []
  }
}
