import * as z from 'zod/mini'
import { SealwireError } from '../../errors.js'
import { requireDuration } from '../../internal/deadline.js'
import { optionChecker } from '../../internal/option-names.js'
import { type Clock, checkedClock, invalidArgument } from '../../internal/options.js'
import { randomBytes } from '../../internal/random.js'
import { type VaultState, laterOf } from './checkpoint.js'
import { encodeInviteRequest } from './federation.js'
import { type Json, type PayloadFormat, documentFormat } from './format.js'
import { type Fetch, hasCode, isUnanswered, requireSecureUrl } from './http.js'
import { Member, type VaultIdentity, requireOrigin } from './identity.js'
import { decodeInvitation } from './invitation.js'
import { noRoomForNames, requireMemberName } from './names.js'
import { parseShape } from './parse.js'
import { type ClientContext, Replica } from './replica.js'
import { type VaultRepo, createRepoHandle } from './repo.js'
import { retryUnanswered } from './retry.js'
import { Session } from './session.js'
import * as shapes from './shapes.js'
import { sealSnapshot } from './snapshot.js'
import { entryFor } from './trust.js'

/** What `createVaultClient` takes. */
export interface VaultClientOptions<T> {
  /** From `generateIdentity(url)`. It names the host. */
  identity: VaultIdentity
  /** `createSqliteVaultState(path)` from `sealwire/node`, or `createMemoryVaultState()`. */
  state: VaultState
  /** Any JSON by default; `altsFormat` for AVP's own payload. */
  format?: PayloadFormat<T>
  /** The key set of an issuer that the host does not control. Every member then needs its key binding. */
  issuerJwksUrl?: string
  /** The origin of the login routes, if it is not the vault's. */
  authUrl?: string
  /** How long one request may take. Default 30 seconds. */
  timeoutMs?: number
  /** Sends the requests. Default: the global `fetch`. */
  fetch?: Fetch
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock
}

/** What a vault client's `create` takes. */
export interface CreateRepoOptions {
  /** A random UUID by default. */
  id?: string
  /** What the team calls this member. */
  memberName?: string | undefined
  /** Lets `altsFormat` share refresh tokens (section 5.1). It cannot be changed later. */
  shareRefreshTokens?: boolean
  /** The issuer's binding of this member's own keys. */
  keyBindingSig?: string
}

/** One member's client for one vault host. It creates, joins and opens repositories. */
export interface VaultClient<T> {
  /** Gives this member's id, which is its Ed25519 public key. */
  memberId(): Promise<string>
  /** This member's public keys, as a token for a member to pass to `invite`. */
  inviteRequest(): Promise<string>
  /** Creates a repository that holds `data`, with this member as its only one. */
  create(data: T, options?: CreateRepoOptions): Promise<VaultRepo<T>>
  /**
   * Checks the repository against an invitation. With `trustHost`, it accepts whatever key and version the host
   * serves now, and needs only an AVP locator or an address.
   */
  join(invitation: string, options?: { trustHost?: boolean }): Promise<VaultRepo<T>>
  /** A repository that this identity and state have created or joined before. */
  open(repoId: string): VaultRepo<T>
}

const checkClientOptions = /* @__PURE__ */ optionChecker<VaultClientOptions<unknown>>({
  identity: [],
  state: ['store', 'storage'],
  format: ['payloadFormat'],
  issuerJwksUrl: ['jwksUrl', 'jwksUri', 'issuer', 'issuerUrl'],
  authUrl: ['loginUrl'],
  timeoutMs: ['requestTimeoutMs'],
  fetch: ['fetchImpl'],
  now: ['clock'],
})

const checkCreateOptions = /* @__PURE__ */ optionChecker<CreateRepoOptions>({
  id: ['repoId', 'name'],
  memberName: ['ownerName'],
  shareRefreshTokens: ['shareTokens'],
  keyBindingSig: ['keyBinding', 'keyBindingSignature'],
})

const checkJoinOptions = /* @__PURE__ */ optionChecker<{ trustHost?: boolean }>({
  trustHost: ['trust', 'trustServer'],
})

const createOptions = z.object({
  id: z.optional(shapes.repoId),
  shareRefreshTokens: z.optional(z.boolean()),
  keyBindingSig: shapes.keyBindingSig,
})

function readOptions<T>(options: VaultClientOptions<T>): ClientContext<T> {
  checkClientOptions(options)
  const member = new Member(options?.identity)
  const { state, format = documentFormat(), issuerJwksUrl, authUrl, timeoutMs = 30_000 } = options
  if (typeof state?.update !== 'function')
    throw invalidArgument(
      "state must be createSqliteVaultState(path) from 'sealwire/node', or createMemoryVaultState()",
    )
  if (typeof format?.read !== 'function') throw invalidArgument('format must be altsFormat, or be left out')
  if (
    issuerJwksUrl !== undefined &&
    requireSecureUrl('issuerJwksUrl', issuerJwksUrl).origin === member.url.origin
  )
    throw invalidArgument('issuerJwksUrl must not be on the vault host, which could then sign its own keys')
  const transport = {
    fetch: options.fetch ?? fetch,
    timeoutMs: requireDuration('timeoutMs', timeoutMs),
  }
  const authOrigin = (authUrl === undefined ? member.url : requireOrigin('authUrl', authUrl)).origin
  const session = new Session(member, transport, authOrigin, checkedClock(options.now))
  return { member, session, transport, state, format, issuerJwksUrl }
}

async function createRepo<T>(
  context: ClientContext<T>,
  data: T,
  options: CreateRepoOptions,
): Promise<Replica<T>> {
  checkCreateOptions(options)
  const checked = parseShape(createOptions, options, 'The options', 'invalid_argument')
  const { id: repoId = crypto.randomUUID(), shareRefreshTokens, keyBindingSig } = checked
  const name = options.memberName === undefined ? undefined : requireMemberName(options.memberName)
  const replica = new Replica(context, repoId)
  const taken = new SealwireError('duplicate_repo', 'That repository id is taken')
  if (await replica.findRecord()) throw taken

  const keys = await context.member.publicKeys()
  const dataKey = randomBytes(shapes.KEY_BYTES)
  const members = [await entryFor({ ...keys, keyBindingSig }, dataKey, 0)]
  const first = await sealSnapshot(context.format, {
    manifest: {
      repoId,
      schemeId: shapes.SCHEME_ID,
      keyEpoch: 0,
      payloadVersion: 1,
      members,
      shareRefreshTokens,
    },
    dataKey,
    data,
    attestation: { members: [{ ...keys, name }], lineage: [] },
    shareRefreshTokens: shareRefreshTokens === true,
  })
  if (name !== undefined && !first.attestation) throw noRoomForNames()
  const request: shapes.CreateRequest = { manifest: first.manifest, initialEnvelope: first.envelope }
  try {
    await retryUnanswered(() => context.session.post('/v1/repos', request, shapes.manifestResponse))
  } catch (error) {
    if (!hasCode(error, 'conflict')) throw error
    // The conflict may be with our own first attempt, if its answer was lost. Then the host serves what we sent.
    await replica.fetch(first.checkpoint).catch((cause: unknown) => {
      throw isUnanswered(cause) ? cause : taken
    })
  }
  await replica.start(first)
  return replica
}

async function joinRepo<T>(
  context: ClientContext<T>,
  invitation: string,
  trustHost: boolean,
): Promise<Replica<T>> {
  const { host, repoId, checkpoint } = decodeInvitation(invitation)
  const { url } = context.member
  if (![url.host, `${url.hostname}:${url.port || 443}`].includes(host.toLowerCase()))
    throw invalidArgument(`The invitation is for ${host}, but this identity is for ${url.host}`)
  if (!checkpoint && !trustHost) {
    throw new SealwireError(
      'untrusted_key',
      'A bare locator or address does not identify the data key: ask for a whole invitation, or choose to trust the host',
    )
  }
  const replica = new Replica(context, repoId)
  const known = trustHost ? undefined : laterOf(await replica.findRecord(), checkpoint!)
  await replica.start(await replica.fetch(known), trustHost)
  return replica
}

/**
 * Makes one member's client for one AVP host, which stores only ciphertext. It logs in when it needs to.
 *
 * @example
 * ```ts
 * import { createMemoryVaultState, createVaultClient, generateIdentity } from 'sealwire/vault'
 *
 * const identity = generateIdentity('https://vault.example') // store it: it is this member
 * const client = createVaultClient<Record<string, string>>({ identity, state: createMemoryVaultState() })
 * const repo = await client.create({ REGION: 'eu' })
 * await repo.push((data) => ({ ...data, API_TOKEN: 'secret' }))
 * ```
 */
export function createVaultClient<T = Json>(options: VaultClientOptions<T>): VaultClient<T> {
  const context = readOptions(options)
  return {
    memberId: () => context.member.id(),
    inviteRequest: async () => encodeInviteRequest(await context.member.publicKeys()),
    create: async (data, createOptions = {}) =>
      createRepoHandle(await createRepo(context, data, createOptions)),
    async join(invitation, joinOptions = {}) {
      checkJoinOptions(joinOptions)
      return createRepoHandle(await joinRepo(context, invitation, joinOptions.trustHost === true))
    },
    open: (id) =>
      createRepoHandle(new Replica(context, parseShape(shapes.repoId, id, 'repoId', 'invalid_argument'))),
  }
}
