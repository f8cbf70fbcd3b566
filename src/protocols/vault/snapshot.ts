import { SealwireError } from '../../errors.js'
import type { Checkpoint } from './checkpoint.js'
import { decryptPayload, encryptPayload, unwrapDataKey } from './encryption.js'
import { type Attestation, type PayloadFormat, encodePlaintext } from './format.js'
import type { Member } from './identity.js'
import { fingerprintOf, keyProof, refuseForeignKey, refuseRollback } from './lineage.js'
import { requireJson } from './parse.js'
import { type EncryptedEnvelope, type VaultManifest, findMember, sameHeader } from './shapes.js'

/** One version of a repository, decrypted. Never changed once made. */
export interface Snapshot {
  manifest: VaultManifest
  envelope: EncryptedEnvelope
  dataKey: Uint8Array
  plaintext: Uint8Array
  checkpoint: Checkpoint
  attestation: Attestation | undefined
}

/** A version that is yet to be encrypted. */
export interface Draft<T> {
  manifest: VaultManifest
  dataKey: Uint8Array
  data: T
  attestation: Attestation | undefined
  /** The value with which the repository was created, which the host cannot change. */
  shareRefreshTokens: boolean
}

type Opened = Omit<Snapshot, 'checkpoint' | 'attestation'>

/** The host can switch sharing off, as AVP allows, but never on. */
function sharesTokens(manifest: VaultManifest, agreed: boolean): boolean {
  return agreed && manifest.shareRefreshTokens === true
}

function readPayload<T>(
  format: PayloadFormat<T>,
  { manifest, plaintext, checkpoint }: Omit<Snapshot, 'attestation'>,
): ReturnType<PayloadFormat<T>['read']> {
  return format.read(requireJson(plaintext, 'The payload'), {
    payloadVersion: manifest.payloadVersion,
    shareRefreshTokens: sharesTokens(manifest, checkpoint.shareRefreshTokens),
  })
}

/** Checking a snapshot parses its data. That copy is kept for the first `takeData`, which saves a second parse. */
const parsedData = /* @__PURE__ */ new WeakMap<Snapshot, unknown>()

/** Gives a snapshot's data. Each caller gets its own copy, and may change it. */
export function takeData<T>(format: PayloadFormat<T>, snapshot: Snapshot): T {
  const data = parsedData.get(snapshot) as T
  return parsedData.delete(snapshot) ? data : readPayload(format, snapshot).data
}

async function toSnapshot<T>(
  format: PayloadFormat<T>,
  opened: Opened,
  shareRefreshTokens: boolean,
): Promise<Snapshot> {
  const { repoId, payloadVersion, keyEpoch, iv } = opened.envelope
  const fingerprint = await fingerprintOf(await keyProof(opened.dataKey, repoId))
  const checkpoint: Checkpoint = { v: 1, payloadVersion, keyEpoch, iv, fingerprint, shareRefreshTokens }
  const { data, attestation } = readPayload(format, { ...opened, checkpoint })
  const snapshot = { ...opened, checkpoint, attestation }
  parsedData.set(snapshot, data)
  return snapshot
}

export async function sealSnapshot<T>(format: PayloadFormat<T>, draft: Draft<T>): Promise<Snapshot> {
  const { manifest, dataKey, data, attestation = { members: [], lineage: [] }, shareRefreshTokens } = draft
  const plaintext = encodePlaintext(
    format.write(data, attestation, {
      payloadVersion: manifest.payloadVersion,
      shareRefreshTokens: sharesTokens(manifest, shareRefreshTokens),
    }),
  )
  const envelope = await encryptPayload(dataKey, manifest, plaintext)
  return toSnapshot(format, { manifest, envelope, dataKey, plaintext }, shareRefreshTokens)
}

export interface Served {
  manifest: VaultManifest
  envelope: EncryptedEnvelope
}

/** Throws unless the manifest and the envelope agree with each other, and with the id that was asked for. */
export function refuseMismatch(repoId: string, { manifest, envelope }: Served): void {
  if (manifest.repoId !== repoId || envelope.repoId !== repoId)
    throw new SealwireError('malformed', 'The host served another repository than the one asked for')
  if (!sameHeader(manifest, envelope))
    throw new SealwireError('malformed', "The manifest's version and epoch are not the payload's")
  if (new Set(manifest.members.map((entry) => entry.ed25519PublicKey)).size !== manifest.members.length)
    throw new SealwireError('malformed', 'The roster lists a member twice')
}

/** Decrypts what the host served, and refuses it unless it follows from what is known. */
export async function openSnapshot<T>(
  format: PayloadFormat<T>,
  member: Member,
  { manifest, envelope }: Served,
  known: Checkpoint | undefined,
): Promise<Snapshot> {
  if (known) refuseRollback(known, envelope)
  const entry = findMember(manifest.members, await member.id())
  if (!entry) throw new SealwireError('forbidden', 'This identity is not on the roster')
  const dataKey = await unwrapDataKey(entry.wrappedDataKey, member.x25519PrivateKey)
  const plaintext = await decryptPayload(dataKey, envelope)
  const shareRefreshTokens = (known ?? manifest).shareRefreshTokens === true
  const snapshot = await toSnapshot(format, { manifest, envelope, dataKey, plaintext }, shareRefreshTokens)
  if (known) await refuseForeignKey(known, snapshot.checkpoint, snapshot.attestation?.lineage ?? [])
  return snapshot
}
