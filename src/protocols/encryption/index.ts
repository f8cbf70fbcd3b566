export type { Decryption, Encryption } from '../../messaging/encryption.js'
export { type DecryptOptions, decryptWith } from './decrypt.js'
export { type RecipientKeys, encryptTo } from './encrypt.js'
export { type EncryptionKey, generateEncryptionKeyPair } from './keys.js'
