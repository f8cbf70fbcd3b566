import { sha256Hex } from '#sha256'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { encodeUtf8, encodeUtf8Into } from '../../internal/utf8.js'
import { type AuditEntry, isEntry, signedText } from './entry.js'

/** The `prevHash` of a log's first entry. */
export const AUDIT_GENESIS_HASH = '0000000000000000000000000000000000000000000000000000000000000000'

/**
 * A log's length and last hash at some moment. Store it where the log's writer cannot change it: verifying against
 * it then detects entries removed from the end.
 */
export interface AuditHead {
  /** How many entries had been written. */
  readonly length: number
  /** The hash of the last of them. */
  readonly hash: string
}

export const GENESIS: AuditHead = /* @__PURE__ */ Object.freeze({ length: 0, hash: AUDIT_GENESIS_HASH })

const scratch = /* @__PURE__ */ new Uint8Array(4096)

/**
 * Encodes text into a shared buffer, which the next call overwrites. That is safe to pass to a crypto provider,
 * which reads its input before it returns.
 */
export function transientBytes(text: string): Uint8Array {
  return text.length * 3 > scratch.length
    ? encodeUtf8(text)
    : scratch.subarray(0, encodeUtf8Into(text, scratch))
}

// The hash that chains an entry to the next. It is synchronous, because WebCrypto would add a trip through the
// thread pool to every entry.
export const linkHash = (signed: string, signature: string): string => sha256Hex(signed + signature)

/** Gives an entry's hash, which is the `prevHash` of the entry that follows it. */
export function auditEntryHash(entry: AuditEntry): string {
  if (!isEntry(entry)) throw invalidArgument('entry must be an audit entry')
  return linkHash(signedText(entry), entry.entrySignature)
}

export function isHead(head: unknown): head is AuditHead {
  const { length, hash } = isRecord(head) ? head : ({} as Record<string, unknown>)
  const isLength = typeof length === 'number' && Number.isSafeInteger(length) && length >= 0
  const isHash = typeof hash === 'string' && /^[\da-f]{64}$/.test(hash)
  return isLength && isHash && (length === 0) === (hash === AUDIT_GENESIS_HASH)
}

export function requireHead(name: string, head: unknown): AuditHead {
  if (isHead(head)) return { length: head.length, hash: head.hash }
  throw invalidArgument(`${name} must be a log's head: { length, hash }, with 64 lower-case hex digits`)
}
