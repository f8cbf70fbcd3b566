export { requireMemberId } from './settings.js'
export { type VaultServer, createVaultServer } from './server.js'
export type { VaultLimits, VaultServerOptions } from './settings.js'
export type { Grant, GrantKind, RepoQuota, StoredRepo, VaultStorage } from './storage.js'
