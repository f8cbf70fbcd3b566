import { type Receiver, keyFinder, senderSettings, signingKeyOf } from '../../../binding/index.js'
import { MAX_TTL_MS } from '../../../internal/limits.js'
import { type MaybePromise, isPending } from '../../../internal/maybe-promise.js'
import { optionChecker } from '../../../internal/option-names.js'
import { invalidArgument, optionalFunction, requireId, requireInteger } from '../../../internal/options.js'
import { randomHex } from '../../../internal/random.js'
import { OFFER } from '../content.js'
import type { HttpScheme } from '../scheme.js'
import { DIGEST_ALGORITHMS, type DigestAlgorithm } from './content-digest.js'
import { coverageFault, requestLine, requireComponents } from './coverage.js'
import { KEY } from './fields.js'
import { requireOrigins, sentMessage } from './origins.js'
import { type Profile, adviceFor, proveRequest, signRequest, wantedOf } from './requests.js'
import { OFFER_HEADER, checkResponse, respondTo } from './responses.js'
import { DEFAULT_LABEL, freeLabel, quote } from './sign.js'

/** What an RFC 9421 signature must cover, and how it is written. */
export interface Rfc9421Options {
  /** The server's name as clients call it, such as `https://api.example.com`, or several. Without it, a middleware takes only loopback. */
  origin?: string | URL | readonly (string | URL)[] | undefined
  /** More components, such as `x-tenant`. A request's signature covers them, and a server requires them. */
  components?: readonly string[]
  /** Requires only these, in place of the method, the authority, the path, the query and the body's digest. */
  requireOnly?: readonly string[]
  /** How old a signature may be, even if it expires later. Default five minutes. */
  maxAgeMs?: number
  /** A request's signature carries it, and a server looks only at those that do. */
  tag?: string
  /** The label for signing. Any label verifies. Default `sig1`. */
  label?: string
  /** The digest of a request's body, for signing. Both verify. Default `sha-256`. */
  digest?: DigestAlgorithm
  /** Says whose key a `keyid` is. It is needed only if the receiver's `keys` is a function of your own. */
  senderOf?: (keyId: string) => MaybePromise<string | undefined>
}

const checkOptions = /* @__PURE__ */ optionChecker<Rfc9421Options>({
  origin: ['host', 'authority', 'baseUrl', 'url'],
  components: ['fields', 'headers', 'cover', 'requiredFields'],
  requireOnly: ['require', 'required'],
  maxAgeMs: ['ttlMs', 'tolerance'],
  tag: [],
  label: ['name'],
  digest: ['digestAlgorithm'],
  senderOf: ['keyLookup'],
})

const DEFAULT_MAX_AGE_MS = 300_000
const OFFERS = { streams: OFFER.stream, anything: OFFER.unverified }

export const requireMaxAge = (maxAgeMs: unknown): number =>
  requireInteger('maxAgeMs', maxAgeMs ?? DEFAULT_MAX_AGE_MS, {
    min: 1000,
    max: MAX_TTL_MS,
    unit: 'milliseconds',
  })

/**
 * Makes a scheme for `sealwire/http` that signs and verifies HTTP Message Signatures (RFC 9421). A signature must
 * cover the method, the authority, the path, any query and any body's digest. It must be recent, and is accepted
 * once.
 *
 * @example
 * ```ts
 * import { createSignedFetch, expressMiddleware } from 'sealwire/http'
 * import { rfc9421 } from 'sealwire/rfc9421'
 *
 * // On the server:
 * const schemes = [rfc9421({ origin: 'https://api.example.com' })]
 * const middleware = expressMiddleware({ receiver, sender, schemes })
 * // On the client:
 * const signedFetch = createSignedFetch({ sender, receiver, recipient: 'api', scheme: rfc9421() })
 * ```
 */
export function rfc9421(given?: Rfc9421Options): HttpScheme {
  const options = given ?? {}
  checkOptions(options)
  const { tag, label = DEFAULT_LABEL, digest = 'sha-256' } = options
  const origins = requireOrigins(options.origin)
  const components = requireComponents('components', options.components ?? [])
  const only = options.requireOnly && requireComponents('requireOnly', options.requireOnly)
  const maxAgeMs = requireMaxAge(options.maxAgeMs)
  const senderOf = optionalFunction('senderOf', options.senderOf)
  if (tag !== undefined) quote('tag', requireId('tag', tag))
  if (typeof label !== 'string' || !new RegExp(`^${KEY}$`).test(label))
    throw invalidArgument("label must be in lower case, such as 'sig1'")
  if (!DIGEST_ALGORITHMS.includes(digest)) throw invalidArgument("digest must be 'sha-256' or 'sha-512'")

  const profiles = new WeakMap<Receiver, Profile>()
  function newProfile(receiver: Receiver): Profile {
    const findKey = keyFinder(receiver, senderOf)
    if (!findKey.knowsSenders)
      throw invalidArgument(
        "The receiver's keys are a function, so a keyid names no sender: pass rfc9421({ senderOf: (keyId) => sender })",
      )
    return {
      origins,
      maxAgeMs,
      applies: ({ parameters }) => tag === undefined || parameters.get('tag') === tag,
      check: (signature, { target }) =>
        coverageFault(signature.components, only ?? requestLine(target)) ??
        coverageFault(signature.components, components),
      allowsUnsignedBody: only !== undefined,
      findKey,
      respond: respondTo,
    }
  }
  function profileFor(receiver: Receiver): Profile {
    if (!profiles.has(receiver)) profiles.set(receiver, newProfile(receiver))
    return profiles.get(receiver)!
  }

  return {
    name: 'rfc9421',
    prepare: profileFor,
    prove: (receiver, task) => proveRequest(profileFor(receiver), receiver, task),
    advise: (rejection, request) =>
      adviceFor(rejection, DEFAULT_LABEL, [...(only ?? wantedOf(request)), ...components], tag),

    async sign(sender, request, task) {
      const nowMs = senderSettings(sender).now()
      const found = signingKeyOf(sender, nowMs)
      const key = isPending(found) ? await found : found
      const headers: Record<string, string> = task.reads ? { [OFFER_HEADER]: OFFERS[task.reads] } : {}
      // `fetch` would decode the response, and its digest is of the bytes as they were sent.
      if (task.reads !== 'anything' && !request.header('accept-encoding'))
        headers['accept-encoding'] = 'identity'
      return await signRequest(sender, request, task, {
        key,
        label: freeLabel(sentMessage(request), label, key.keyId),
        nowMs,
        nonce: randomHex(12),
        tag,
        digest,
        components: task.reads ? [...components, OFFER_HEADER] : components,
        headers,
      })
    },

    checkResponse: (receiver, response, task) =>
      checkResponse({ maxAgeMs, findKey: keyFinder(receiver, senderOf) }, receiver, response, task),
  }
}
