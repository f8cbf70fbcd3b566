// The bytes that the handshake signs and hashes. Fields are joined without length prefixes, so callers must check
// their lengths.
import { type Bytes, concatBytes, equalBytes } from '../../internal/bytes.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import { KEY_BYTES, sha256 } from './crypto.js'
import { fromB64 } from './encoding.js'

/** The HKDF `info` with which a session's key is derived. */
export const HKDF_SESSION_INFO = 'fetchproxy/4.0.0/session'

/** The `answersExtNonce` of a hello that only registers a peer with its host. */
export const ANSWERS_NO_EXT_SESSION: Bytes = /* @__PURE__ */ new Uint8Array(KEY_BYTES)

/** Says whether base64 text is `ANSWERS_NO_EXT_SESSION`, which is 32 zero bytes, in any spelling. Never throws. */
export function answersNoExtSession(base64: string): boolean {
  try {
    return equalBytes(fromB64(base64), ANSWERS_NO_EXT_SESSION)
  } catch {
    return false
  }
}

/** Gives the bytes that the server signs in its hello. */
export function helloSignaturePayload(
  mcpId: string,
  sessionNonce: Uint8Array,
  sessionPub: Uint8Array,
  answersExtNonce: Uint8Array,
): Bytes {
  return concatBytes(encodeUtf8(mcpId), sessionNonce, sessionPub, answersExtNonce)
}

/** Gives the bytes that the extension signs in `ready`. Here its own key comes first. */
export function readySignaturePayload(
  serverNonce: Uint8Array,
  extensionNonce: Uint8Array,
  extensionSessionPub: Uint8Array,
  serverSessionPub: Uint8Array,
): Bytes {
  return concatBytes(serverNonce, extensionNonce, extensionSessionPub, serverSessionPub)
}

/** Hashes the handshake into the salt of the session key. Here the server's key comes first. */
export function transcriptHash(
  serverNonce: Uint8Array,
  extensionNonce: Uint8Array,
  serverSessionPub: Uint8Array,
  extensionSessionPub: Uint8Array,
): Promise<Bytes> {
  return sha256(concatBytes(serverNonce, extensionNonce, serverSessionPub, extensionSessionPub))
}

/** Computes the pair code, as `1234-5678`. It covers the X25519 identities, and neither Ed25519 key. */
export async function pairTranscript(
  serverIdentity: Uint8Array,
  extensionIdentity: Uint8Array,
  serverNonce: Uint8Array,
  extensionNonce: Uint8Array,
  serverSessionPub: Uint8Array,
): Promise<string> {
  const label = encodeUtf8('fetchproxy/4/pair\0')
  const digest = await sha256(
    concatBytes(label, serverIdentity, extensionIdentity, serverNonce, extensionNonce, serverSessionPub),
  )
  const digits = String(new DataView(digest.buffer).getBigUint64(0) % 100_000_000n).padStart(8, '0')
  return `${digits.slice(0, 4)}-${digits.slice(4)}`
}
