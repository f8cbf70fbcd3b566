// Everything that belongs to one session key: the cipher, both sequence numbers and the replay rule.
import type { Cipher } from '../../../crypto/provider.js'
import { SealwireError } from '../../../errors.js'
import { decodeBase64, encodeBase64 } from '../../../internal/base64.js'
import { grow } from '../../../internal/growing-buffer.js'
import { type MaybePromise, andThen } from '../../../internal/maybe-promise.js'
import { randomBytes } from '../../../internal/random.js'
import { encodeUtf8, encodeUtf8Into, writeUtf8 } from '../../../internal/utf8.js'
import { decryptFailed } from '../crypto.js'
import { base64Length } from '../encoding.js'
import { ProtocolError } from '../errors.js'
import type { Direction, EncryptedFrame } from '../frames.js'
import {
  AES_GCM_TAG_BYTES,
  IV_BYTES,
  MAX_FRAME_BYTES,
  type OpenFrameResult,
  aadPrefix,
  aadSuffix,
  readPlaintext,
  sealedFrameWireBytes,
} from '../seal.js'

/** `dropped` is a frame that was refused without being decrypted. */
export type Opened = OpenFrameResult | { stage: 'dropped'; error: Error }

const MAX_OPENING = 1024
const IVS_PER_DRAW = 256
/** Matches a frame from its `seq` up to its ciphertext, in the layout that every known sender writes. */
const SEQ_AND_IV = /([1-9]\d{0,15}),"iv":"([^"]{16})","ciphertext":"/y

const MAX_SCRATCH_BYTES = 16 * 1024 * 1024

// Providers read their arguments before they return, so one buffer serves every plaintext. It grows with use.
let scratch = /* @__PURE__ */ new Uint8Array(0)

function encodePlaintext(json: string): Uint8Array {
  const room = json.length * 3
  if (room > MAX_SCRATCH_BYTES) return encodeUtf8(json)
  if (room > scratch.length) scratch = grow(scratch, 0, room, MAX_SCRATCH_BYTES)
  return scratch.subarray(0, encodeUtf8Into(json, scratch))
}

export class Channel {
  readonly #cipher: Cipher
  readonly #mcpId: string
  readonly #outward: Direction
  readonly #inward: Direction
  /** The text with which every message starts, up to its `seq`. */
  readonly #head: string
  /** A message's size without its `seq` and ciphertext. */
  readonly #overhead: number
  readonly #aad: Uint8Array
  readonly #aadPrefixBytes: number
  readonly #opening = new Set<number>()
  #ivs = new Uint8Array(0)
  #ivOffset = 0
  #lastSent = 0
  #highestAuthentic = 0

  constructor(cipher: Cipher, mcpId: string, outward: Direction) {
    this.#cipher = cipher
    this.#mcpId = mcpId
    this.#outward = outward
    this.#inward = outward === 's2e' ? 'e2s' : 's2e'
    this.#head = `{"type":"frame","mcpId":${JSON.stringify(mcpId)},"seq":`
    this.#overhead = sealedFrameWireBytes(mcpId, 1, new Uint8Array(0)) - 1 - base64Length(AES_GCM_TAG_BYTES)
    this.#aad = encodeUtf8(aadPrefix(mcpId) + aadSuffix(Number.MAX_SAFE_INTEGER, outward))
    this.#aadPrefixBytes = encodeUtf8(aadPrefix(mcpId)).length
  }

  /** The next message. Throws `too_large`, and uses up no `seq`, if it would not fit. */
  seal(json: string): MaybePromise<string> {
    const seq = this.#lastSent + 1
    const plaintext = encodePlaintext(json)
    const size = this.#overhead + String(seq).length + base64Length(plaintext.length + AES_GCM_TAG_BYTES)
    if (size > MAX_FRAME_BYTES)
      throw new SealwireError(
        'too_large',
        `The sealed frame would take ${size} bytes; the limit is ${MAX_FRAME_BYTES}`,
      )
    this.#lastSent = seq
    const iv = this.#drawIv()
    // Base64 needs no escaping, so the ciphertext is spared a pass through JSON.stringify.
    return andThen(
      this.#cipher.seal(iv, plaintext, this.#aadOf(seq, this.#outward)),
      (sealed) => `${this.#head}${seq},"iv":"${encodeBase64(iv)}","ciphertext":"${encodeBase64(sealed)}"}`,
    )
  }

  /**
   * Opens a message in the usual layout without `JSON.parse`, which would be a second pass over the ciphertext.
   * Gives `undefined` for any other layout, and the caller then parses it in full.
   */
  tryOpenFast(message: string): MaybePromise<Opened> | undefined {
    if (!message.startsWith(this.#head) || !message.endsWith('"}')) return undefined
    SEQ_AND_IV.lastIndex = this.#head.length
    const match = SEQ_AND_IV.exec(message)
    const iv = match && decodeBase64(match[2]!)
    const isWhole = SEQ_AND_IV.lastIndex <= message.length - 2
    const sealed = iv && isWhole && decodeBase64(message.slice(SEQ_AND_IV.lastIndex, -2))
    return sealed ? this.#open(Number(match[1]), iv, sealed) : undefined
  }

  open({ mcpId, seq, iv, ciphertext }: EncryptedFrame): MaybePromise<Opened> {
    if (mcpId === this.#mcpId) return this.#open(seq, decodeBase64(iv), decodeBase64(ciphertext))
    return { stage: 'dropped', error: new SealwireError('wrong_recipient', 'The frame is for another mcpId') }
  }

  #open(seq: number, iv: Uint8Array | undefined, sealed: Uint8Array | undefined): MaybePromise<Opened> {
    const error = this.#refuse(seq)
    if (error) return { stage: 'dropped', error }
    if (iv?.length !== IV_BYTES || !sealed) return { stage: 'decrypt-failed', error: decryptFailed() }
    // Marked before decryption starts, so that a copy which arrives meanwhile is refused as a replay.
    this.#opening.add(seq)
    return andThen(this.#cipher.open(iv, sealed, this.#aadOf(seq, this.#inward)), (plaintext): Opened => {
      this.#opening.delete(seq)
      if (!plaintext) return { stage: 'decrypt-failed', error: decryptFailed() }
      this.#highestAuthentic = Math.max(this.#highestAuthentic, seq)
      return readPlaintext(plaintext)
    })
  }

  #refuse(seq: number): Error | undefined {
    if (seq > Number.MAX_SAFE_INTEGER) return new ProtocolError('frame.seq: must be below 2^53')
    if (seq <= this.#highestAuthentic || this.#opening.has(seq))
      return new SealwireError('replayed', `Frame ${seq} is a copy, or came after a later one`)
    if (this.#opening.size < MAX_OPENING) return undefined
    return new SealwireError('busy', `${MAX_OPENING} frames are already being opened`)
  }

  #aadOf(seq: number, direction: Direction): Uint8Array {
    const start = this.#aadPrefixBytes
    return this.#aad.subarray(0, start + writeUtf8(aadSuffix(seq, direction), this.#aad, start))
  }

  /**
   * Gives the next IV. They are drawn 256 at a time, because one call for random bytes costs as much as sealing a
   * short frame.
   */
  #drawIv(): Uint8Array {
    if (this.#ivOffset === this.#ivs.length) {
      this.#ivs = randomBytes(IV_BYTES * IVS_PER_DRAW)
      this.#ivOffset = 0
    }
    return this.#ivs.subarray(this.#ivOffset, (this.#ivOffset += IV_BYTES))
  }
}
