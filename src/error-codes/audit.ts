export type AuditErrorCode = 'audit_locked' | 'audit_damaged' | 'audit_backlog_full'
