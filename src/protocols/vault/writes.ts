// The client's writes. Each gives `undefined` or false if someone else wrote first.
import { SealwireError } from '../../errors.js'
import { hasCode, repoPath } from './http.js'
import type { Replica } from './replica.js'
import { retryUnanswered } from './retry.js'
import {
  type AddRequest,
  type MemberEntry,
  type PushRequest,
  type RemoveRequest,
  findMember,
  manifestResponse,
  pushResponse,
  sameHeader,
} from './shapes.js'
import { type Draft, type Snapshot, sealSnapshot, takeData } from './snapshot.js'

type NextDraft<T> = Draft<T> & { base: Snapshot }

/** The next version, with nothing else changed yet. */
export function draftAfter<T>({ context }: Replica<T>, base: Snapshot): NextDraft<T> {
  return {
    base,
    manifest: { ...base.manifest, payloadVersion: base.manifest.payloadVersion + 1 },
    dataKey: base.dataKey,
    data: takeData(context.format, base),
    attestation: base.attestation,
    shareRefreshTokens: base.checkpoint.shareRefreshTokens,
  }
}

/** AVP has no status for a stale roster. Sealwire's server answers 409. */
function falseIfStale(error: unknown): false {
  if (hasCode(error, 'conflict')) return false
  throw error
}

function confirmed(isAsAsked: boolean): true {
  if (isAsAsked) return true
  throw new SealwireError('malformed', "The host's answer does not match the write that it was sent")
}

export async function pushDraft<T>(
  replica: Replica<T>,
  draft: NextDraft<T>,
  rotatedMembers?: MemberEntry[],
): Promise<Snapshot | undefined> {
  const { repoId, context } = replica
  const next = await sealSnapshot(context.format, draft)
  const { envelope } = next
  const request: PushRequest = {
    repoId,
    envelope,
    expectedPayloadVersion: envelope.payloadVersion - 1,
    rotatedMembers,
  }
  const send = async (): Promise<boolean> => {
    const answer = await context.session.post(repoPath(repoId, 'push'), request, pushResponse)
    if (answer.conflict && !answer.accepted) return false
    return confirmed(answer.accepted && sameHeader({ repoId, ...answer }, envelope))
  }
  return replica.commit(draft.base, next, rotatedMembers ? () => send().catch(falseIfStale) : send)
}

export async function pushRemoval<T>(
  replica: Replica<T>,
  draft: NextDraft<T>,
  removedMemberId: string,
): Promise<Snapshot | undefined> {
  const { repoId, context } = replica
  const next = await sealSnapshot(context.format, draft)
  const request: RemoveRequest = {
    repoId,
    removedMemberId,
    rotatedEnvelope: next.envelope,
    rewrappedMembers: next.manifest.members,
    newKeyEpoch: next.manifest.keyEpoch,
  }
  return replica.commit(draft.base, next, async () => {
    try {
      const manifest = await context.session.post(
        repoPath(repoId, 'remove-member'),
        request,
        manifestResponse,
      )
      return confirmed(sameHeader(manifest, next.envelope))
    } catch (error) {
      // A 404 means that another member removed them first.
      return !hasCode(error, 'not_found') && falseIfStale(error)
    }
  })
}

export async function pushMember<T>({ repoId, context }: Replica<T>, member: MemberEntry): Promise<boolean> {
  const request: AddRequest = { repoId, member }
  const manifest = await retryUnanswered(() =>
    context.session.post(repoPath(repoId, 'add-member'), request, manifestResponse),
  ).catch(falseIfStale)
  if (!manifest || manifest.keyEpoch !== member.keyEpoch) return false
  return confirmed(
    findMember(manifest.members, member.ed25519PublicKey)?.x25519PublicKey === member.x25519PublicKey,
  )
}
