import {
  FRAME_HEADER_BYTES,
  FRAME_MAGIC,
  FRAME_OVERHEAD_BYTES,
  FRAME_VERSION,
  type FrameFault,
  type FrameScan,
  frameLength,
  readUint32,
  writeUint32,
} from '../frame-layout.js'
import { crc32c } from './crc32c.js'

function faultOf(bytes: Uint8Array, at: number, maxPayloadBytes: number): FrameFault | undefined {
  if (bytes.length - at < FRAME_HEADER_BYTES) return 'too_short'
  if (readUint32(bytes, at) !== FRAME_MAGIC) return 'bad_magic'
  if (bytes[at + 4] !== FRAME_VERSION) return 'unsupported_version'
  const length = frameLength(bytes, at)
  if (length > maxPayloadBytes + FRAME_OVERHEAD_BYTES) return 'length_too_large'
  if (bytes.length - at < length) return 'too_short'
  const checksumAt = at + length - 4
  return crc32c(bytes, at, checksumAt) === readUint32(bytes, checksumAt) ? undefined : 'checksum_mismatch'
}

export function scanFrames(bytes: Uint8Array, maxPayloadBytes: number): FrameScan {
  for (let end = 0; ; end += frameLength(bytes, end)) {
    const fault = faultOf(bytes, end, maxPayloadBytes)
    if (fault) return { end, fault }
  }
}

export function sealFrames(frames: Uint8Array): void {
  for (let at = 0; at < frames.length;) {
    const checksumAt = at + frameLength(frames, at) - 4
    writeUint32(frames, checksumAt, crc32c(frames, at, checksumAt))
    at = checksumAt + 4
  }
}
