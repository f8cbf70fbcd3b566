export type AuditErrorCode = never
