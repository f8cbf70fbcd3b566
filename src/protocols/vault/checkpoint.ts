import * as z from 'zod/mini'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import { IV_BYTES, KEY_BYTES, type MemberKeys, base64, counter } from './shapes.js'

export const checkpointShape = z.object({
  v: z.literal(1),
  payloadVersion: counter,
  keyEpoch: counter,
  /** Tells two writes of one version apart. */
  iv: base64(IV_BYTES),
  /** Identifies the epoch's data key, and reveals nothing of it. */
  fingerprint: base64(KEY_BYTES),
  shareRefreshTokens: z.boolean(),
})

/** A state of a repository that is known to be genuine. The client accepts only this state or a later one. */
export type Checkpoint = z.infer<typeof checkpointShape>

/** What a client remembers of one repository: plain JSON, with no secret in it. */
export interface RepoRecord extends Checkpoint {
  /** The keys that this client has invited. Used only with a payload format that cannot list them itself. */
  pinned: MemberKeys[]
}

/** Where a client keeps its checkpoints. It can detect a rollback only for as long as these are kept. */
export interface VaultState {
  get(key: string): MaybePromise<RepoRecord | undefined>
  /** Reads, changes and writes in one atomic step. */
  update(key: string, change: (record: RepoRecord | undefined) => RepoRecord): MaybePromise<void>
}

/** Makes a vault client's `state` in memory. It forgets when the process ends, after which the client must join again. */
export function createMemoryVaultState(): VaultState {
  const records = new Map<string, RepoRecord>()
  return {
    get: (key) => records.get(key),
    update: (key, change) => void records.set(key, change(records.get(key))),
  }
}

/**
 * The later of two checkpoints, by epoch and then by version. The epoch comes first, because a removed member can
 * still write higher versions under the old key.
 */
export function laterOf<T extends Checkpoint>(known: T | undefined, offered: T): T {
  if (!known) return offered
  return (known.keyEpoch - offered.keyEpoch || known.payloadVersion - offered.payloadVersion) > 0
    ? known
    : offered
}
