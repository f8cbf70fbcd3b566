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

/** A state of a repository that is known to be genuine. Whatever the host serves must follow from it. */
export type Checkpoint = z.infer<typeof checkpointShape>

/** What a client remembers of one repository: plain JSON, with no secret in it. */
export interface RepoRecord extends Checkpoint {
  /** Keys from invite requests, for a format whose payload has no room for them. */
  pinned: MemberKeys[]
}

/** A client's memory. Rollbacks are refused for as long as it lasts. */
export interface VaultState {
  get(key: string): MaybePromise<RepoRecord | undefined>
  /** Reads, changes and writes in one atomic step. */
  update(key: string, change: (record: RepoRecord | undefined) => RepoRecord): MaybePromise<void>
}

/** Forgets when the process ends, after which the client must join again. */
export function createMemoryVaultState(): VaultState {
  const records = new Map<string, RepoRecord>()
  return {
    get: (key) => records.get(key),
    update: (key, change) => void records.set(key, change(records.get(key))),
  }
}

/** The epoch counts first: a removed member can run up the version under the key that they kept. */
export function laterOf<T extends Checkpoint>(known: T | undefined, offered: T): T {
  if (!known) return offered
  return (known.keyEpoch - offered.keyEpoch || known.payloadVersion - offered.payloadVersion) > 0
    ? known
    : offered
}
