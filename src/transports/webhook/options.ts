import type { KeyInput } from '../../crypto/key-formats.js'
import { KeyImporter } from '../../crypto/keys.js'
import type { CryptoProvider, Signer, Verifier } from '../../crypto/provider.js'
import { requireProvider } from '../../crypto/web-crypto.js'
import type { OptionNames } from '../../internal/option-names.js'
import { type Clock, checkedClock } from '../../internal/options.js'
import { type WebhookKeys, invalidKey, listKeys, readKeyPairHalf, refuseKeyPairHalf } from './keys.js'
import type { Scheme } from './scheme.js'
import { type WebhookScheme, requireScheme } from './schemes.js'

export interface WebhookOptions {
  /** An HMAC secret, or several during a rotation. */
  secret?: WebhookKeys
  /** Whose way of signing to use. Default `'standard'`, for Standard Webhooks. */
  scheme?: WebhookScheme
  /** The provider of the cryptography. Default: WebCrypto. */
  crypto?: CryptoProvider
  /** The clock, in Unix milliseconds. Default `Date.now`. */
  now?: Clock
}

export const WEBHOOK_OPTIONS: OptionNames<WebhookOptions> = {
  secret: [],
  scheme: [],
  crypto: [],
  now: ['clock'],
}

/** What a signer and a verifier both make of their options. */
export interface WebhookParts {
  scheme: Scheme
  crypto: CryptoProvider
  now: Clock
  importer: KeyImporter
  hmacs: (Signer & Verifier)[]
}

export function readOptions(options: WebhookOptions = {}): WebhookParts {
  const scheme = requireScheme(options.scheme)
  const crypto = requireProvider(options.crypto)
  const importer = new KeyImporter(crypto)
  const hmacs = listKeys(options.secret).map((secret) =>
    importer.hmac(scheme.readSecret(refuseKeyPairHalf(secret))),
  )
  return { scheme, crypto, importer, hmacs, now: checkedClock(options.now) }
}

export function readEd25519Keys({ provider }: Scheme, keys: WebhookKeys | undefined): KeyInput[] {
  if (provider && keys !== undefined)
    throw invalidKey(`The scheme '${provider}' has no key pairs: pass a secret`)
  return listKeys(keys).map(readKeyPairHalf)
}

export function requireKeyCount(count: number, max: number, half: string): void {
  if (count === 0) throw invalidKey(`Pass a secret or a ${half}: is its environment variable set?`)
  if (count > max) throw invalidKey(`There are ${count} keys, and at most ${max} can be used at once`)
}
