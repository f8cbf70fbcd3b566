import * as z from 'zod/mini'
import { derivePublicKey } from '../../crypto/curves.js'
import { webCrypto } from '../../crypto/web-crypto.js'
import { decodeBase64, encodeBase64 } from '../../internal/base64.js'
import { invalidArgument } from '../../internal/options.js'
import { randomBytes } from '../../internal/random.js'
import { requireSecureUrl } from './http.js'
import { parseShape, refuseNewer } from './parse.js'
import { KEY_BYTES, type MemberKeys, base64 } from './shapes.js'

/** A member's secret keys, as plain JSON. Whoever holds this is that member. */
export interface VaultIdentity {
  v: 1
  /** The one host at which these keys log in. A login names no host, so a second one could relay it. */
  url: string
  ed25519PrivateKey: string
  x25519PrivateKey: string
}

const identityShape = z.object({
  v: z.literal(1),
  url: z.string(),
  ed25519PrivateKey: base64(KEY_BYTES),
  x25519PrivateKey: base64(KEY_BYTES),
})

/** A locator holds a host and nothing more, so a vault lives at the root of its origin. */
export function requireOrigin(name: string, text: unknown): URL {
  const url = requireSecureUrl(name, text)
  if (url.href === `${url.origin}/`) return url
  throw invalidArgument(`${name} must be an origin such as https://vault.example, with no path or query`)
}

/** Draws new keys for use at the vault at `url`. */
export function generateIdentity(url: string): VaultIdentity {
  return {
    v: 1,
    url: requireOrigin('url', url).origin,
    ed25519PrivateKey: encodeBase64(randomBytes(KEY_BYTES)),
    x25519PrivateKey: encodeBase64(randomBytes(KEY_BYTES)),
  }
}

/** An identity that has been checked, ready for use. */
export class Member {
  readonly url: URL
  readonly x25519PrivateKey: Uint8Array
  readonly #seed: Uint8Array
  #publicKeys: Promise<MemberKeys> | undefined

  constructor(identity: VaultIdentity) {
    refuseNewer(identity?.v, 'The identity')
    const parsed = parseShape(identityShape, identity, 'The identity', 'invalid_key')
    this.url = requireOrigin("The identity's url", parsed.url)
    this.x25519PrivateKey = decodeBase64(parsed.x25519PrivateKey)!
    this.#seed = decodeBase64(parsed.ed25519PrivateKey)!
  }

  publicKeys(): Promise<MemberKeys> {
    return (this.#publicKeys ??= Promise.all([
      derivePublicKey('Ed25519', this.#seed).then(encodeBase64),
      derivePublicKey('X25519', this.x25519PrivateKey).then(encodeBase64),
    ]).then(([ed25519PublicKey, x25519PublicKey]) => ({ ed25519PublicKey, x25519PublicKey })))
  }

  async id(): Promise<string> {
    return (await this.publicKeys()).ed25519PublicKey
  }

  /** The host chooses these bytes, so a signature by this key proves nothing to anyone else. */
  async signNonce(nonce: Uint8Array): Promise<string> {
    return encodeBase64(await webCrypto.ed25519Signer(this.#seed).sign(nonce))
  }
}
