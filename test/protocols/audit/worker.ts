import { generateKeyPair } from 'sealwire'
import { computeDecisionHash } from 'sealwire/advisory'
import { createAuditLog } from 'sealwire/audit'

export default {
  async fetch() {
    const { publicKey, privateKey } = await generateKeyPair()
    const log = createAuditLog(privateKey)
    const envelopeId = computeDecisionHash('Guide', 'axiom_drift', { n: 1n }, 'PASS')
    const entries = await Promise.all([1, 2, 3].map(() => log.log({ type: 'verify-ok', envelopeId })))
    return Response.json({ publicKey, entries, result: await log.verifyChain(publicKey) })
  },
}
