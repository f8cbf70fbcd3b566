// AVP section 3.
import { ED25519_SIGNATURE_BYTES, createEd25519Verifier } from '../../../crypto/ed25519.js'
import { decodeBase64, encodeBase64 } from '../../../internal/base64.js'
import { randomBytes } from '../../../internal/random.js'
import { encodeUtf8 } from '../../../internal/utf8.js'
import { VaultHttpError, tooMany } from './responses.js'
import type { Settings } from './settings.js'
import type { Grant, GrantKind } from './storage.js'

const GRANT_BYTES = 32
const FULL_RETRY_MS = 60_000

export async function digest({ crypto }: Settings, text: string): Promise<string> {
  return encodeBase64(await crypto.sha256(encodeUtf8(text)))
}

async function issue(
  settings: Settings,
  kind: GrantKind,
  memberId: string,
): Promise<Grant & { value: string }> {
  const [ttlMs, capacity] =
    kind === 'nonce' ? [settings.nonceTtlMs, settings.maxNonces] : [settings.tokenTtlMs, settings.maxTokens]
  const value = encodeBase64(randomBytes(GRANT_BYTES))
  const nowMs = settings.now()
  const grant = { memberId, expiresAt: nowMs + ttlMs }
  if (await settings.logins.addGrant(kind, await digest(settings, value), grant, nowMs, capacity))
    return { ...grant, value }
  throw tooMany('Too many logins are open', FULL_RETRY_MS)
}

function isLive(settings: Settings, grant: Grant | undefined): grant is Grant {
  return grant !== undefined && settings.now() < grant.expiresAt
}

export async function issueChallenge(settings: Settings, memberId: string): Promise<{ nonce: string }> {
  return { nonce: (await issue(settings, 'nonce', memberId)).value }
}

export async function redeemChallenge(
  settings: Settings,
  request: { ed25519PublicKey: string; nonce: string; signature: string },
): Promise<{ token: string; expiresAt: number }> {
  const { ed25519PublicKey, nonce } = request
  const challenge = await settings.logins.takeNonce(await digest(settings, nonce))
  const signature = decodeBase64(request.signature)
  if (signature?.length !== ED25519_SIGNATURE_BYTES)
    throw new VaultHttpError('bad_request', 'The signature is not 64 bytes in base64')
  if (!isLive(settings, challenge) || challenge.memberId !== ed25519PublicKey)
    throw new VaultHttpError('unauthorized', 'The nonce is unknown, spent or expired')
  const verifier = createEd25519Verifier(settings.crypto, decodeBase64(ed25519PublicKey)!)
  if (!(await verifier.verify(decodeBase64(nonce)!, signature)))
    throw new VaultHttpError('unauthorized', 'The signature does not verify')
  const { value, expiresAt } = await issue(settings, 'token', ed25519PublicKey)
  return { token: value, expiresAt }
}

/** Gives the member id of the request's token. Permissions are checked later, against the roster. */
export async function authenticate(settings: Settings, request: Request): Promise<string> {
  const token = /^Bearer +(\S{1,64})$/i.exec(request.headers.get('authorization') ?? '')?.[1]
  const grant = token ? await settings.logins.findToken(await digest(settings, token)) : undefined
  if (isLive(settings, grant)) return grant.memberId
  throw new VaultHttpError('unauthorized', 'The token is missing, unknown or expired', {
    'www-authenticate': 'Bearer',
  })
}
