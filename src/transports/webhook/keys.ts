// Turns keys, as each scheme spells them, into what the key readers take.
import { generateRawKeyPair } from '../../crypto/curves.js'
import { CURVE_KEY_BYTES, toPkcs8, toSpki } from '../../crypto/der.js'
import type { KeyInput } from '../../crypto/key-formats.js'
import { SealwireError } from '../../errors.js'
import { decodeBase64, encodeBase64 } from '../../internal/base64.js'
import { type Bytes, viewBytes } from '../../internal/bytes.js'
import { randomBytes } from '../../internal/random.js'
import { decodeUtf8 } from '../../internal/utf8.js'

/** One key, or several during a rotation. */
export type WebhookKeys = KeyInput | readonly KeyInput[]

export const MAX_KEYS = 8

export const invalidKey = (message: string): SealwireError => new SealwireError('invalid_key', message)

/** Makes a secret for Standard Webhooks: `whsec_` and 32 random bytes as base64. */
export function generateWebhookSecret(): string {
  return `whsec_${encodeBase64(randomBytes(32))}`
}

/** Makes an Ed25519 pair for Standard Webhooks, as `whpk_` and `whsk_` keys. */
export async function generateWebhookKeyPair(): Promise<{ publicKey: string; privateKey: string }> {
  const { publicKey, privateKey } = await generateRawKeyPair('Ed25519')
  return { publicKey: `whpk_${encodeBase64(publicKey)}`, privateKey: `whsk_${encodeBase64(privateKey)}` }
}

export function listKeys(keys: WebhookKeys | undefined): readonly KeyInput[] {
  if (keys === undefined) return []
  return Array.isArray(keys) ? (keys as readonly KeyInput[]) : [keys as KeyInput]
}

function afterPrefix(key: KeyInput, prefix: string): Bytes | undefined {
  const text = typeof key === 'string' ? key.trim() : ''
  if (!text.startsWith(prefix)) return undefined
  const digits = text.slice(prefix.length)
  const bytes = decodeBase64(digits.padEnd(Math.ceil(digits.length / 4) * 4, '='))
  if (bytes) return bytes
  throw invalidKey(`What follows ${prefix} must be base64: was the key cut short, or pasted with more?`)
}

export function refuseKeyPairHalf(secret: KeyInput): KeyInput {
  if (typeof secret !== 'string' || !/^\s*wh[ps]k_/.test(secret)) return secret
  throw invalidKey(
    'secret is half of a key pair: pass a whpk_ key as publicKey, and a whsk_ key as privateKey',
  )
}

export function readStandardSecret(secret: KeyInput): KeyInput {
  if (typeof secret !== 'string') return secret
  const bytes = afterPrefix(secret, 'whsec_') ?? decodeBase64(secret.trim())
  if (bytes) return bytes
  throw invalidKey('secret must be whsec_ and base64: make one with generateWebhookSecret()')
}

/** How the API keys and tokens of Stripe, GitHub and Slack begin. */
const API_TOKEN = /^\s*(?:[spr]k_(?:live|test|org)_|gh[pousr]_|github_pat_|xox[a-z][-.]|xapp-)/

/** A provider shows its secret as text, so bytes are taken for that text, as read from a file. */
function providerSecret(secret: KeyInput, wanted: string): KeyInput {
  const bytes = viewBytes(secret)
  const key = (bytes && decodeUtf8(bytes)) ?? secret
  if (typeof key !== 'string' || !API_TOKEN.test(key)) return key
  throw invalidKey(`secret is an API key or token: pass ${wanted}`)
}

const trimmed = (key: KeyInput): KeyInput => (typeof key === 'string' ? key.trim() : key)

export function readStripeSecret(secret: KeyInput): KeyInput {
  const wanted = "the endpoint's signing secret, with its whsec_"
  const key = trimmed(providerSecret(secret, wanted))
  if (typeof key !== 'string' || /^whsec_[\w+/=-]+$/.test(key)) return key
  throw invalidKey(`secret is not one of Stripe's: pass ${wanted}`)
}

export const readSlackSecret = (secret: KeyInput): KeyInput =>
  trimmed(providerSecret(secret, "the app's Signing Secret"))

/** Users choose this secret, so outer whitespace may be part of it. It is refused later, not trimmed. */
export const readGitHubSecret = (secret: KeyInput): KeyInput =>
  providerSecret(secret, "the secret from the webhook's settings")

/** Gives DER for either half, so that the key reader can say when it is the wrong one. */
export function readKeyPairHalf(key: KeyInput): KeyInput {
  const point = afterPrefix(key, 'whpk_')
  if (point) return toSpki('Ed25519', point)
  const seed = afterPrefix(key, 'whsk_')
  if (!seed) return key
  // Some providers append the public key to the seed.
  return toPkcs8('Ed25519', seed.length === 2 * CURVE_KEY_BYTES ? seed.subarray(0, CURVE_KEY_BYTES) : seed)
}
