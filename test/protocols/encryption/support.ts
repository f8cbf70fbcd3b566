import * as native from 'node:crypto'
import { createEnvelope, signEnvelopeHmac } from 'sealwire'
import { decryptWith, encryptTo, generateEncryptionKeyPair } from 'sealwire/encryption'
import { SECRET, party } from '../../support/parties.js'

export const WORKER = await generateEncryptionKeyPair()
export const PLANNER = await generateEncryptionKeyPair()
export const SECRET_TEXT = 'the launch code is 0000, é🙂'
export const TASK = { recipient: 'worker', intent: 'TASK', content: SECRET_TEXT } as const

const PAIRS = { worker: WORKER, planner: PLANNER }

/** A side that encrypts to the other, and requires the same of it. */
export function secretParty(id: 'worker' | 'planner', senderOptions = {}, receiverOptions = {}) {
  const peer = id === 'worker' ? 'planner' : 'worker'
  return party(
    id,
    peer,
    { encryption: encryptTo({ [peer]: PAIRS[peer].publicKey }), ...senderOptions },
    { encryption: decryptWith([PAIRS[id].privateKey], { required: true }), ...receiverOptions },
  )
}

// 7h3's side, from its specification and with Node alone.

const b64 = (bytes: Uint8Array | string) => Buffer.from(bytes).toString('base64url')
const bytesOf = (text: string) => Buffer.from(text, 'base64url')
const jwk = (x: string, d?: string) => ({ key: { kty: 'OKP', crv: 'X25519', x, d }, format: 'jwk' as const })

function keyOf(privateKey: native.KeyObject, peer: string, nonce: Buffer) {
  const secret = native.diffieHellman({ privateKey, publicKey: native.createPublicKey(jwk(peer)) })
  return Buffer.from(native.hkdfSync('sha256', secret, nonce, '7h3-enc/1', 32))
}

export function upstreamBox(plaintext: object | string | Buffer, publicKey = WORKER.publicKey) {
  const [pair, nonce] = [native.generateKeyPairSync('x25519'), native.randomBytes(12)]
  const key = keyOf(pair.privateKey, publicKey, nonce)
  const cipher = native.createCipheriv('chacha20-poly1305', key, nonce, { authTagLength: 16 })
  const isRaw = typeof plaintext === 'string' || Buffer.isBuffer(plaintext)
  const ciphertext = Buffer.concat([
    cipher.update(isRaw ? plaintext : JSON.stringify(plaintext)),
    cipher.final(),
  ])
  return {
    ephemeralPublic: pair.publicKey.export({ format: 'jwk' }).x,
    nonce: b64(nonce),
    ciphertext: b64(ciphertext),
    tag: b64(cipher.getAuthTag()),
  }
}

export const boxIn = (content: string) => JSON.parse(bytesOf(content).toString())

export function upstreamDecrypt(content: string, pair = WORKER) {
  const { ephemeralPublic, nonce, ciphertext, tag } = boxIn(content)
  const key = keyOf(
    native.createPrivateKey(jwk(pair.publicKey, pair.privateKey)),
    ephemeralPublic,
    bytesOf(nonce),
  )
  const decipher = native.createDecipheriv('chacha20-poly1305', key, bytesOf(nonce), { authTagLength: 16 })
  decipher.setAuthTag(bytesOf(tag))
  return JSON.parse(Buffer.concat([decipher.update(bytesOf(ciphertext)), decipher.final()]).toString())
}

/** Signs a box, or any content, as an encrypted envelope. */
export const signedAround = (box: object | string, fields: object = {}) =>
  signEnvelopeHmac(
    createEnvelope({
      sender: 'planner',
      recipient: 'worker',
      intent: 'ENCRYPTED',
      capability: 'x25519-chacha20poly1305',
      content: typeof box === 'string' ? box : b64(JSON.stringify(box)),
      ...fields,
    }),
    SECRET,
    'k1',
  )

/** Whether the text is in these bytes as it is, or under one or two layers of base64. */
export function reveals(wire: string | Uint8Array, text: string | Uint8Array, depth = 2): boolean {
  const bytes = Buffer.from(wire)
  if (bytes.includes(Buffer.from(text))) return true
  const runs = depth > 0 ? (bytes.toString('latin1').match(/[\w-]{16,}/g) ?? []) : []
  return runs.some((run) => [0, 1, 2, 3].some((skip) => reveals(bytesOf(run.slice(skip)), text, depth - 1)))
}
