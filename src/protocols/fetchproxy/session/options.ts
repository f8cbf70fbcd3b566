// The options and the session type that the server and the extension share.
import type { CryptoProvider } from '../../../crypto/provider.js'
import { requireProvider } from '../../../crypto/web-crypto.js'
import type { SealwireError } from '../../../errors.js'
import { requireDuration } from '../../../internal/deadline.js'
import type { MaybePromise } from '../../../internal/maybe-promise.js'
import type { OptionNames } from '../../../internal/option-names.js'
import { invalidArgument, optionalFunction } from '../../../internal/options.js'
import type { Platform, Scope } from '../frames.js'
import type { Rule } from '../rules.js'
import { type Identity, type OwnKeys, readIdentity } from './identity.js'
import type { PinStore } from './pins.js'

/**
 * What to show to the person who approves. Both sides see the same values unless the connection is intercepted.
 * Compare the fingerprints as well as the code.
 */
export interface Pairing {
  pairCode: string
  server: { serverName: string; version: string; fingerprint: string }
  extension: { platform: Platform; extensionId: string; version: string; fingerprint: string }
  scope: Scope
}

/** What `approve` gets: the pairing to show to a person, and why they are asked. */
export interface ApprovalRequest extends Pairing {
  /** `peer_asked` means that this server knows the extension, but the extension wants the codes compared. */
  reason: 'new' | 'key_changed' | 'scope_changed' | 'peer_asked'
  /** Aborted when the connection ends. Close the prompt then. */
  signal: AbortSignal
}

/** The options that the server and the extension share. */
export interface SessionOptions {
  /** This side's long-term keys, from `generateIdentity`. */
  identity: Identity
  /** Where the identities of approved peers are kept. */
  pins: PinStore
  /** Shows the request to a person. Anything but `true` refuses the peer. */
  approve(request: ApprovalRequest): MaybePromise<boolean>
  /** Called for each frame that is ignored without ending the session. */
  onDrop?(error: SealwireError): void
  /** The provider of the cryptography. Default: WebCrypto. */
  crypto?: CryptoProvider
  /** How long each step of the handshake may take. Default 15 seconds. */
  handshakeTimeoutMs?: number
  /** How long both sides have to approve. Default five minutes. */
  approvalTimeoutMs?: number
  /** The time between pings. Default 10 seconds. */
  keepAliveMs?: number
}

export const SESSION_OPTION_NAMES: OptionNames<SessionOptions> = {
  identity: [],
  pins: ['pinStore', 'trustStore'],
  approve: ['onApprove', 'onPair', 'onPairCode', 'confirm'],
  onDrop: ['onError'],
  crypto: ['provider', 'cryptoProvider'],
  handshakeTimeoutMs: ['connectTimeoutMs'],
  approvalTimeoutMs: ['pairingTimeoutMs'],
  keepAliveMs: ['pingIntervalMs', 'keepAliveIntervalMs', 'heartbeatMs'],
}

/** An encrypted session between a server and an extension that have paired. */
export interface Session {
  readonly mcpId: string
  readonly pairing: Pairing
  /** Resolves with the reason when the session ends. Never rejects. */
  readonly closed: Promise<SealwireError>
  /** Closes the socket, and fails whatever is under way. */
  close(): void
}

export interface Settings extends Pick<SessionOptions, 'pins' | 'approve' | 'onDrop'> {
  own: OwnKeys
  provider: CryptoProvider
  handshakeTimeoutMs: number
  approvalTimeoutMs: number
  keepAliveMs: number
}

/** Checks one of the user's options with a protocol rule, and throws `invalid_argument` if it fails. */
export function requireOption(rule: Rule, value: unknown, label = 'options'): void {
  const problem = rule(value)
  if (problem) throw invalidArgument(label + problem)
}

export function readSettings(options: SessionOptions): Settings {
  if (typeof options?.approve !== 'function')
    throw invalidArgument(
      'approve must be a function that shows the pair code and fingerprints, and gives true to accept',
    )
  const {
    identity,
    pins,
    approve,
    onDrop,
    handshakeTimeoutMs = 15_000,
    approvalTimeoutMs = 300_000,
    keepAliveMs = 10_000,
  } = options
  if (typeof pins?.get !== 'function' || typeof pins.set !== 'function')
    throw invalidArgument('pins must have get(key) and set(key, text), as a Map has')
  optionalFunction('onDrop', onDrop)
  const provider = requireProvider(options.crypto)
  return {
    own: readIdentity(identity, provider),
    provider,
    pins,
    approve,
    onDrop,
    handshakeTimeoutMs: requireDuration('handshakeTimeoutMs', handshakeTimeoutMs),
    approvalTimeoutMs: requireDuration('approvalTimeoutMs', approvalTimeoutMs),
    keepAliveMs: requireDuration('keepAliveMs', keepAliveMs),
  }
}
