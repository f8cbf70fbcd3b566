// A 7h3 node, written from the format alone. It shares no code with Sealwire. Run as a program, it serves MCP on stdio.
import { createPrivateKey, createPublicKey, randomBytes, sign, verify } from 'node:crypto'
import { createInterface } from 'node:readline'

const spell = (key, type) => key.export({ format: 'der', type }).toString('base64url')

/** Each name has a fixed test key. */
export function keysOf(name) {
  const seed = Buffer.alloc(32, name)
  const key = Buffer.concat([Buffer.from('302e020100300506032b657004220420', 'hex'), seed])
  const object = createPrivateKey({ key, format: 'der', type: 'pkcs8' })
  return { object, privateKey: spell(object, 'pkcs8'), publicKey: spell(createPublicKey(object), 'spki') }
}

const sorted = (fields) => Object.fromEntries(Object.entries(fields).sort(([a], [b]) => (a < b ? -1 : 1)))
const canonical = ({ header, body }) =>
  Buffer.from(JSON.stringify({ body: sorted(body), header: sorted(header) }))

/** By default, a task from `old` to `new`. */
export function seal(content, { intent = 'TASK', correlationId, key, ...fields } = {}) {
  const header = {
    version: '7h3/0.1',
    messageId: `msg-${randomBytes(6).toString('hex')}`,
    timestampMs: Date.now(),
    ttlMs: 60_000,
    sender: 'old',
    recipient: 'new',
    nonce: randomBytes(12).toString('hex'),
    ...fields,
  }
  const body = { intent, content, correlationId }
  const value = sign(null, canonical({ header, body }), key ?? keysOf(header.sender).object).toString(
    'base64url',
  )
  return { header, body, signature: { alg: 'ED25519', keyId: 'local-ed25519-key', value } }
}

export const json = (content, fields) => JSON.stringify(seal(content, fields))

export function compact(content, fields) {
  const { header: h, body: b, signature: s } = seal(content, fields)
  const header = {
    v: h.version,
    mid: h.messageId,
    ts: h.timestampMs,
    ttl: h.ttlMs,
    s: h.sender,
    r: h.recipient,
  }
  const sig = { a: s.alg, k: s.keyId, v: s.value }
  return JSON.stringify({ ...header, n: h.nonce, i: b.intent, c: b.content, cid: b.correlationId, sig })
}

/** Gives the fields of a `json` envelope, or throws. */
export function open(wire) {
  const { header, body, signature } = typeof wire === 'string' ? JSON.parse(wire) : wire
  const bytes = Buffer.from(signature.value, 'base64url')
  if (
    signature.alg !== 'ED25519' ||
    !verify(null, canonical({ header, body }), keysOf(header.sender).object, bytes)
  )
    throw new Error('invalid signature')
  return { ...header, ...body }
}

export function openCompact(wire) {
  const { v, mid, ts, ttl, s, r, n, i, c, cap, cid, sig } = JSON.parse(wire)
  return open({
    header: { version: v, messageId: mid, timestampMs: ts, ttlMs: ttl, sender: s, recipient: r, nonce: n },
    body: { intent: i, content: c, capability: cap, correlationId: cid },
    signature: { alg: sig.a, value: sig.v },
  })
}

/** Echoes `params`. Like 7h3, it answers notifications too. */
export function answerMcp(wire, fields) {
  const { content, sender, messageId } = openCompact(wire)
  const { id, params } = JSON.parse(content)
  const response = JSON.stringify({ jsonrpc: '2.0', id, result: params })
  return compact(response, { intent: 'RESULT', recipient: sender, correlationId: messageId, ...fields })
}

if (process.argv[1] === import.meta.filename)
  for await (const line of createInterface({ input: process.stdin })) {
    const { method } = JSON.parse(openCompact(line).content)
    if (method === 'die') process.exit(1)
    if (method !== 'skip') console.log(`a stray log line\n${answerMcp(line)}`)
  }
