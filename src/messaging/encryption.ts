// What `sealwire/encryption` plugs into a sender and a receiver. Its code stays out of the root entry.
import type { CryptoProvider } from '../crypto/provider.js'
import type { Bytes } from '../internal/bytes.js'
import type { Reason } from '../internal/fault.js'
import type { MaybePromise } from '../internal/maybe-promise.js'
import { invalidArgument } from '../internal/options.js'
import type { Envelope } from '../kernel/envelope-model.js'
import type { BindingRules } from './checks.js'

/** Where bytes that travel beside a seal belong. They open nowhere else. */
export interface Placement {
  sender: string
  recipient: string
  position: string
}

/** A sender's `encryption` option, from `encryptTo`. Only a sender calls its members. */
export interface Encryption {
  /** Replaces the body of each draft. They all have one recipient. */
  encrypt(drafts: Envelope[], crypto: CryptoProvider, nowMs: number): MaybePromise<void>
  encryptBytes(bytes: Uint8Array, at: Placement, crypto: CryptoProvider, nowMs: number): MaybePromise<Bytes>
}

/** A receiver's `encryption` option, from `decryptWith`. Only a receiver calls its members. */
export interface Decryption {
  readonly isRequired: boolean
  readonly allowsPlainReplies?: boolean
  /** Replaces the body of each verified message that is encrypted, and checks the new one. */
  decrypt(
    messages: Envelope[],
    binding: BindingRules,
    crypto: CryptoProvider,
  ): MaybePromise<Reason | undefined>
  decryptBytes(bytes: Uint8Array, at: Placement, crypto: CryptoProvider): MaybePromise<Bytes | Reason>
}

/** Checks an `encryption` option, and that it is meant for this side. */
export function optionalEncryption<Side extends object>(
  option: Side | undefined,
  member: keyof Side,
  factory: string,
): Side | undefined {
  if (option === undefined || typeof option?.[member] === 'function') return option
  throw invalidArgument(`encryption must come from ${factory}() in 'sealwire/encryption'`)
}
