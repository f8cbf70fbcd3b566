// The bytes of an encrypted body, and of an encrypted attachment. docs/wire-formats.md specifies them.
import { CURVE_KEY_BYTES } from '../../crypto/der.js'
import { omitEmpty } from '../../envelope/create.js'
import { decodeBase64Url, encodeBase64Url } from '../../internal/base64.js'
import { type Bytes, concatBytes } from '../../internal/bytes.js'
import { Fault, malformed, mismatch } from '../../internal/fault.js'
import { parseJson } from '../../internal/json.js'
import { isRecord } from '../../internal/options.js'
import { encodeUtf8, encodeUtf8Into } from '../../internal/utf8.js'
import {
  type Envelope,
  type EnvelopeHeader,
  INTENTS,
  type Intent,
  buildBody,
} from '../../kernel/envelope-model.js'
import { scratch } from '../../kernel/pure/scratch.js'
import type { Placement } from '../../messaging/encryption.js'
import { NONCE_BYTES, TAG_BYTES } from './cipher.js'

/** The `capability` of an encrypted body. */
export const SUITE = 'x25519-chacha20poly1305'

export interface Box {
  /** The sender's one-time public key, in base64url. */
  ephemeral: string
  nonce: Uint8Array
  /** The ciphertext and its tag. */
  sealed: Uint8Array
}

const KEY_CHARACTERS = 43

const bytesIn = (member: unknown): Bytes | undefined =>
  typeof member === 'string' ? decodeBase64Url(member) : undefined

/** A new buffer would cost as much as the encryption. */
function inScratch(text: string): Uint8Array {
  const room = scratch(text.length * 3)
  return room.subarray(0, encodeUtf8Into(text, room))
}

export function writeContent({ ephemeral, nonce, sealed }: Box): string {
  const ciphertext = encodeBase64Url(sealed.subarray(0, -TAG_BYTES))
  const tag = encodeBase64Url(sealed.subarray(-TAG_BYTES))
  const json = `{"ephemeralPublic":"${ephemeral}","nonce":"${encodeBase64Url(nonce)}","ciphertext":"${ciphertext}","tag":"${tag}"}`
  return encodeBase64Url(inScratch(json))
}

export function readContent(content: string): Box | undefined {
  const json = parseJson(decodeBase64Url(content))
  if (!isRecord(json)) return undefined
  const { ephemeralPublic: ephemeral } = json
  const [nonce, ciphertext, tag] = [bytesIn(json.nonce), bytesIn(json.ciphertext), bytesIn(json.tag)]
  if (typeof ephemeral !== 'string' || ephemeral.length !== KEY_CHARACTERS || !ciphertext) return undefined
  if (nonce?.length !== NONCE_BYTES || tag?.length !== TAG_BYTES) return undefined
  return { ephemeral, nonce, sealed: concatBytes(ciphertext, tag) }
}

/** 7h3 reads the body's four members, and passes over the rest. Seal the result at once. */
export function writePlaintext({ header, body }: Envelope): Uint8Array {
  const { intent, content, capability, correlationId } = body
  const { sender, recipient, messageId } = header
  return inScratch(
    JSON.stringify({ intent, content, capability, correlationId, sender, recipient, messageId }),
  )
}

const isText = (member: unknown): member is string => typeof member === 'string' && member.isWellFormed()
const isOptionalText = (member: unknown): member is string | undefined => member == null || isText(member)

export function readPlaintext(
  plaintext: Uint8Array,
  header: EnvelopeHeader,
): Required<Pick<Envelope, 'body' | 'encrypted'>> | Fault {
  const json = parseJson(plaintext)
  const { intent, content, capability, correlationId, sender, recipient, messageId } = isRecord(json)
    ? json
    : {}
  const isBody =
    isText(intent) && isText(content) && isOptionalText(capability) && isOptionalText(correlationId)
  // The usual fault for an unknown intent would quote it.
  if (!isBody || intent === 'ENCRYPTED' || !INTENTS.includes(intent as Intent))
    return malformed('What was decrypted is not the body of a message')
  const body = buildBody(intent, content, omitEmpty(capability), omitEmpty(correlationId))
  if (sender === undefined && recipient === undefined && messageId === undefined)
    return { body, encrypted: 'unbound' }
  return sender === header.sender && recipient === header.recipient && messageId === header.messageId
    ? { body, encrypted: 'bound' }
    : mismatch('The ciphertext was made for another sender, recipient or message')
}

/** It is never empty, so an attachment cannot pass for a body, or the reverse. */
export const associatedData = ({ sender, recipient, position }: Placement): Bytes =>
  encodeUtf8(JSON.stringify([sender, recipient, position]))

export const writeAttachment = ({ ephemeral, nonce, sealed }: Box): Bytes =>
  concatBytes(decodeBase64Url(ephemeral)!, nonce, sealed)

export function readAttachment(bytes: Uint8Array): Box | undefined {
  const sealedAt = CURVE_KEY_BYTES + NONCE_BYTES
  if (bytes.length < sealedAt + TAG_BYTES) return undefined
  return {
    ephemeral: encodeBase64Url(bytes.subarray(0, CURVE_KEY_BYTES)),
    nonce: bytes.subarray(CURVE_KEY_BYTES, sealedAt),
    sealed: bytes.subarray(sealedAt),
  }
}
