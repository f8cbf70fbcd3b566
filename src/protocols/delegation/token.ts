// 7h3's capability token: its shape, and the text that is signed.
import type { Bytes } from '../../internal/bytes.js'
import type { GrantScope, GrantToken } from '../../internal/grant.js'
import { MAX_ID_LENGTH } from '../../internal/limits.js'
import { isBlank, isRecord } from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'

export const TOKEN_VERSION = '7h3-cap/1'
export const MAX_SCOPES = 64
export const MAX_GLOB_LENGTH = 512

/** A test for each member. No other member is allowed, since it would not be signed. */
type Shape = Record<string, (value: unknown) => boolean>

const isName = (value: unknown): value is string =>
  !isBlank(value) && (value as string).length <= MAX_ID_LENGTH && (value as string).isWellFormed()
const isCount = (value: unknown): boolean => Number.isSafeInteger(value) && (value as number) >= 0
/** The latest that a `Date` can show. */
const isTime = (value: unknown): boolean => isCount(value) && (value as number) <= 8.64e15
const isOptionalCount = (value: unknown): boolean => value === undefined || isCount(value)

/** Names the first member that is missing, wrong or unknown, without quoting a peer. */
export function shapeProblem(value: unknown, shape: Shape = TOKEN): string | undefined {
  if (!isRecord(value)) return 'is not an object'
  if (Object.keys(value).some((name) => !Object.hasOwn(shape, name))) return 'has an unknown member'
  const wrong = Object.keys(shape).find((name) => !shape[name]!(value[name]))
  return wrong && `has no valid ${wrong}`
}

const SCOPE: Shape = {
  pathGlob: (glob) => isName(glob) && glob.length <= MAX_GLOB_LENGTH && !/\p{Cc}/u.test(glob),
  methods: (methods) => methods === undefined || (Array.isArray(methods) && methods.every(isName)),
  // 7h3 signs it, and never uses it.
  maxDelegations: isOptionalCount,
}

export const isScope = (value: unknown): value is GrantScope => !shapeProblem(value, SCOPE)

const TOKEN: Shape = {
  version: (version) => version === TOKEN_VERSION,
  id: isName,
  issuer: isName,
  subject: isName,
  scopes: (scopes) => Array.isArray(scopes) && scopes.length <= MAX_SCOPES && scopes.every(isScope),
  issuedAt: isTime,
  expiresAt: isTime,
  delegationDepth: isCount,
  parentTokenId: (id) => id === undefined || isName(id),
  maxDelegations: isOptionalCount,
  keyId: isName,
  signature: isName,
}

/** Both a token's members and a scope's are signed in alphabetical order. */
const SIGNED_MEMBERS = Object.keys({ ...TOKEN, ...SCOPE })
  .filter((name) => name !== 'signature')
  .sort()

export const signedBytes = (token: Omit<GrantToken, 'signature'>): Bytes =>
  encodeUtf8(JSON.stringify(token, SIGNED_MEMBERS))
