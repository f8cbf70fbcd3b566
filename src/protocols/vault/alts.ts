// AVP's own payload (section 5), for repositories shared with other AVP clients.
import * as z from 'zod/mini'
import type { ErrorCode } from '../../errors.js'
import type { PayloadContext, PayloadFormat } from './format.js'
import { parseShape } from './parse.js'

const optionalText = z.nullish(z.string())

const banInfo = z.object({
  banned: z.boolean(),
  observedAt: z.int(),
  source: z.string(),
  detail: z.string(),
  observedBy: optionalText,
})

const altAccount = z.object({
  uuid: z.string(),
  username: z.string(),
  accessToken: z.string(),
  type: z.enum(['MICROSOFT', 'COOKIE', 'SESSION', 'OFFLINE']),
  lastUsed: z.int(),
  lastUsedBy: optionalText,
  refreshToken: optionalText,
  expiresAt: z.optional(z.int()),
  bans: z.nullish(z.record(z.string(), banInfo)),
  sourceClient: optionalText,
  sourceUser: optionalText,
})

const payload = z.object({ alts: z.array(altAccount) })

/**
 * What a member has seen of an account's ban, in AVP's own payload.
 *
 * @interface
 */
export type BanInfo = z.infer<typeof banInfo>
/**
 * One shared account in AVP's own payload.
 *
 * @interface
 */
export type AltAccount = z.infer<typeof altAccount>

/**
 * Checks the accounts, and drops refresh tokens unless they are shared (section 5.1). It returns the input rather
 * than zod's copy, so that other clients' extra fields survive.
 */
function permittedAlts(json: unknown, { shareRefreshTokens }: PayloadContext, code: ErrorCode): AltAccount[] {
  parseShape(payload, json, 'The payload', code)
  const { alts } = json as z.infer<typeof payload>
  return shareRefreshTokens ? alts : alts.map(({ refreshToken, expiresAt, ...alt }) => alt)
}

/**
 * A client's `format` for AVP's own payload, a list of accounts. Refresh tokens are dropped both ways unless the
 * repository was created to share them.
 */
export const altsFormat: PayloadFormat<AltAccount[]> = {
  write: (alts, _attestation, context) => ({
    alts: permittedAlts({ alts }, context, 'invalid_argument'),
    payloadVersion: context.payloadVersion,
  }),
  read: (json, context) => ({ data: permittedAlts(json, context, 'malformed') }),
}
