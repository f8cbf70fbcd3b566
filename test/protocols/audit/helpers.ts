import { generateKeyPair } from 'sealwire'
import { type AuditEvent, createAuditLog } from 'sealwire/audit'
import { nodeCrypto } from 'sealwire/node'

export const { publicKey, privateKey } = await generateKeyPair()

export const FULL_EVENT: AuditEvent = {
  responseStatus: 403,
  upstream: 'billing',
  failReason: 'a "quoted"\nreason 🙂',
  envelopeId: 'msg-1',
  method: 'POST',
  path: '/pay',
  sender: 'planner',
  type: 'sender-denied',
}

export async function sampleLog(length: number) {
  const log = createAuditLog(privateKey, { crypto: nodeCrypto })
  const entries = await Promise.all(
    Array.from({ length }, (_, index) => log.log({ ...FULL_EVENT, envelopeId: `msg-${index}` })),
  )
  return { entries, lines: entries.map((entry) => JSON.stringify(entry)), head: await log.head() }
}
