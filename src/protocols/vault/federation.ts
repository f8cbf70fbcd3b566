// AVP section 8: addresses, and the two tokens of a join.
import * as z from 'zod/mini'
import { SealwireError } from '../../errors.js'
import { decodeBase64Url, encodeBase64Url } from '../../internal/base64.js'
import { isRecord } from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import { parseShape, refuseNewer, requireJson } from './parse.js'
import * as shapes from './shapes.js'

const MAX_TOKEN_LENGTH = 8192

const host = z.string().check(z.regex(/^(?:[\w.-]{1,255}|\[[\da-fA-F:.]{2,45}\])(?::\d{1,5})?$/))
const address = z.object({ host, repoId: shapes.repoId })
const inviteRequest = z.object({ v: z.literal(1), ...shapes.memberKeys.shape })
const repoLocator = z.object({
  v: z.literal(1),
  ...address.shape,
  schemeId: z.nullish(z.string()),
  keyEpoch: z.nullish(shapes.counter),
  issuerJwksUrl: z.nullish(z.string()),
})

/**
 * Where a repository is: its host and its id.
 *
 * @interface
 */
export type RepoAddress = z.infer<typeof address>
/**
 * The public keys of someone who asks to join a repository.
 *
 * @interface
 */
export type InviteRequest = z.infer<typeof inviteRequest>
/**
 * AVP's pointer to a repository, which a member sends to someone who is invited.
 *
 * @interface
 */
export type RepoLocator = z.infer<typeof repoLocator>

/** Parsing also puts the fields in the order that AVP advises. */
export function encodeToken<T>(shape: z.ZodMiniType<T>, fields: object, what: string): string {
  const checked = parseShape(shape, { ...fields, v: 1 }, what, 'invalid_argument')
  return encodeBase64Url(encodeUtf8(JSON.stringify(checked)))
}

/** Tokens travel by chat and mail, so the white space that those add is ignored. */
export function decodeToken<T>(shape: z.ZodMiniType<T>, token: string, what: string): T {
  const fits = typeof token === 'string' && token.length <= MAX_TOKEN_LENGTH
  const bytes = fits && decodeBase64Url(token.replace(/\s/g, ''))
  if (!bytes) throw new SealwireError('malformed', `${what} is not a base64url token: copy all of it`)
  const json = requireJson(bytes, `${what} may be cut short: it`)
  refuseNewer(isRecord(json) && json.v, what)
  return parseShape(shape, json, what)
}

/** Writes a member's public keys as the token that `invite` takes. */
export function encodeInviteRequest(keys: shapes.MemberKeys): string {
  return encodeToken(inviteRequest, keys, 'The invite request')
}

/** Reads an invite request's token. It ignores white space, and throws for a bad token. */
export function decodeInviteRequest(token: string): InviteRequest {
  return decodeToken(inviteRequest, token, 'The invite request')
}

/** Writes a locator as a base64url token. */
export function encodeRepoLocator(locator: Omit<RepoLocator, 'v'>): string {
  return encodeToken(repoLocator, locator, 'The locator')
}

/** Reads a locator's token. It ignores white space, and throws for a bad token. */
export function decodeRepoLocator(token: string): RepoLocator {
  return decodeToken(repoLocator, token, 'The locator')
}

/** Writes a repository's address as `avp://host/repoId`. */
export function formatRepoAddress({ host, repoId }: RepoAddress): string {
  return `avp://${host}/${encodeURIComponent(repoId)}`
}

/** Reads an address of the form `avp://host/repoId`, or throws `malformed`. */
export function parseRepoAddress(text: string): RepoAddress {
  const [, host, path] = /^avp:\/\/([^/]+)\/(.+)$/.exec(String(text).trim()) ?? []
  const repoId = path && decodePathSegment(path)
  if (!repoId) throw new SealwireError('malformed', "A repository's address has the form avp://host/repoId")
  return parseShape(address, { host, repoId }, 'The address')
}

/** Gives `undefined` for a bad percent-escape. */
export function decodePathSegment(segment: string): string | undefined {
  try {
    return decodeURIComponent(segment)
  } catch {
    return undefined
  }
}
