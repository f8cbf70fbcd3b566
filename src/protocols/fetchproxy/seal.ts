// Seals and opens single frames, with no state. Sequence numbers and replay checks are in session/channel.ts.
import { type Bytes, viewBytes } from '../../internal/bytes.js'
import { invalidArgument, isRecord, requireInteger } from '../../internal/options.js'
import { randomBytes } from '../../internal/random.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import { aesGcmOpen, aesGcmSeal } from './crypto.js'
import { base64Length, fromB64, toB64 } from './encoding.js'
import type { Direction, EncryptedFrame } from './frames.js'
import type { InnerFrame, InnerFrameOrPlaintext } from './inner-frames.js'
import { requireJson } from './rules.js'
import { validateInnerFrame } from './validate-inner.js'
import { positiveInteger } from './values.js'

/** The most that one WebSocket message may hold. */
export const MAX_FRAME_BYTES = 42 * 1024 * 1024
/** How many bytes the authentication tag adds to a ciphertext. */
export const AES_GCM_TAG_BYTES = 16
export const IV_BYTES = 12

/** What `openEncryptedFrameDetailed` gives: the inner frame, or the stage at which opening failed. */
export type OpenFrameResult =
  | { stage: 'ok'; inner: InnerFrame }
  | { stage: 'decrypt-failed'; error: Error }
  /** Authentic, but not a valid inner frame. `recoveredId` names the call that it belongs to. */
  | { stage: 'validation-failed'; error: Error; recoveredId: number | undefined }

export const aadPrefix = (mcpId: string): string => `fetchproxy/4/frame\0${mcpId}\0`
export const aadSuffix = (seq: number, direction: Direction): string => `${seq}\0${direction}`

/**
 * Gives the additional authenticated data of a frame. It ties the ciphertext to its session, `seq` and direction, and
 * is never sent.
 */
export function frameAad(mcpId: string, seq: number, direction: Direction): Bytes {
  if (direction !== 's2e' && direction !== 'e2s') throw invalidArgument("direction must be 's2e' or 'e2s'")
  return encodeUtf8(aadPrefix(mcpId) + aadSuffix(seq, direction))
}

/** Gives an inner frame's plaintext, which is its JSON in UTF-8. */
export function encodeInnerFrame(inner: InnerFrame): Bytes {
  return encodeUtf8(JSON.stringify(inner))
}

const plaintextOf = (inner: InnerFrameOrPlaintext): Uint8Array =>
  viewBytes(inner) ?? encodeInnerFrame(inner as InnerFrame)

/** Gives the exact size of the message that `sealInnerFrame` would make, to compare with `MAX_FRAME_BYTES`. */
export function sealedFrameWireBytes(mcpId: string, seq: number, inner: InnerFrameOrPlaintext): number {
  const empty: EncryptedFrame = { type: 'frame', mcpId, seq, iv: '', ciphertext: '' }
  const sealedBytes = plaintextOf(inner).length + AES_GCM_TAG_BYTES
  return encodeUtf8(JSON.stringify(empty)).length + base64Length(IV_BYTES) + base64Length(sealedBytes)
}

/** Encrypts an inner frame under a session's key, with a random IV. The caller numbers the frames, from 1. */
export async function sealInnerFrame(
  key: Uint8Array,
  mcpId: string,
  seq: number,
  inner: InnerFrameOrPlaintext,
  direction: Direction,
): Promise<EncryptedFrame> {
  const iv = randomBytes(IV_BYTES)
  const aad = frameAad(mcpId, requireInteger('seq', seq), direction)
  const sealed = await aesGcmSeal(key, iv, plaintextOf(inner), aad)
  return { type: 'frame', mcpId, seq, iv: toB64(iv), ciphertext: toB64(sealed) }
}

export function readPlaintext(plaintext: Uint8Array): OpenFrameResult {
  let raw: unknown
  try {
    raw = requireJson(plaintext, 'inner')
    return { stage: 'ok', inner: validateInnerFrame(raw) }
  } catch (error) {
    const recoveredId = isRecord(raw) && !positiveInteger(raw.id) ? (raw.id as number) : undefined
    return { stage: 'validation-failed', error: error as Error, recoveredId }
  }
}

/**
 * Decrypts and validates a frame, and says at which stage any failure came. It never rejects, and does not check for
 * replays. `direction` is the way that the frame travelled: a server opens with `e2s`.
 */
export async function openEncryptedFrameDetailed(
  key: Uint8Array,
  frame: EncryptedFrame,
  direction: Direction,
): Promise<OpenFrameResult> {
  try {
    const aad = frameAad(frame.mcpId, frame.seq, direction)
    return readPlaintext(await aesGcmOpen(key, fromB64(frame.iv), fromB64(frame.ciphertext), aad))
  } catch (error) {
    return { stage: 'decrypt-failed', error: error as Error }
  }
}

/** Decrypts and validates a frame, and rejects if either step fails. It does not check for replays. */
export async function openEncryptedFrame(
  key: Uint8Array,
  frame: EncryptedFrame,
  direction: Direction,
): Promise<InnerFrame> {
  const result = await openEncryptedFrameDetailed(key, frame, direction)
  if (result.stage !== 'ok') throw result.error
  return result.inner
}
