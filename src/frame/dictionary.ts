import type { Bytes, BytesLike } from '../bytes/bytes.js'

export interface Dictionary {
  /** The CRC32C of the list. Messages carry it, so that a different list is noticed. */
  readonly id: number
  readonly entries: readonly Uint8Array[]
  compress(bytes: BytesLike): Bytes
  /** Throws `output_too_small` rather than expand past `maxBytes` (default 16 MiB). */
  decompress(bytes: BytesLike, options?: { maxBytes?: number }): Bytes
}
