export type VaultErrorCode = never
