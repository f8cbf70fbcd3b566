// Reads a chain of tokens, and applies every rule that needs neither a key nor a clock.
import { Fault } from '../../internal/fault.js'
import { type Grant, type GrantToken, MAX_GRANT_LENGTH, toGrantHeader } from '../../internal/grant.js'
import { countWildcards } from '../../internal/http/glob.js'
import { type Scope, isWithin, toScope } from './scopes.js'
import { shapeProblem } from './token.js'

export const MAX_TOKENS = 8
/** In one token. Each costs a pass over the path. */
const MAX_WILDCARDS = 64

export interface Chain {
  grant: Grant
  /** The last token's. */
  scopes: Scope[]
  /** The latest of any token. */
  issuedAtMs: number
}

interface Link {
  token: GrantToken
  scopes: Scope[]
}

export const invalidGrant = (message: string): Fault => new Fault('invalid_grant', message)

/** `index` counts from 0, and people from 1. */
export const tokenFault = (index: number, problem: string): Fault =>
  invalidGrant(`Token ${index + 1} of the grant ${problem}`)

function linkProblem({ token, scopes }: Link, depth: number, parent: Link | undefined): string | undefined {
  if (scopes.reduce((count, { glob }) => count + countWildcards(glob), 0) > MAX_WILDCARDS)
    return `has more than ${MAX_WILDCARDS} wildcards`
  if (token.delegationDepth !== depth || token.parentTokenId !== parent?.token.id) return 'is out of place'
  if (!parent) return undefined
  const { subject, expiresAt, maxDelegations = Infinity } = parent.token
  if (token.issuer !== subject) return "was not issued by its parent's subject"
  if (maxDelegations === 0) return 'follows one that may not be delegated: see maxDelegations'
  if ((token.maxDelegations ?? Infinity) > maxDelegations - 1)
    return `must have a maxDelegations below its parent's ${maxDelegations}`
  if (token.expiresAt > expiresAt) return 'outlives its parent'
  const wider = scopes.findIndex((scope) => !isWithin(parent.scopes, scope))
  return wider < 0 ? undefined : `is wider than its parent, in the path or the methods of scope ${wider + 1}`
}

const frozen = (_name: string, value: unknown): unknown => Object.freeze(value)

export function readChain(text: unknown): Chain | Fault {
  const header = toGrantHeader(text)
  if (!header)
    return invalidGrant(
      `A grant must be valid JSON: a list of tokens, in at most ${MAX_GRANT_LENGTH} characters`,
    )
  const list = JSON.parse(header) as unknown[]
  if (list.length === 0 || list.length > MAX_TOKENS)
    return invalidGrant(`A grant must have from 1 to ${MAX_TOKENS} tokens`)
  let last: Link | undefined
  for (const [index, value] of list.entries()) {
    const malformed = shapeProblem(value)
    if (malformed) return tokenFault(index, malformed)
    const link = { token: value as GrantToken, scopes: (value as GrantToken).scopes.map(toScope) }
    const problem = linkProblem(link, index, last)
    if (problem) return tokenFault(index, problem)
    last = link
  }
  // Only now is it known to be shallow enough for a reviver.
  const tokens = JSON.parse(header, frozen) as GrantToken[]
  const { id, scopes, expiresAt: expiresAtMs } = tokens.at(-1)!
  const subjects = Object.freeze(tokens.map(({ subject }) => subject))
  const grant = Object.freeze({ id, root: tokens[0]!.issuer, subjects, scopes, expiresAtMs, tokens })
  return { grant, scopes: last!.scopes, issuedAtMs: Math.max(...tokens.map(({ issuedAt }) => issuedAt)) }
}

/** No token outlives its parent, so the last one decides. */
export function expiryFault({ expiresAtMs }: Grant, nowMs: number): Fault | undefined {
  if (nowMs < expiresAtMs) return undefined
  return new Fault('grant_expired', `The grant expired ${nowMs - expiresAtMs} ms ago`)
}
