export { nodeCrypto } from './node-crypto.js'
export { type Sodium, sodiumCrypto } from './sodium-crypto.js'
export {
  type SqliteReplayStore,
  type SqliteReplayStoreOptions,
  createSqliteReplayStore,
} from './sqlite-replay-store.js'
export * from './audit-file.js'
export * from './sqlite-vault-storage.js'
export { auditLines as readAuditLines } from './audit-lines.js'
export { loadDictionary, saveDictionary } from './dictionary-file.js'
export {
  type CreatedKeyFiles,
  type EncryptionKeySource,
  type KeyFileAlgorithm,
  type KeyFileOptions,
  type KeySource,
  type LoadedKey,
  createKeyFiles,
  loadDecryptionKey,
  loadEncryptionKey,
  loadSigningKey,
  loadTrustedKey,
  loadVerificationKey,
} from './key-files.js'
export { canonicalizeFile, canonicalizeStream } from './stream/canonicalize.js'
export type { VerifiedStream } from './stream/give-back.js'
export { type InspectStreamOptions, type Inspection, inspectStream } from './stream/inspect.js'
export type { ResultStream, StreamPosition, StreamResult } from './stream/results.js'
export {
  type MessageStreamOptions,
  type SignStreamOptions,
  readContentStream,
  signStream,
} from './stream/sign.js'
export { type VerifyStreamOptions, verifiedEnvelopeToJson, verifyStream } from './stream/verify.js'
export { loadVaultIdentity, saveVaultIdentity } from './vault-identities.js'
