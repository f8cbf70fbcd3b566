// What the suite must return. No value here is computed by Sealwire.
import { crc32c } from '@node-rs/crc32'
import { encode } from 'cborg'
import { createCipheriv, createHash, createHmac, hkdfSync, sign } from 'node:crypto'
import { Webhook } from 'standardwebhooks'
import { SECRET } from '../support/parties.js'
import { ED25519, ENVELOPE, TEXT, WEBHOOK, X25519 } from './inputs.js'

const canonical = JSON.stringify(ENVELOPE)
const canonicalJson = '{"10":null,"2":true,"a":"é\\n","b":[1,1e+21,0.000001]}'
const privateKey = {
  key: Buffer.from(ED25519.privateKey, 'base64url'),
  format: 'der',
  type: 'pkcs8',
} as const
const acceptedOnce = [TEXT, 'replayed']

function sealed() {
  const key = hkdfSync('sha256', Buffer.from(X25519.shared, 'hex'), 'salt', 'info', 32)
  const cipher = createCipheriv('aes-256-gcm', Buffer.from(key), Buffer.alloc(12)).setAAD(
    Buffer.from('place'),
  )
  return Buffer.concat([cipher.update(TEXT), cipher.final(), cipher.getAuthTag()]).toString('hex')
}

function cbor() {
  const numbered = (...values: unknown[]) => new Map(values.map((value, index) => [index + 1, value]))
  const { version, messageId, timestampMs, ttlMs, sender, recipient, nonce } = ENVELOPE.header
  const header = numbered(version, messageId, timestampMs, ttlMs, sender, recipient, nonce)
  return Buffer.from(encode(numbered(header, numbered('TASK', TEXT)))).toString('hex')
}

export const ANSWERS: Record<string, unknown> = {
  '.': {
    formats: { binary: acceptedOnce, json: acceptedOnce, compact: acceptedOnce, frame: acceptedOnce },
    canonical,
    hmac: createHmac('sha256', SECRET).update(canonical).digest('base64url'),
    ed25519: sign(null, Buffer.from(canonical), privateKey).toString('base64url'),
    verified: [true, false],
    forged: 'bad_signature',
    batch: [TEXT, 'second'],
  },
  './advisory': [
    createHash('sha256').update('Sentinel||circular_logic||{"a":2,"b":1}||WARN').digest('hex'),
    '9007199254740993',
  ],
  './audit': [true, 3, 1],
  './binding': ['wrong_capability', 'binding_mismatch', TEXT],
  './canonical': [canonicalJson, canonicalJson],
  './cbor': [cbor(), ENVELOPE],
  './encryption': ['decrypt_failed', TEXT],
  './delegation': [['léad', 'planner'], 'grant_denied'],
  './fetchproxy': sealed(),
  './frame': {
    crc32c: [0xe3069283, crc32c(TEXT.repeat(5000))],
    calls: [`18446744073709551615 ${TEXT}`],
    dictionary: [true, 'summarise report 7'],
    damaged: 'checksum_mismatch',
  },
  './http': ['binding_mismatch', 'planner', TEXT, 'done'],
  './keys': [TEXT, 'unknown_key'],
  './mcp': { jsonrpc: '2.0', id: 1, result: { name: TEXT, caller: 'planner' } },
  './metrics': ['accepted', 'rejected_validation'],
  './7h3': [[{ text: TEXT }, 'malformed'], true, true, [TEXT]],
  './queue': [[TEXT], 'duplicate'],
  './rfc9421': ['bad_signature', 'planner', TEXT, 'done'],
  './vault': [TEXT, 'forbidden'],
  './webhook': [
    new Webhook(WEBHOOK.secret).sign(WEBHOOK.id, new Date(WEBHOOK.nowMs), TEXT),
    true,
    'replayed',
  ],
  './websocket': [{ ok: true }, [TEXT, '010203']],
}
