// AATP: "AATP", version, type, u32 payload length, payload, CRC32C of all that. Little-endian.

export const FRAME_MAGIC = 0x50544141
export const FRAME_VERSION = 1
export const FRAME_HEADER_BYTES = 10
/** How many bytes a frame adds to its payload, for its header and its checksum. */
export const FRAME_OVERHEAD_BYTES = 14
export const MAX_PAYLOAD_BYTES = 16_777_216

/** In the order in which AATP checks them. */
export const FRAME_FAULTS = [
  'too_short',
  'bad_magic',
  'unsupported_version',
  'length_too_large',
  'checksum_mismatch',
] as const

export type FrameFault = (typeof FRAME_FAULTS)[number]

export interface FrameScan {
  /** The end of the last whole, valid frame. */
  end: number
  /** What is wrong with the bytes after it: `too_short` when there are none. */
  fault: FrameFault
}

export function readUint32(bytes: Uint8Array, at: number): number {
  return (bytes[at]! | (bytes[at + 1]! << 8) | (bytes[at + 2]! << 16) | (bytes[at + 3]! << 24)) >>> 0
}

export function writeUint32(bytes: Uint8Array, at: number, value: number): void {
  bytes[at] = value
  bytes[at + 1] = value >>> 8
  bytes[at + 2] = value >>> 16
  bytes[at + 3] = value >>> 24
}

/** The whole length that the header at `at` declares. */
export function frameLength(bytes: Uint8Array, at: number): number {
  return readUint32(bytes, at + 6) + FRAME_OVERHEAD_BYTES
}

export function writeFrameHeader(bytes: Uint8Array, at: number, type: number, payloadBytes: number): void {
  writeUint32(bytes, at, FRAME_MAGIC)
  bytes[at + 4] = FRAME_VERSION
  bytes[at + 5] = type
  writeUint32(bytes, at + 6, payloadBytes)
}
