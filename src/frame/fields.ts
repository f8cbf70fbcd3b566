import type { FrameErrorCode } from '../errors.js'
import { MAX_PAYLOAD_BYTES } from '../kernel/frame-layout.js'

/** How a `str` or `bytes` field states its length, and how long it may be. */
export interface LengthRule {
  readonly prefixBytes: 2 | 4
  readonly maxBytes: number
  readonly tooLong: FrameErrorCode
}

export const RECORD_LENGTH: LengthRule = { prefixBytes: 4, maxBytes: MAX_PAYLOAD_BYTES, tooLong: 'too_long' }

/** Converts between a bigint and two words, without a view of each buffer. */
export const uint64 = /* @__PURE__ */ new DataView(/* @__PURE__ */ new ArrayBuffer(8))
