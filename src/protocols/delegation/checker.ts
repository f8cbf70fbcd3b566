// Judges a claim. A chain that was verified before skips the cryptography, and nothing else.
import { digestOf } from '../../binding/digest.js'
import type { CryptoProvider, Verifier } from '../../crypto/provider.js'
import { decodeBase64Url } from '../../internal/base64.js'
import { Fault, mismatch } from '../../internal/fault.js'
import type { Grant, GrantClaim, GrantToken } from '../../internal/grant.js'
import { splitAt } from '../../internal/http/path.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import type { KeyLookup } from '../../messaging/key-lookup.js'
import { ChainCache, type VerifiedChain } from './cache.js'
import { type Chain, expiryFault, invalidGrant, readChain, tokenFault } from './chain.js'
import { covers } from './scopes.js'
import { signedBytes } from './token.js'

export interface CheckParts {
  findKey: KeyLookup
  crypto: CryptoProvider
  nowMs: number
  maxClockSkewMs: number
}

type Claim = GrantClaim & { text: string }

const SIGNATURE_BYTES = 64

const keyOf = (
  { keyId, signature, issuer }: GrantToken,
  findKey: KeyLookup,
): MaybePromise<Verifier | Fault> => findKey({ alg: 'ED25519', keyId, value: signature }, issuer)

const keyFault = (index: number, fault: Fault): Fault =>
  fault.code === 'key_lookup_failed'
    ? fault
    : tokenFault(index, 'is signed with a key that is unknown, revoked or not Ed25519')

async function holds(token: GrantToken, verifier: Verifier): Promise<boolean> {
  const signature = decodeBase64Url(token.signature)
  return (
    signature?.length === SIGNATURE_BYTES && (await verifier.verify(signedBytes(token), signature)) === true
  )
}

/** In order, so that the resolver is asked only for an issuer whom a genuine token names. */
async function verifyTokens({ tokens }: Grant, findKey: KeyLookup): Promise<Verifier[] | Fault> {
  const verifiers: Verifier[] = []
  for (const [index, token] of tokens.entries()) {
    const key = await keyOf(token, findKey)
    if (key instanceof Fault) return keyFault(index, key)
    if (!(await holds(token, key).catch(() => false))) return tokenFault(index, 'has a bad signature')
    verifiers.push(key)
  }
  return verifiers
}

const digestFault = (claim: Claim, digest: string): Fault | undefined =>
  (claim.digest ?? digest) === digest ? undefined : mismatch('The signature was made for another grant')

function dateFault({ grant, issuedAtMs }: Chain, { nowMs, maxClockSkewMs }: CheckParts): Fault | undefined {
  const aheadMs = issuedAtMs - nowMs
  if (aheadMs <= maxClockSkewMs) return expiryFault(grant, nowMs)
  return new Fault('clock_skew', `The grant was issued ${aheadMs} ms ahead of this clock`)
}

function judge({ grant, scopes }: Chain, { subject, path, method, isRouted }: Claim): Grant | Fault {
  if (grant.subjects.at(-1) !== subject) return new Fault('grant_denied', 'The grant is for another subject')
  if (path === null || covers(scopes, splitAt('?', path)[0], method, isRouted)) return grant
  return new Fault('grant_denied', 'The grant does not cover this method and path')
}

export class GrantChecker {
  readonly #roots: ReadonlySet<string>
  readonly #cache = new ChainCache()

  constructor(roots: ReadonlySet<string>) {
    this.#roots = roots
  }

  /** Gives its answer at once, if the chain is known and the keys are at hand. */
  check(claim: Claim, parts: CheckParts): MaybePromise<Grant | Fault> {
    const known = this.#cache.get(claim.text)
    if (!known) return this.#checkAnew(claim, parts)
    return (
      digestFault(claim, known.digest) ?? dateFault(known, parts) ?? this.#checkKnown(known, claim, parts, 0)
    )
  }

  /** Asks for each key again, so that a revocation holds at once. A lookup gives the same object for the same key. */
  #checkKnown(
    known: VerifiedChain,
    claim: Claim,
    parts: CheckParts,
    index: number,
  ): MaybePromise<Grant | Fault> {
    if (index === known.verifiers.length) return judge(known, claim)
    const found = keyOf(known.grant.tokens[index]!, parts.findKey)
    if (found === known.verifiers[index]) return this.#checkKnown(known, claim, parts, index + 1)
    return andThen(found, (key) => {
      if (key === known.verifiers[index]) return this.#checkKnown(known, claim, parts, index + 1)
      return key instanceof Fault ? keyFault(index, key) : this.#checkAnew(claim, parts)
    })
  }

  async #checkAnew(claim: Claim, parts: CheckParts): Promise<Grant | Fault> {
    const { text } = claim
    const chain = readChain(text)
    if (chain instanceof Fault) return chain
    const digest = await digestOf(parts.crypto, encodeUtf8(text))
    const fault = digestFault(claim, digest) ?? dateFault(chain, parts)
    if (fault) return fault
    if (!this.#roots.has(chain.grant.root))
      return invalidGrant('The grant was not issued by one of the roots')
    const verifiers = await verifyTokens(chain.grant, parts.findKey)
    if (verifiers instanceof Fault) return verifiers
    this.#cache.add({ ...chain, text, digest, verifiers })
    return judge(chain, claim)
  }
}
