export type { AuditFilter, AuditRecord } from './calls.js'
export { AUDIT_GENESIS_HASH, type AuditHead, auditEntryHash } from './chain.js'
export type { AuditEntry, AuditEvent, AuditEventType } from './entry.js'
export {
  type AuditLog,
  type AuditLogOptions,
  type AuditSnapshot,
  AuditLog as InMemoryAuditLog,
  createAuditLog,
} from './log.js'
export { type AuditLogger, NoopAuditLog } from './noop.js'
export type { AuditQuery } from './query.js'
export type { AuditStore } from './store.js'
export {
  type AuditBreak,
  type AuditChainResult,
  type AuditSource,
  type BrokenAuditChain,
  type VerifyAuditOptions,
  verifyAuditChain,
  verifyAuditEntry,
} from './verify.js'
