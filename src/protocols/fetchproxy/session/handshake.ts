// The handshake steps that the server and the extension share.
import type { Cipher, CryptoProvider } from '../../../crypto/provider.js'
import { SealwireError } from '../../../errors.js'
import { encodeUtf8 } from '../../../internal/utf8.js'
import { KEY_BYTES, type RawKeyPair, ecdhX25519, generateX25519, hkdfSha256 } from '../crypto.js'
import type { HelloFrameFromExtension, HelloFrameFromServer, Scope } from '../frames.js'
import { pick } from '../rules.js'
import { HKDF_SESSION_INFO, pairTranscript } from '../transcript.js'
import { SCOPE_FIELDS } from '../validate-scope.js'
import { fingerprintOf } from './identity.js'
import type { Link } from './link.js'
import { readBytes } from './messages.js'
import type { ApprovalRequest, Pairing, Settings } from './options.js'

/** Runs `use` with a new X25519 pair, and zeroes the private key afterwards, even after an error. */
export async function withEphemeralKey<T>(use: (ephemeral: RawKeyPair) => Promise<T>): Promise<T> {
  const ephemeral = await generateX25519()
  try {
    return await use(ephemeral)
  } finally {
    ephemeral.privateKey.fill(0)
  }
}

export async function deriveCipher(
  provider: CryptoProvider,
  own: RawKeyPair,
  peerKey: Uint8Array,
  transcript: Uint8Array,
): Promise<Cipher> {
  const shared = await ecdhX25519(own.privateKey, peerKey)
  const key = await hkdfSha256(shared, transcript, encodeUtf8(HKDF_SESSION_INFO), KEY_BYTES)
  const cipher = provider.aesGcm(key)
  shared.fill(0)
  key.fill(0)
  return cipher
}

export async function describePairing(
  server: HelloFrameFromServer,
  extension: HelloFrameFromExtension,
): Promise<Pairing> {
  const { platform, extensionId, version } = extension
  return {
    pairCode: await pairTranscript(
      readBytes(server, 'identityX25519Pub'),
      readBytes(extension, 'identityX25519Pub'),
      readBytes(server, 'sessionNonce'),
      readBytes(extension, 'sessionNonce'),
      readBytes(server, 'sessionPub'),
    ),
    server: {
      serverName: server.serverName,
      version: server.version,
      fingerprint: await fingerprintOf(server),
    },
    extension: { platform, extensionId, version, fingerprint: await fingerprintOf(extension) },
    scope: structuredClone(pick<Scope>(server, SCOPE_FIELDS)),
  }
}

export async function requireApproval(
  link: Link,
  { approve, approvalTimeoutMs }: Settings,
  pairing: Pairing,
  reason: ApprovalRequest['reason'],
): Promise<void> {
  link.expectWithin(approvalTimeoutMs, 'approval')
  let verdict: unknown
  try {
    verdict = await approve({ ...pairing, reason, signal: link.signal })
  } catch (cause) {
    throw new SealwireError('not_approved', 'approve() failed, so the peer is refused', { cause })
  }
  if (verdict !== true) throw new SealwireError('not_approved', 'The peer was not approved')
  link.signal.throwIfAborted()
}
