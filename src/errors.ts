/** Why a receiver refused a message. */
export type RejectionCode =
  | 'malformed'
  | 'too_large'
  | 'unsupported_version'
  | 'dictionary_mismatch'
  | 'invalid_envelope'
  | 'clock_skew'
  | 'expired'
  | 'wrong_recipient'
  | 'reflected'
  | 'wrong_capability'
  | 'binding_mismatch'
  | 'policy_denied'
  | 'missing_signature'
  | 'unknown_key'
  | 'invalid_key'
  | 'key_lookup_failed'
  | 'bad_signature'
  | 'decrypt_failed'
  | 'encryption_required'
  | 'grant_required'
  /** A grant is malformed, forged, from no root or wider than its parent. */
  | 'invalid_grant'
  | 'grant_expired'
  /** A valid grant is another subject's, or does not cover the request. */
  | 'grant_denied'
  | 'replayed'
  | 'possibly_replayed'
  /** An RFC 9421 signature without a nonce was seen before. It may be a replay, or a second genuine request. */
  | 'nonce_required'
  | 'in_progress'
  | 'store_full'
  | 'store_unavailable'
  | 'audit_unavailable'
  /** Only in a queue's dead letter. */
  | 'handler_failed'

/** AATP's error names, in snake case. */
export type FrameErrorCode =
  | 'too_short'
  | 'bad_magic'
  | 'unsupported_version'
  | 'length_too_large'
  | 'checksum_mismatch'
  | 'buffer_too_small'
  | 'out_of_space'
  | 'truncated'
  | 'bad_utf8'
  | 'too_long'
  | 'name_too_long'
  | 'content_too_long'
  | 'illegal_transition'
  | 'truncated_escape'
  | 'bad_code'
  | 'output_too_small'
  | 'out_of_range'

export type CanonicalErrorCode =
  | 'invalid_json'
  | 'duplicate_key'
  | 'lone_surrogate'
  | 'invalid_number'
  | 'unsupported_value'
  | 'cycle'
  | 'too_deep'

export type AuditErrorCode = 'audit_locked' | 'audit_damaged' | 'audit_backlog_full'

export type StoreErrorCode =
  /** A database or key layout belongs to something else, or to a newer Sealwire. */
  | 'unsupported_store'
  /** The store may drop entries early, so it cannot be relied on. */
  | 'store_evicts'
  /** The store has lost entries, or may have. It refuses whatever they could have covered. */
  | 'store_lost_data'
  /** Redis denies `INFO`, so a loss could go unnoticed. */
  | 'store_unverifiable'
  /** The Redis is a replica, or a master that has been replaced. */
  | 'store_not_master'
  /** A replica is missing or behind, so another master may be taking over. */
  | 'store_not_replicated'
  | 'no_signing_key'
  | 'invalid_key_document'

export type TransportErrorCode =
  | 'body_consumed'
  | 'too_many_redirects'
  /** A signed stream ended before its last record. */
  | 'truncated'
  /** An unsigned 401. */
  | 'unauthorized'
  /** An unsigned 403. */
  | 'forbidden'
  /** An unsigned 429. */
  | 'rate_limited'
  /** An unsigned 502, 503 or 504. */
  | 'host_unavailable'

export type FetchproxyErrorCode =
  'decrypt_failed' | 'identity_mismatch' | 'not_approved' | 'request_failed' | 'busy'

/** AVP's own codes (section 6), then what the client finds for itself. */
export type VaultErrorCode =
  | 'bad_request'
  | 'unauthorized'
  | 'forbidden'
  | 'policy_denied'
  | 'not_found'
  | 'duplicate_repo'
  | 'quota_exceeded'
  | 'conflict'
  | 'host_unavailable'
  | 'outcome_unknown'
  | 'decrypt_failed'
  | 'rollback'
  | 'untrusted_key'

/** The `code` of a `SealwireError`. docs/errors.md gives the cause and the fix of each. */
export type ErrorCode =
  | 'invalid_argument'
  | 'invalid_key'
  | 'wasm_unavailable'
  | 'missing_dependency'
  | 'timeout'
  | 'closed'
  | RejectionCode
  | FrameErrorCode
  | CanonicalErrorCode
  | AuditErrorCode
  | StoreErrorCode
  | TransportErrorCode
  | FetchproxyErrorCode
  | VaultErrorCode

// A registered symbol lets `instanceof` see through two installed copies of the package.
const BRAND = Symbol.for('sealwire.error')

/** Every error that Sealwire throws. Switch on `code`; `message` is for people and never holds a secret. */
export class SealwireError extends Error {
  override name: string = 'SealwireError'
  readonly code: ErrorCode

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options)
    this.code = code
    Object.defineProperty(this, BRAND, { value: true })
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== SealwireError) return super[Symbol.hasInstance](value)
    return typeof value === 'object' && value !== null && BRAND in value
  }
}
