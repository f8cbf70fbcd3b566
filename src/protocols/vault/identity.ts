import * as z from 'zod/mini'
import { derivePublicKey } from '../../crypto/curves.js'
import { webCrypto } from '../../crypto/web-crypto.js'
import { explainX25519Failure } from '../../crypto/x25519-support.js'
import { decodeBase64, encodeBase64 } from '../../internal/base64.js'
import { invalidArgument } from '../../internal/options.js'
import { randomBytes } from '../../internal/random.js'
import { requireSecureUrl } from './http.js'
import { parseShape, refuseNewer } from './parse.js'
import { KEY_BYTES, type MemberKeys, base64 } from './shapes.js'

/** A member's secret keys, as plain JSON. Whoever holds this is that member. */
export interface VaultIdentity {
  v: 1
  /**
   * The only host at which these keys log in. AVP's login signature names no host, so a second host could relay it
   * and log in as this member.
   */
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

/** Requires a URL with no path. AVP's locator holds only a host, so a vault must be at the root of its origin. */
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
    return (this.#publicKeys ??= this.#derivePublicKeys())
  }

  async #derivePublicKeys(): Promise<MemberKeys> {
    const [ed25519, x25519] = await Promise.all([
      derivePublicKey('Ed25519', this.#seed),
      derivePublicKey('X25519', this.x25519PrivateKey).catch(explainX25519Failure),
    ])
    return { ed25519PublicKey: encodeBase64(ed25519), x25519PublicKey: encodeBase64(x25519) }
  }

  async id(): Promise<string> {
    return (await this.publicKeys()).ed25519PublicKey
  }

  /**
   * Signs a login challenge. The host chooses the bytes, so never treat this key's signature as proof of anything
   * else.
   */
  async signNonce(nonce: Uint8Array): Promise<string> {
    return encodeBase64(await webCrypto.ed25519Signer(this.#seed).sign(nonce))
  }
}
