// AVP section 6. Each operation gives the JSON of its answer.
import {
  type AddRequest,
  type CreateRequest,
  type EncryptedEnvelope,
  type PullRequest,
  type PushRequest,
  type PushResponse,
  type RemoveRequest,
  TAG_BYTES,
  type VaultManifest,
  findMember,
} from '../shapes.js'
import { digest } from './login.js'
import { VaultHttpError } from './responses.js'
import { afterAddition, afterPush, afterRemoval, checkCreation, requireValid } from './rules.js'
import type { Settings } from './settings.js'

const MAX_WRITE_ATTEMPTS = 64

/** An authenticated call to the repository in the path. */
export interface Call {
  settings: Settings
  caller: string
  repoId: string
}

/** Stored as JSON, so this is part of the database's format. */
interface Head {
  manifest: VaultManifest
  /** The hash of the request, if the last write was a removal. */
  lastRemoval?: string
}

interface Decision {
  answer: object
  head?: Head
  envelope?: EncryptedEnvelope
}

async function load(
  call: Call,
  withEnvelope: boolean,
): Promise<Head & { revision: number; envelope?: string }> {
  const stored = await call.settings.storage.readRepo(call.repoId, withEnvelope)
  if (!stored) throw new VaultHttpError('not_found', 'No such repository')
  const head = JSON.parse(stored.head) as Head
  if (!findMember(head.manifest.members, call.caller)) throw new VaultHttpError('forbidden', 'Not a member')
  return { ...head, revision: stored.revision, envelope: stored.envelope }
}

/**
 * Reads the repository, decides, and writes only if it has not changed since; otherwise tries again. So membership
 * and the rules are checked against the revision that is replaced.
 */
async function write(call: Call, decide: (stored: Head) => Decision): Promise<string> {
  for (let attempt = 0; attempt < MAX_WRITE_ATTEMPTS; attempt++) {
    const stored = await load(call, false)
    const { answer, head, envelope } = decide(stored)
    const next = head && { head: JSON.stringify(head), envelope: envelope && JSON.stringify(envelope) }
    if (!next || (await call.settings.storage.replaceRepo(call.repoId, stored.revision, next)))
      return JSON.stringify(answer)
  }
  throw new VaultHttpError(503, 'The repository is too busy')
}

function checkIds({ repoId }: Call, ...parts: { repoId: string }[]): void {
  requireValid(
    parts.every((part) => part.repoId === repoId),
    'The path, the body and the envelope must name one repository',
  )
}

function checkSize({ maxPayloadBytes }: Settings, { ciphertext }: EncryptedEnvelope): void {
  const digits = ciphertext.endsWith('=') ? ciphertext.indexOf('=', ciphertext.length - 2) : ciphertext.length
  if (Math.floor((digits * 3) / 4) - TAG_BYTES > maxPayloadBytes)
    throw new VaultHttpError('too_large', `A payload may have at most ${maxPayloadBytes} bytes`)
}

export async function createRepo(
  settings: Settings,
  caller: string,
  request: CreateRequest,
): Promise<string> {
  const { manifest, initialEnvelope } = request
  checkCreation(caller, request)
  checkSize(settings, initialEnvelope)
  if ((await settings.mayCreate(caller)) !== true)
    throw new VaultHttpError('policy_denied', 'This member may not create repositories here')
  const outcome = await settings.storage.createRepo(
    manifest.repoId,
    caller,
    { head: JSON.stringify({ manifest } satisfies Head), envelope: JSON.stringify(initialEnvelope) },
    { total: settings.maxRepos, perCreator: settings.maxReposPerCreator },
  )
  if (outcome === 'duplicate') throw new VaultHttpError('duplicate_repo', 'That repository id is taken')
  if (outcome === 'full') throw new VaultHttpError('quota_exceeded', 'The limit on repositories is reached')
  return JSON.stringify(manifest)
}

export async function pull(call: Call, request: PullRequest): Promise<string> {
  const known = (await load(call, false)).manifest
  checkIds(call, request)
  if (known.payloadVersion === request.knownPayloadVersion)
    return JSON.stringify({ manifest: known, unchanged: true })
  // Read the manifest again with the envelope, so that both are of the same revision. The envelope is already JSON.
  const { manifest, envelope } = await load(call, true)
  return `{"manifest":${JSON.stringify(manifest)},"envelope":${envelope},"unchanged":false}`
}

function pushAnswer(accepted: boolean, { payloadVersion, keyEpoch }: VaultManifest): PushResponse {
  return { accepted, conflict: !accepted, payloadVersion, keyEpoch }
}

export function push(call: Call, request: PushRequest): Promise<string> {
  const { envelope } = request
  return write(call, (stored) => {
    checkIds(call, request, envelope)
    checkSize(call.settings, envelope)
    if (request.expectedPayloadVersion !== stored.manifest.payloadVersion)
      return { answer: pushAnswer(false, stored.manifest) }
    const manifest = afterPush(stored.manifest, request)
    return { answer: pushAnswer(true, manifest), head: { manifest }, envelope }
  })
}

export function addMember(call: Call, request: AddRequest): Promise<string> {
  return write(call, (stored) => {
    checkIds(call, request)
    const manifest = afterAddition(stored.manifest, request.member, call.settings.maxMembers)
    return manifest ? { answer: manifest, head: { manifest } } : { answer: stored.manifest }
  })
}

export async function removeMember(call: Call, request: RemoveRequest): Promise<string> {
  const envelope = request.rotatedEnvelope
  const lastRemoval = await digest(call.settings, JSON.stringify(request))
  return write(call, (stored) => {
    checkIds(call, request, envelope)
    checkSize(call.settings, envelope)
    if (stored.lastRemoval === lastRemoval) return { answer: stored.manifest }
    const manifest = afterRemoval(stored.manifest, request)
    return { answer: manifest, head: { manifest, lastRemoval }, envelope }
  })
}

export async function fetchMember(call: Call, memberId: string): Promise<string> {
  const entry = findMember((await load(call, false)).manifest.members, memberId)
  if (!entry) throw new VaultHttpError('not_found', 'No such member')
  return JSON.stringify(entry)
}
