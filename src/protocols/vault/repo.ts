import * as z from 'zod/mini'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { decodeInviteRequest, formatRepoAddress } from './federation.js'
import { encodeInvitation } from './invitation.js'
import { addMember, recordName, removeMembers, rotateKey } from './membership.js'
import { requireMemberName } from './names.js'
import { parseShape } from './parse.js'
import type { Replica } from './replica.js'
import * as shapes from './shapes.js'
import { type Snapshot, takeData } from './snapshot.js'
import { invitedKeys, isAmong } from './trust.js'
import { draftAfter, pushDraft } from './writes.js'

/** One member of a repository. */
export interface RepoMember {
  id: string
  /** From `invite` or `rename`. The host cannot see it. */
  name?: string
  x25519PublicKey: string
  /** False if only the host says that these keys belong here. */
  invited: boolean
}

/** A verified version of a repository. It is the caller's own copy. */
export interface RepoContents<T> {
  data: T
  payloadVersion: number
  keyEpoch: number
  members: RepoMember[]
}

/** What a repository's `invite` takes. */
export interface InviteOptions {
  /** What the team calls the new member. */
  name?: string | undefined
  /** An issuer's signature over their keys, from `signKeyBinding`. */
  keyBindingSig?: string
}

/** A member's handle on one encrypted repository, for its data and its members. */
export interface VaultRepo<T> {
  readonly id: string
  /** `avp://host/repoId` */
  readonly address: string
  /** Fetches, verifies and decrypts the latest version. */
  pull(): Promise<RepoContents<T>>
  /** Stores what `edit` returns. If someone else wrote first, `edit` runs again on their data. */
  push(edit: (data: T) => T): Promise<RepoContents<T>>
  /** Adds the owner of an invite request, and gives the invitation to send back. Safe to repeat. */
  invite(inviteRequest: string, options?: InviteOptions): Promise<string>
  /** Gives a member a name that no other has. */
  rename(memberId: string, name: string): Promise<RepoContents<T>>
  /** Takes members off the roster and replaces the data key. */
  remove(...memberIds: string[]): Promise<RepoContents<T>>
  /** Replaces the data key, keeping everyone. */
  rotate(): Promise<RepoContents<T>>
}

const checkInviteOptions = /* @__PURE__ */ optionChecker<InviteOptions>({
  name: ['displayName', 'label'],
  keyBindingSig: ['keyBinding', 'keyBindingSignature'],
})

const memberIds = z.array(shapes.base64(shapes.KEY_BYTES)).check(z.minLength(1))

export function createRepoHandle<T>(replica: Replica<T>): VaultRepo<T> {
  const { repoId, context } = replica
  const { host } = context.member.url

  async function contentsOf(snapshot: Snapshot): Promise<RepoContents<T>> {
    const { payloadVersion, keyEpoch, members } = snapshot.manifest
    const isInvited = isAmong(await invitedKeys(replica, snapshot))
    const names = new Map(snapshot.attestation?.members.map((keys) => [keys.ed25519PublicKey, keys.name]))
    return {
      data: takeData(context.format, snapshot),
      payloadVersion,
      keyEpoch,
      members: members.map((entry) => {
        const { ed25519PublicKey: id, x25519PublicKey } = entry
        const invited = isInvited(entry)
        const name = invited ? names.get(id) : undefined
        return { id, ...(name && { name }), x25519PublicKey, invited }
      }),
    }
  }

  return {
    id: repoId,
    address: formatRepoAddress({ host, repoId }),
    pull: async () => contentsOf(await replica.pull()),
    rotate: async () => contentsOf(await rotateKey(replica)),

    async push(edit) {
      if (typeof edit !== 'function')
        throw invalidArgument('push takes a function from the old data to the new')
      const pushed = await replica.transact((base) => {
        const draft = draftAfter(replica, base)
        return pushDraft(replica, { ...draft, data: edit(draft.data) })
      })
      return contentsOf(pushed)
    },

    async invite(inviteRequest, options = {}) {
      checkInviteOptions(options)
      const keyBindingSig = parseShape(
        shapes.keyBindingSig,
        options.keyBindingSig,
        'keyBindingSig',
        'invalid_argument',
      )
      const name = options.name === undefined ? undefined : requireMemberName(options.name)
      const { checkpoint } = await addMember(
        replica,
        { ...decodeInviteRequest(inviteRequest), keyBindingSig },
        name,
      )
      const { issuerJwksUrl } = context
      const locator = {
        host,
        repoId,
        schemeId: shapes.SCHEME_ID,
        keyEpoch: checkpoint.keyEpoch,
        issuerJwksUrl,
      }
      return encodeInvitation(locator, checkpoint)
    },

    async rename(id, name) {
      parseShape(memberIds, [id], 'The member id (44 characters of base64)', 'invalid_argument')
      const checked = requireMemberName(name)
      return contentsOf(await replica.transact((base) => recordName(replica, base, id, checked)))
    },

    async remove(...ids) {
      parseShape(memberIds, ids, 'The list of member ids (44 characters of base64 each)', 'invalid_argument')
      return contentsOf(await removeMembers(replica, ids))
    },
  }
}
