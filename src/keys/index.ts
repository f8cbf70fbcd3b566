export {
  type FetchKeysOptions,
  type WellKnownResolverOptions,
  createWellKnownResolver,
  fetchWellKnownKeys,
} from './discovery.js'
export {
  type KeyDocument,
  type PublishedKey,
  WELL_KNOWN_KEYS_PATH,
  createWellKnownKeys,
  parseWellKnownKeys,
  serveWellKnownKeys,
} from './key-document.js'
export type { KeyRecord, KeyStatus, KeyringMaterial } from './key-record.js'
export { type Keyring, type RotateOptions, createKeyring } from './keyring.js'
export { withRevocationCheck } from './revocation-check.js'
export {
  type Revocation,
  type RevocationStore,
  type RevokeOptions,
  createMemoryRevocationStore,
} from './revocation-store.js'
