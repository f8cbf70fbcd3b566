import { createHmac } from 'node:crypto'
import { SECRET } from './parties.js'

/** 7h3's canonical form, straight from its definition. */
export function referenceCanonical({ header, body }: any): string {
  const sorted = (part: object) =>
    Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)))
  return JSON.stringify({ body: sorted(body), header: sorted(header) })
}

export const NOW = 1_750_000_000_000

/** Signs anything, however invalid, as a careless or hostile peer with the key could. */
export function referenceSigned(header: object = {}, body: object = {}, secret = SECRET): any {
  const envelope = {
    header: {
      version: '7h3/0.1',
      messageId: 'm1',
      timestampMs: NOW,
      ttlMs: 60_000,
      sender: 'planner',
      recipient: 'worker',
      nonce: 'n1',
      ...header,
    },
    body: { intent: 'TASK', content: 'hello', ...body },
  }
  const value = createHmac('sha256', secret).update(referenceCanonical(envelope)).digest('base64url')
  return { ...envelope, signature: { alg: 'HS256', keyId: 'k1', value } }
}
