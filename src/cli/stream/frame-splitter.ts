import { type Fault, malformed } from '../../internal/fault.js'
import {
  FRAME_HEADER_BYTES,
  FRAME_MAGIC,
  FRAME_OVERHEAD_BYTES,
  MAX_PAYLOAD_BYTES,
  frameLength,
  readUint32,
} from '../../kernel/frame-layout.js'

/** Cuts at declared lengths and checks nothing else, so that, unlike `FrameDecoder`, it outlives a bad checksum. */
export class FrameSplitter {
  #parts: Uint8Array[] = []
  #heldBytes = 0
  #neededBytes = FRAME_HEADER_BYTES
  #isLost = false

  push(chunk: Uint8Array): (Uint8Array | Fault)[] {
    if (this.#isLost) return []
    this.#parts.push(chunk)
    this.#heldBytes += chunk.length
    if (this.#heldBytes < this.#neededBytes) return []
    const bytes = Buffer.concat(this.#parts)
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
    this.#parts = [bytes.subarray(at)]
    this.#heldBytes = bytes.length - at
    return frames
  }

  end(): Fault[] {
    return this.#heldBytes > 0 && !this.#isLost ? [malformed('The input ends inside a frame')] : []
  }
}
