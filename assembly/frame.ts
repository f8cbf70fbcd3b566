import { updateCrc32c } from './crc32c'

const MAGIC: u32 = 0x50544141
const VERSION: u8 = 1
const HEADER_BYTES: u32 = 10
const OVERHEAD_BYTES: u32 = 14

// In the order of FRAME_FAULTS in src/kernel/frame-layout.ts.
enum Fault {
  TooShort,
  BadMagic,
  UnsupportedVersion,
  LengthTooLarge,
  ChecksumMismatch,
}

let fault = Fault.TooShort

/** Why the last `scanFrames` stopped. */
export function scanFault(): i32 {
  return fault
}

function faultOf(frame: usize, available: u32, maxPayloadBytes: u32): i32 {
  if (available < HEADER_BYTES) return Fault.TooShort
  if (load<u32>(frame) != MAGIC) return Fault.BadMagic
  if (load<u8>(frame, 4) != VERSION) return Fault.UnsupportedVersion
  const payloadBytes = load<u32>(frame, 6)
  if (payloadBytes > maxPayloadBytes) return Fault.LengthTooLarge
  if (available < payloadBytes + OVERHEAD_BYTES) return Fault.TooShort
  const checksum = load<u32>(frame + HEADER_BYTES + payloadBytes)
  return updateCrc32c(0, frame, HEADER_BYTES + payloadBytes) == checksum ? -1 : Fault.ChecksumMismatch
}

/** Returns how many bytes at the front are whole, valid frames. Destroys them. */
export function scanFrames(start: usize, length: u32, maxPayloadBytes: u32): u32 {
  let offset: u32 = 0
  while (true) {
    const frameBytes = load<u32>(start + offset, 6) + OVERHEAD_BYTES
    fault = faultOf(start + offset, length - offset, maxPayloadBytes)
    if (fault >= 0) return offset
    offset += frameBytes
  }
}

/** Lists the checksum of each whole frame at `checksums`, and returns their count. Destroys the frames. */
export function checksumFrames(start: usize, length: u32, checksums: usize): u32 {
  let count: u32 = 0
  for (let offset: u32 = 0; offset + OVERHEAD_BYTES <= length; count++) {
    const frame = start + offset
    const payloadBytes = load<u32>(frame, 6)
    offset += payloadBytes + OVERHEAD_BYTES
    if (offset > length) break
    store<u32>(checksums + count * 4, updateCrc32c(0, frame, HEADER_BYTES + payloadBytes))
  }
  return count
}
