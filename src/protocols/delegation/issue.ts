// Makes a grant, or adds a token to one.
import { senderSettings, signingKeyOf } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { encodeBase64Url } from '../../internal/base64.js'
import { Fault } from '../../internal/fault.js'
import { type GrantScope, type GrantToken, MAX_GRANT_LENGTH } from '../../internal/grant.js'
import { toAsciiJson } from '../../internal/json.js'
import { strictOptionChecker } from '../../internal/option-names.js'
import { invalidArgument, isRecord, requireId, requireInteger } from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import type { Sender } from '../../messaging/sender.js'
import { MAX_TOKENS, expiryFault, invalidGrant, readChain } from './chain.js'
import { whyNeverMatched } from './scopes.js'
import { MAX_GLOB_LENGTH, MAX_SCOPES, TOKEN_VERSION, isScope, signedBytes } from './token.js'

/** Who gets a grant from `issueGrant`, for what and for how long. */
export interface IssueGrantOptions {
  /** The `id` of the sender who may use it. */
  subject: string
  scopes: readonly GrantScope[]
  /** How long the grant lasts. At most 366 days. */
  ttlMs: number
  /** How many times in a row it may be passed on. Default 0. */
  maxDelegations?: number | undefined
}

/** Who gets a grant from `delegateGrant`, and how it is narrowed. */
export interface DelegateGrantOptions {
  /** The `id` of the sender who may use it. */
  subject: string
  /** Each must lie within one of the parent's. Default: the parent's. */
  scopes?: readonly GrantScope[] | undefined
  /** It ends with its parent at the latest, which is also the default. */
  ttlMs?: number | undefined
  /** Default and most: one less than the parent's. */
  maxDelegations?: number | undefined
}

type Terms = Pick<GrantToken, 'subject' | 'scopes' | 'issuedAt' | 'expiresAt' | 'maxDelegations'>

const MAX_TTL_MS = 366 * 86_400_000
/** A path is matched decoded and normalised, and a route's parameters mean nothing here. */
const MATCHES_NOTHING = /^(?!\/|\*\*)|\/\/|\/\.\.?(?:\/|$)|%[\da-f]{2}|\/:|[\\{}]/i

const checkOptions = /* @__PURE__ */ strictOptionChecker<IssueGrantOptions>(
  {
    subject: ['to', 'recipient', 'newSubject'],
    scopes: ['paths', 'permissions', 'narrowedScopes'],
    ttlMs: ['expiresIn', 'expiresAt', 'expiresAtMs', 'lifetimeMs'],
    maxDelegations: ['maxDepth', 'depth', 'delegations'],
  },
  "Paths and methods go in scopes, as in [{ pathGlob: '/orders/*', methods: ['GET'] }]",
)
const checkScope = /* @__PURE__ */ strictOptionChecker<GrantScope>({
  pathGlob: ['path', 'glob'],
  methods: ['verbs'],
})

const isMethodList = (methods: unknown): boolean =>
  Array.isArray(methods) &&
  methods.length > 0 &&
  methods.every((method) => typeof method === 'string' && /^[a-z][a-z_-]*$/i.test(method))

function requireScope(scope: unknown): GrantScope {
  if (isRecord(scope)) {
    checkScope(scope)
    if (scope.methods !== undefined && !isMethodList(scope.methods))
      throw invalidArgument("methods must be a list like ['GET', 'POST']: leave it out to allow every method")
  }
  if (!isScope(scope) || MATCHES_NOTHING.test(scope.pathGlob))
    throw invalidArgument(
      `A scope must be like { pathGlob: '/orders/*', methods: ['GET'] }. Its glob is a plain path of at most ` +
        `${MAX_GLOB_LENGTH} characters, with no percent-escape, dot segment or named parameter`,
    )
  const { pathGlob, methods } = scope
  const cause = whyNeverMatched(pathGlob)
  if (cause) throw invalidArgument(`The glob ${pathGlob} would never match: ${cause}`)
  return { ...scope, methods: methods?.map((method) => method.toUpperCase()) }
}

function requireScopes(scopes: unknown): GrantScope[] {
  if (Array.isArray(scopes) && scopes.length > 0 && scopes.length <= MAX_SCOPES)
    return scopes.map(requireScope)
  throw invalidArgument(`scopes must be a list of 1 to ${MAX_SCOPES}, such as [{ pathGlob: '/orders/**' }]`)
}

const requireLife = (ttlMs: unknown): number =>
  requireInteger('ttlMs', ttlMs, { max: MAX_TTL_MS, unit: 'milliseconds' })

const requireDelegations = (count: unknown): number =>
  requireInteger('maxDelegations', count, { min: 0, max: MAX_TOKENS - 1 })

async function extend(sender: Sender, parents: readonly GrantToken[], terms: Terms): Promise<string> {
  const { subject, scopes, issuedAt, expiresAt, maxDelegations } = terms
  const { alg, keyId, signer } = await signingKeyOf(sender, issuedAt)
  if (alg !== 'ED25519') throw new SealwireError('invalid_key', 'Only an Ed25519 key can sign a grant')
  // In 7h3's order.
  const token = {
    id: `cap-${issuedAt}-${randomHex(6)}`,
    version: TOKEN_VERSION,
    issuer: sender.id,
    subject,
    scopes,
    issuedAt,
    expiresAt,
    delegationDepth: parents.length,
    parentTokenId: parents.at(-1)?.id,
    maxDelegations,
    keyId,
  }
  const signature = encodeBase64Url(await signer.sign(signedBytes(token)))
  const text = toAsciiJson(JSON.stringify([...parents, { ...token, signature }]))
  if (text.length > MAX_GRANT_LENGTH)
    throw invalidGrant(
      `The grant would have ${text.length} characters, and the limit is ${MAX_GRANT_LENGTH}: give fewer or shorter scopes`,
    ).toError()
  // The other rules and limits of a chain stand only where it is read.
  const chain = readChain(text)
  if (chain instanceof Fault) throw chain.toError()
  return text
}

/**
 * Gives `subject` a right at every service that has this sender among its roots. The sender's key must be Ed25519.
 *
 * @example
 * ```ts
 * import { issueGrant } from 'sealwire/delegation'
 *
 * const scopes = [{ pathGlob: '/orders/**', methods: ['GET'] }]
 * const grant = await issueGrant(sender, { subject: 'planner', scopes, ttlMs: 600_000, maxDelegations: 1 })
 * ```
 */
export async function issueGrant(sender: Sender, options: IssueGrantOptions): Promise<string> {
  checkOptions(options)
  const issuedAt = senderSettings(sender).now()
  return extend(sender, [], {
    subject: requireId('subject', options?.subject),
    scopes: requireScopes(options.scopes),
    issuedAt,
    expiresAt: issuedAt + requireLife(options.ttlMs),
    maxDelegations: requireDelegations(options.maxDelegations ?? 0),
  })
}

/**
 * Passes on all or part of a grant whose subject is this sender. It does not verify the grant's signatures.
 *
 * @example
 * ```ts
 * import { delegateGrant } from 'sealwire/delegation'
 *
 * const narrower = await delegateGrant(sender, grant, { subject: 'reader', ttlMs: 60_000 })
 * ```
 */
export async function delegateGrant(
  sender: Sender,
  grant: string,
  options: DelegateGrantOptions,
): Promise<string> {
  checkOptions(options)
  const issuedAt = senderSettings(sender).now()
  const subject = requireId('subject', options?.subject)
  const { scopes, ttlMs, maxDelegations } = options
  const chain = readChain(grant)
  if (chain instanceof Fault) throw chain.toError()
  const expired = expiryFault(chain.grant, issuedAt)
  if (expired) throw expired.toError()
  const { tokens } = chain.grant
  const parent = tokens.at(-1)!
  if (parent.subject !== sender.id)
    throw new SealwireError('grant_denied', "Only the grant's subject can delegate it")
  const inherited = parent.maxDelegations && parent.maxDelegations - 1
  return extend(sender, tokens, {
    subject,
    scopes: scopes === undefined ? parent.scopes : requireScopes(scopes),
    issuedAt,
    expiresAt: Math.min(parent.expiresAt, ttlMs === undefined ? Infinity : issuedAt + requireLife(ttlMs)),
    maxDelegations: maxDelegations === undefined ? inherited : requireDelegations(maxDelegations),
  })
}
