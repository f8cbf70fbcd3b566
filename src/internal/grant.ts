// What HTTP, the audit log and `sealwire/delegation` all know of a grant.
import { parseJson, toAsciiJson } from './json.js'

export const GRANT_HEADER = 'x-7h3-capability'
/** With the header's name, it fits the 8 KiB line that nginx allows. */
export const MAX_GRANT_LENGTH = 8000

/** The paths and methods that a grant allows. */
export interface GrantScope {
  /** `**` is any text, `*` any text without a slash, and `?` one character other than a slash. */
  readonly pathGlob: string
  /** Default: all. */
  readonly methods?: readonly string[]
}

/** One link of a chain, in 7h3's format. Times are Unix milliseconds. */
export interface GrantToken {
  readonly id: string
  readonly version: string
  readonly issuer: string
  readonly subject: string
  readonly scopes: readonly GrantScope[]
  readonly issuedAt: number
  readonly expiresAt: number
  readonly delegationDepth: number
  readonly parentTokenId?: string
  /** How many more links may follow. Without it, only the length of a chain limits them. */
  readonly maxDelegations?: number
  readonly keyId: string
  readonly signature: string
}

/**
 * A right that a root has handed down to a subject, as read from a grant's text. It is frozen, because requests share
 * it.
 */
export interface Grant {
  /** The last token's, as its issuer chose it. */
  readonly id: string
  /** Who issued the first token. */
  readonly root: string
  /** Everyone who was given the right, in order. The last one may use it. */
  readonly subjects: readonly string[]
  readonly scopes: readonly GrantScope[]
  readonly expiresAtMs: number
  readonly tokens: readonly GrantToken[]
}

/** What a signed request shows, and asks for. */
export interface GrantClaim {
  /** The grant's text, if it shows one. */
  text: string | undefined
  /** The grant's digest as it was signed. Leave it out only if the signature covers the text itself. */
  digest?: string | undefined
  /** Who signed the request. */
  subject: string
  /** It may have a query. With `null`, only the chain is checked, and the scopes are left to the caller. */
  path: string | null
  method: string | undefined
  /** Whether a router will read the path. Default `true`. */
  isRouted?: boolean
}

/** Where an envelope keeps the grant that admitted it, for policies and telemetry. */
export const ADMITTED_BY: unique symbol = Symbol.for('sealwire.grant')

export interface Granted {
  [ADMITTED_BY]?: Grant | undefined
}

export const grantIn = (envelope: object | undefined): Grant | undefined =>
  (envelope as Granted | undefined)?.[ADMITTED_BY]

/** A grant from a file, or from 7h3, as one line of ASCII. Gives `undefined` unless it is a list that fits a header. */
export function toGrantHeader(text: unknown): string | undefined {
  // Indented, a grant is about twice as long. `trim` also drops a byte order mark.
  const list = typeof text === 'string' && text.length <= MAX_GRANT_LENGTH * 4 && parseJson(text.trim())
  if (!Array.isArray(list)) return undefined
  try {
    const header = toAsciiJson(JSON.stringify(list))
    return header.length <= MAX_GRANT_LENGTH ? header : undefined
  } catch {
    // It is nested too deeply.
    return undefined
  }
}
