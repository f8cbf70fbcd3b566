export { type DurableReplayStoreOptions, ReplayObject, createDurableReplayStore } from './replay.js'
export {
  type DurableRevocationStoreOptions,
  RevocationObject,
  createDurableRevocationStore,
} from './revocation.js'
export type { DurableNamespace } from './shards.js'
