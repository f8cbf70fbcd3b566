import { sha256Hex } from '#sha256'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { encodeUtf8, encodeUtf8Into } from '../../internal/utf8.js'
import { type AuditEntry, isEntry, signedText } from './entry.js'

export const AUDIT_GENESIS_HASH = '0000000000000000000000000000000000000000000000000000000000000000'

/** Where a log stood at some moment. Keep it where the log's writer cannot reach, and a cut tail shows. */
export interface AuditHead {
  /** How many entries had been written. */
  readonly length: number
  /** The hash of the last of them. */
  readonly hash: string
}

export const GENESIS: AuditHead = /* @__PURE__ */ Object.freeze({ length: 0, hash: AUDIT_GENESIS_HASH })

const scratch = /* @__PURE__ */ new Uint8Array(4096)

/** UTF-8 that holds until the next call, which is as long as a provider may read it. */
export function transientBytes(text: string): Uint8Array {
  return text.length * 3 > scratch.length
    ? encodeUtf8(text)
    : scratch.subarray(0, encodeUtf8Into(text, scratch))
}

// WebCrypto's digest would cost a second trip through the thread pool for every entry.
export const linkHash = (signed: string, signature: string): string => sha256Hex(signed + signature)

/** The `prevHash` of the entry that follows this one. */
export function auditEntryHash(entry: AuditEntry): string {
  if (!isEntry(entry)) throw invalidArgument('entry must be an audit entry')
  return linkHash(signedText(entry), entry.entrySignature)
}

export function requireHead(name: string, head: unknown): AuditHead {
  const { length, hash } = isRecord(head) ? head : ({} as Record<string, unknown>)
  const isLength = typeof length === 'number' && Number.isSafeInteger(length) && length >= 0
  const isHash = typeof hash === 'string' && /^[\da-f]{64}$/.test(hash)
  if (isLength && isHash && (length === 0) === (hash === AUDIT_GENESIS_HASH)) return { length, hash }
  throw invalidArgument(`${name} must be a log's head: { length, hash }, with 64 lower-case hex digits`)
}
