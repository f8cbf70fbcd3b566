// AVP section 9.
import * as z from 'zod/mini'
import { createEd25519Verifier } from '../../crypto/ed25519.js'
import { type Jwk, type KeyInput, readEd25519Key } from '../../crypto/key-formats.js'
import { webCrypto } from '../../crypto/web-crypto.js'
import { decodeBase64, encodeBase64 } from '../../internal/base64.js'
import type { Bytes } from '../../internal/bytes.js'
import { isRecord } from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import { type Transport, exchange, replyJson } from './http.js'
import { parseShape } from './parse.js'
import { retryUnanswered } from './retry.js'
import type { MemberKeys } from './shapes.js'

/** @inline */
export type BoundKeys = MemberKeys & { keyBindingSig?: string | null }

const MAX_ISSUER_KEYS = 64
const keySet = z.object({ keys: z.array(z.unknown()).check(z.maxLength(MAX_ISSUER_KEYS)) })

/** Gives the bytes that an issuer signs to bind a member's two keys together. */
export function keyBindingMessage({ ed25519PublicKey, x25519PublicKey }: MemberKeys): Bytes {
  return encodeUtf8(`${ed25519PublicKey}|${x25519PublicKey}`)
}

/** Signs, as an issuer, that the two keys belong to one member. */
export async function signKeyBinding(issuerPrivateKey: KeyInput, member: MemberKeys): Promise<string> {
  const signer = webCrypto.ed25519Signer(readEd25519Key(issuerPrivateKey, 'private'))
  return encodeBase64(await signer.sign(keyBindingMessage(member)))
}

/** Says whether this issuer signed a member's `keyBindingSig`. A missing binding gives `false`. */
export async function verifyKeyBinding(issuerPublicKey: KeyInput, member: BoundKeys): Promise<boolean> {
  const verifier = createEd25519Verifier(webCrypto, readEd25519Key(issuerPublicKey, 'public'))
  const signature = decodeBase64(member.keyBindingSig ?? '')
  return signature !== undefined && verifier.verify(keyBindingMessage(member), signature)
}

/** AVP does not say which key of the set signs bindings, so any Ed25519 key in it may. */
export async function fetchIssuerKeys(transport: Transport, url: string): Promise<Jwk[]> {
  const json = await retryUnanswered(async () => replyJson(await exchange(transport, url)))
  const { keys } = parseShape(keySet, json, "The issuer's key set")
  return keys.filter((key): key is Jwk => isRecord(key) && key.crv === 'Ed25519')
}
