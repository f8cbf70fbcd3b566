export { nodeCrypto } from './node-crypto.js'
export * from './sqlite-replay-store.js'
export * from './audit-file.js'
export * from './sqlite-vault-storage.js'
