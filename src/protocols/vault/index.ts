export { isLoopback } from '../../internal/http/loopback.js'
export { type AltAccount, type BanInfo, altsFormat } from './alts.js'
export { type RepoRecord, type VaultState, createMemoryVaultState } from './checkpoint.js'
export {
  type CreateRepoOptions,
  type VaultClient,
  type VaultClientOptions,
  createVaultClient,
} from './client.js'
export { decryptPayload, encryptPayload, payloadAad, unwrapDataKey, wrapDataKey } from './encryption.js'
export {
  type InviteRequest,
  type RepoAddress,
  type RepoLocator,
  decodeInviteRequest,
  decodeRepoLocator,
  encodeInviteRequest,
  encodeRepoLocator,
  formatRepoAddress,
  parseRepoAddress,
} from './federation.js'
export type { Json, PayloadFormat } from './format.js'
export { type VaultIdentity, generateIdentity } from './identity.js'
export { decodeInvitation } from './invitation.js'
export { keyBindingMessage, signKeyBinding, verifyKeyBinding } from './key-binding.js'
export type { InviteOptions, RepoContents, RepoMember, VaultRepo } from './repo.js'
export {
  type EncryptedEnvelope,
  MAX_PAYLOAD_BYTES,
  type MemberEntry,
  type MemberKeys,
  SCHEME_ID,
  type VaultManifest,
  type WrappedKey,
} from './shapes.js'
