import { SealwireError } from '../../errors.js'
import { sleep } from '../../internal/deadline.js'
import { SerialQueue, throwUncaught } from '../../internal/serial-queue.js'
import { type Checkpoint, type RepoRecord, type VaultState, laterOf } from './checkpoint.js'
import type { PayloadFormat } from './format.js'
import { type Transport, isUnanswered, repoPath } from './http.js'
import type { Member } from './identity.js'
import { refuseRollback } from './lineage.js'
import { refuseNewer } from './parse.js'
import { backoffMs, retryUnanswered } from './retry.js'
import type { Session } from './session.js'
import { type MemberKeys, type PullResponse, findMember, pullResponse } from './shapes.js'
import { type Snapshot, openSnapshot, refuseMismatch } from './snapshot.js'

const MAX_CONFLICTS = 64
const MAX_RESENDS = 3

/** What the repositories of one client share. */
export interface ClientContext<T> {
  member: Member
  session: Session
  transport: Transport
  state: VaultState
  format: PayloadFormat<T>
  issuerJwksUrl: string | undefined
}

function outcomeUnknown(cause: unknown): SealwireError {
  const message =
    'The answer to a write was lost, and it may have been applied: pull and look before repeating it'
  return new SealwireError('outcome_unknown', message, { cause })
}

/**
 * The record to store for a snapshot. After a rotation it drops the pinned keys of members who have left, or the
 * host could add them back.
 */
function recordOf({ checkpoint, manifest }: Snapshot, before: RepoRecord | undefined): RepoRecord {
  const hasRotated = before?.keyEpoch !== checkpoint.keyEpoch
  const isKept = (keys: MemberKeys): boolean =>
    !hasRotated || !!findMember(manifest.members, keys.ed25519PublicKey)
  return { ...checkpoint, pinned: before?.pinned.filter(isKept) ?? [] }
}

/** This client's verified copy of one repository, and the rules by which it moves forward. */
export class Replica<T> {
  readonly context: ClientContext<T>
  readonly repoId: string
  #latest: Snapshot | undefined
  readonly #writes = new SerialQueue(throwUncaught)

  constructor(context: ClientContext<T>, repoId: string) {
    this.context = context
    this.repoId = repoId
  }

  async findRecord(): Promise<RepoRecord | undefined> {
    const record = await this.context.state.get(await this.#stateKey())
    refuseNewer(record?.v, "The client's state")
    return record
  }

  async record(): Promise<RepoRecord> {
    const record = await this.findRecord()
    if (record) return record
    throw new SealwireError(
      'not_found',
      'This client has no record of that repository: create or join it first',
    )
  }

  /**
   * Fetches and verifies the latest version, and records it. The record is read first, because another call may
   * advance it during the request, and the answer would then look like a rollback.
   */
  async pull(): Promise<Snapshot> {
    for (;;) {
      const known = await this.record()
      const snapshot = await this.fetch(known)
      if (await this.#advance(known, snapshot)) return snapshot
    }
  }

  /**
   * Fetches the latest version and checks it against `known`, without recording it. With no `known`, it trusts the
   * host.
   */
  async fetch(known: Checkpoint | undefined): Promise<Snapshot> {
    const cached = known && this.#latest?.checkpoint.iv === known.iv ? this.#latest : undefined
    let answer = await this.#request(cached?.envelope.payloadVersion ?? 0)
    // Another client may have started the repository at version 0.
    if (answer.unchanged && !cached) answer = await this.#request(1)
    const { manifest, unchanged } = answer
    const envelope = unchanged ? cached?.envelope : answer.envelope
    if (!envelope) throw new SealwireError('malformed', 'The host sent no payload')
    if (unchanged && known) refuseRollback(known, { ...manifest, iv: envelope.iv })
    refuseMismatch(this.repoId, { manifest, envelope })
    if (unchanged && cached) return { ...cached, manifest }
    return openSnapshot(this.context.format, this.context.member, { manifest, envelope }, known)
  }

  /** Records the snapshot with which a create or a join starts. A later record is kept, unless `reset` is set. */
  async start(snapshot: Snapshot, reset = false): Promise<void> {
    await this.context.state.update(await this.#stateKey(), (record) =>
      laterOf(reset ? undefined : record, recordOf(snapshot, record)),
    )
    this.#latest = snapshot
  }

  /**
   * Records a snapshot that was checked against `basis`. Gives false if the record has since moved to another data
   * key, because the snapshot was not checked against that one.
   */
  async #advance(basis: Checkpoint, snapshot: Snapshot): Promise<boolean> {
    let follows = false
    await this.context.state.update(await this.#stateKey(), (record) => {
      follows = !record || [basis, snapshot.checkpoint].some((key) => key.fingerprint === record.fingerprint)
      return follows ? laterOf(record, recordOf(snapshot, record)) : record!
    })
    if (follows) this.#latest = snapshot
    return follows
  }

  async changePins(change: (pinned: MemberKeys[]) => MemberKeys[]): Promise<void> {
    await this.context.state.update(await this.#stateKey(), (record) => ({
      ...record!,
      pinned: change(record!.pinned),
    }))
  }

  /** Runs `attempt` on fresh state until it gives a result. This client's own writes take turns. */
  transact<R>(attempt: (base: Snapshot) => Promise<R | undefined>): Promise<R> {
    return this.#writes.run(async () => {
      for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
        const outcome = await attempt(await this.pull())
        if (outcome !== undefined) return outcome
        await sleep(backoffMs(conflicts))
      }
      throw new SealwireError(
        'conflict',
        `Others wrote first ${MAX_CONFLICTS} times in a row; nothing was changed`,
      )
    })
  }

  /** `send` tells whether the host took `next`. Gives `undefined` only if the write is known to have lost. */
  async commit(base: Snapshot, next: Snapshot, send: () => Promise<boolean>): Promise<Snapshot | undefined> {
    let isAccepted: boolean
    try {
      isAccepted = await send()
    } catch (error) {
      if (!isUnanswered(error)) throw error
      isAccepted = await this.#findLostWrite(next, send).catch((cause: unknown) => {
        throw outcomeUnknown(cause)
      })
    }
    // A browser or a proxy may have sent the request twice, and shown us the second answer.
    if (!isAccepted && (await this.pull()).envelope.iv !== next.envelope.iv) return undefined
    // Another call saw a new key meanwhile. Check that the host's present state still descends from this write.
    if (!(await this.#advance(base.checkpoint, next))) await this.fetch(next.checkpoint)
    return next
  }

  /** Finds out what became of a write whose answer was lost. Redoing its edit blindly could apply it twice. */
  async #findLostWrite(next: Snapshot, send: () => Promise<boolean>): Promise<boolean> {
    let wasRefused = false
    for (let resends = 0; ; resends++) {
      const { payloadVersion, iv } = (await this.pull()).envelope
      if (payloadVersion === next.envelope.payloadVersion) return iv === next.envelope.iv
      if (payloadVersion > next.envelope.payloadVersion)
        throw new Error('Later writes hide whether it landed')
      if (wasRefused) return false
      // The first copy may still be on its way, but of two identical requests only one can land.
      try {
        if (await send()) return true
        wasRefused = true
      } catch (error) {
        if (!isUnanswered(error) || resends === MAX_RESENDS) throw error
      }
    }
  }

  #request(knownPayloadVersion: number): Promise<PullResponse> {
    const { repoId, context } = this
    return retryUnanswered(() =>
      context.session.post(repoPath(repoId, 'pull'), { repoId, knownPayloadVersion }, pullResponse),
    )
  }

  async #stateKey(): Promise<string> {
    return `${await this.context.member.id()} ${this.repoId}`
  }
}
