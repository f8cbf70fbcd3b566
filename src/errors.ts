import type { AuditErrorCode } from './error-codes/audit.js'
import type { CanonicalErrorCode } from './error-codes/canonical.js'
import type { FetchproxyErrorCode } from './error-codes/fetchproxy.js'
import type { FrameErrorCode } from './error-codes/frame.js'
import type { RejectionCode } from './error-codes/rejection.js'
import type { StoreErrorCode } from './error-codes/store.js'
import type { TransportErrorCode } from './error-codes/transport.js'
import type { VaultErrorCode } from './error-codes/vault.js'

export type ErrorCode =
  | 'invalid_argument'
  | 'invalid_key'
  | 'wasm_unavailable'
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
