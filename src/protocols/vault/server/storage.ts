import type { MaybePromise } from '../../../internal/maybe-promise.js'

/** A repository as a server stores it. Both texts are JSON that storage need not understand. */
export interface StoredRepo {
  /** The manifest, and the server's own notes. */
  head: string
  /** The encrypted payload. */
  envelope?: string
}

/** How many repositories a server may hold, in all and from one creator. */
export interface RepoQuota {
  total: number
  perCreator: number
}

/** A login's nonce or token, as a server stores it. Only its hash is stored, so a stolen database logs nobody in. */
export interface Grant {
  memberId: string
  /** When it expires. It is no longer valid at this instant. */
  expiresAt: number
}

/** Whether a stored grant is a login's challenge, or the token that it earned. */
export type GrantKind = 'nonce' | 'token'

/**
 * Where a vault server keeps its repositories and logins. Each call is atomic, and what it changes is durable by the
 * time it returns.
 */
export interface VaultStorage {
  createRepo(
    repoId: string,
    creator: string,
    repo: Required<StoredRepo>,
    quota: RepoQuota,
  ): MaybePromise<'created' | 'duplicate' | 'full'>
  /** `revision` changes with every write. */
  readRepo(
    repoId: string,
    withEnvelope: boolean,
  ): MaybePromise<(StoredRepo & { revision: number }) | undefined>
  /** Writes only if the repository is still at `revision`. Without an envelope, the stored one stays. */
  replaceRepo(repoId: string, revision: number, repo: StoredRepo): MaybePromise<boolean>
  /** Drops the expired grants of this kind, then adds one unless `capacity` are left. */
  addGrant(
    kind: GrantKind,
    hash: string,
    grant: Grant,
    nowMs: number,
    capacity: number,
  ): MaybePromise<boolean>
  /** Deletes the nonce. Of any number of calls, at most one gets it. */
  takeNonce(hash: string): MaybePromise<Grant | undefined>
  findToken(hash: string): MaybePromise<Grant | undefined>
}
