import { FRAME_FAULTS, FRAME_OVERHEAD_BYTES, frameLength, writeUint32 } from '../frame-layout.js'
import type { Kernel } from '../kernel.js'
import { type Core, after } from './core.js'

/** Long input goes through in pieces of this size, which stay in the processor's cache. */
const WINDOW_BYTES = 131_072

export function frameOperations(core: Core): Pick<Kernel, 'crc32c' | 'scanFrames' | 'sealFrames'> {
  const { start } = core
  const { updateCrc32c, scanFrames, scanFault, checksumFrames } = core.exports

  /** Copies in up to `limit` bytes from `offset`, and returns how many. */
  function load(bytes: Uint8Array, offset: number, limit: number, extraBytes: number): number {
    const length = Math.min(limit, bytes.length - offset)
    core.reserve(start + length + extraBytes)
    core.bytes.set(length === bytes.length ? bytes : bytes.subarray(offset, offset + length), start)
    return length
  }

  return {
    crc32c(bytes) {
      if (bytes.length <= WINDOW_BYTES) return updateCrc32c(0, start, core.load(bytes)) >>> 0
      let crc = 0
      for (let offset = 0; offset < bytes.length; offset += WINDOW_BYTES) {
        crc = updateCrc32c(crc, start, load(bytes, offset, WINDOW_BYTES, 0))
      }
      return crc >>> 0
    },

    scanFrames(bytes, maxPayloadBytes) {
      for (let end = 0; ;) {
        const firstFrame = Math.min(frameLength(bytes, end), maxPayloadBytes + FRAME_OVERHEAD_BYTES)
        const length = load(bytes, end, Math.max(WINDOW_BYTES, firstFrame), 0)
        const isLastWindow = end + length === bytes.length
        end += scanFrames(start, length, maxPayloadBytes)
        const fault = FRAME_FAULTS[scanFault()]!
        if (isLastWindow || fault !== 'too_short') return { end, fault }
      }
    },

    sealFrames(frames) {
      for (let end = 0; end < frames.length;) {
        const length = load(frames, end, Math.max(WINDOW_BYTES, frameLength(frames, end)), WINDOW_BYTES)
        const checksums = after(start, length)
        const count = checksumFrames(start, length, checksums)
        for (let index = 0; index < count; index++) {
          end += frameLength(frames, end)
          writeUint32(frames, end - 4, core.words[(checksums >> 2) + index]!)
        }
      }
    },
  }
}
