// The public ways to check a grant: once, or for every request of a service.
import { pipelineOf } from '../../binding/parties.js'
import { KeyImporter } from '../../crypto/keys.js'
import type { CryptoProvider } from '../../crypto/provider.js'
import { requireProvider } from '../../crypto/web-crypto.js'
import { DEFAULT_MAX_CLOCK_SKEW_MS } from '../../envelope/validate.js'
import { Fault } from '../../internal/fault.js'
import { type Grant, type GrantClaim, grantIn } from '../../internal/grant.js'
import { escapePath, normaliseTarget } from '../../internal/http/path.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import { type OptionNames, strictOptionChecker } from '../../internal/option-names.js'
import { requireIds } from '../../internal/id-list.js'
import { invalidArgument, requireInteger } from '../../internal/options.js'
import type { Envelope } from '../../kernel/envelope-model.js'
import { createKeyLookup } from '../../messaging/key-lookup.js'
import type { Receiver, ReceiverOptions } from '../../messaging/receiver.js'
import { type Rejection, toRejection } from '../../messaging/result.js'
import { type TelemetryEvent, reportedSubject } from '../../messaging/telemetry.js'
import { readChain } from './chain.js'
import { GrantChecker } from './checker.js'

interface TrustOptions {
  /** Who may issue a grant. A grant names no service, so give each service roots of its own. */
  roots: readonly string[]
  /** The Ed25519 keys of the roots, and of everyone who delegates. */
  keys: ReceiverOptions['keys']
  /** For `keys`. Default: WebCrypto. */
  crypto?: CryptoProvider
}

/** Whom `verifyGrant` trusts, and the request that the grant must cover. */
export interface VerifyGrantOptions extends TrustOptions {
  /** Who is using the grant. You must have verified that, and that they signed for this grant. */
  subject: string
  /** As in a URL. A query is ignored. */
  path: string
  /** Without it, only a scope that lists no methods applies. */
  method?: string | undefined
  nowMs?: number | undefined
}

/** Whose grants a service takes, and who needs none. */
export interface AcceptGrantsOptions extends Omit<TrustOptions, 'keys'> {
  /** The Ed25519 keys of the roots, and of everyone who delegates. Default: the receiver's, with its revocations. */
  keys?: TrustOptions['keys']
  /** The senders who need no grant. Default: none. */
  directSenders?: readonly string[]
}

/** The verdict of `verifyGrant`. `path` is the normalised path that the grant covers. Act on that one. */
export type GrantResult = { ok: true; grant: Grant; path: string } | Rejection

/**
 * A service's rule for grants, from `acceptGrants`. Pass it as `grants` to `sealwire/http`. Its members are not a
 * public interface.
 */
export interface AcceptedGrants {
  /** For a request whose signature holds. Gives `undefined` for a direct sender who shows no grant. */
  admit(receiver: Receiver, claim: GrantClaim): MaybePromise<Grant | Fault | undefined>
}

const TRUST_OPTIONS: OptionNames<TrustOptions> = {
  roots: ['issuers', 'trustedRoots'],
  keys: ['keyRegistry', 'capabilityRegistry'],
  crypto: ['cryptoProvider'],
}
const checkVerifyOptions = /* @__PURE__ */ strictOptionChecker<VerifyGrantOptions>({
  ...TRUST_OPTIONS,
  subject: ['sender'],
  path: ['requiredPathGlob', 'url', 'target'],
  method: ['requiredMethod'],
  nowMs: ['clock'],
})
const checkAcceptOptions = /* @__PURE__ */ strictOptionChecker<AcceptGrantsOptions>(
  {
    ...TRUST_OPTIONS,
    directSenders: ['direct', 'callers', 'directCallers'],
  },
  'To count revocations, wrap keys in withRevocationCheck()',
)

const NO_GRANT = /* @__PURE__ */ new Fault(
  'grant_required',
  'The request shows no grant, and its sender needs one',
)

/** Checks a whole chain, and that it lets this subject make this request. Nothing in `grant` makes it throw. */
export async function verifyGrant(grant: string, options: VerifyGrantOptions): Promise<GrantResult> {
  checkVerifyOptions(options)
  const checker = new GrantChecker(requireIds('roots', options?.roots))
  const { subject, path: target, method, nowMs = Date.now() } = options
  for (const [name, value] of Object.entries({ subject, path: target, method: method ?? '' }))
    if (typeof value !== 'string') throw invalidArgument(`${name} must be text, taken from the request`)
  requireInteger('nowMs', nowMs, { min: 0, unit: 'Unix milliseconds' })
  const crypto = requireProvider(options.crypto)
  const findKey = createKeyLookup(options.keys, new KeyImporter(crypto))
  // No scope covers an empty path.
  const path = normaliseTarget(escapePath(target))?.path.text ?? ''
  const parts = { findKey, crypto, nowMs, maxClockSkewMs: DEFAULT_MAX_CLOCK_SKEW_MS }
  const text = typeof grant === 'string' ? grant : ''
  const result = await checker.check({ text, subject, path, method, isRouted: false }, parts)
  return result instanceof Fault ? toRejection(result) : { ok: true, grant: result, path }
}

/**
 * Makes a service require a grant of every sender but `directSenders`. Make it once: it remembers verified chains.
 *
 * @example
 * ```ts
 * import { acceptGrants } from 'sealwire/delegation'
 * import { expressMiddleware } from 'sealwire/http'
 *
 * const middleware = expressMiddleware({ receiver, sender, grants: acceptGrants({ roots: ['owner'] }) })
 * ```
 */
export function acceptGrants(options: AcceptGrantsOptions): AcceptedGrants {
  checkAcceptOptions(options)
  const checker = new GrantChecker(requireIds('roots', options?.roots))
  const direct = requireIds('directSenders', options.directSenders ?? [])
  const importer = new KeyImporter(requireProvider(options.crypto))
  const ownLookup = options.keys === undefined ? undefined : createKeyLookup(options.keys, importer)
  return {
    admit(receiver, claim) {
      if (claim.text === undefined) return direct.has(claim.subject) ? undefined : NO_GRANT
      const { findKey, crypto, now, rules } = pipelineOf(receiver).parts
      const parts = {
        findKey: ownLookup ?? findKey,
        crypto,
        nowMs: now(),
        maxClockSkewMs: rules.maxClockSkewMs,
      }
      return checker.check(claim as GrantClaim & { text: string }, parts)
    },
  }
}

/** Shows what a grant says. It checks no signature, root or date, so decide nothing by it. */
export function inspectGrant(grant: string): { ok: true; grant: Grant } | Rejection {
  const chain = readChain(grant)
  return chain instanceof Fault ? toRejection(chain) : { ok: true, grant: chain.grant }
}

/** Gives the grant that admitted a request. It takes a `policy`'s envelope, or a `telemetry` event before any `await`. */
export function grantOf(subject: Envelope | TelemetryEvent): Grant | undefined {
  return grantIn('phase' in subject ? reportedSubject() : subject)
}
