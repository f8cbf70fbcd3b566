import { createMemoryReplayStore, createReceiver, createSender, generateKeyPair } from 'sealwire'
import { createAuditLog } from 'sealwire/audit'
import { createKeyring, createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'

const keyring = createKeyring()
const revocations = createMemoryRevocationStore()
const log = createAuditLog((await generateKeyPair()).privateKey)
const first = await keyring.rotate('agent')

const agent = createSender({ id: 'agent', key: keyring })
const worker = createReceiver({
  id: 'worker',
  keys: withRevocationCheck(keyring.resolve, revocations),
  replayCache: createMemoryReplayStore(),
  telemetry: log.telemetry,
})
async function send(sender: typeof agent, messageId: string): Promise<string> {
  const wire = await sender.sign({ recipient: 'worker', intent: 'PING', content: '', messageId })
  const result = await worker.receive(wire)
  return result.ok ? 'accepted' : result.code
}

// Rotate. The next key verifies at once, and starts to sign two minutes later.
await keyring.rotate('agent')
console.log(await send(agent, 'routine')) // → accepted

// The first key leaks.
const thief = createSender({ id: 'agent', key: createKeyring([first]) })
console.log(await send(thief, 'stolen-1')) // → accepted

// 1. Revoke it: in the store for the receivers, and in the keyring so that it stops signing.
await revocations.revoke('agent', first.keyId, { key: first })
keyring.revoke('agent', first.keyId)
console.log(await send(thief, 'stolen-2')) // → unknown_key

// 2. Replace it. With no other key able to sign, the replacement signs at once.
await keyring.rotate('agent')
console.log(await send(agent, 'recovered')) // → accepted

// 3. List what was accepted in this sender's name.
const accepted = await log.query({ type: 'verify-ok', sender: 'agent' })
console.log(accepted.map((entry) => entry.envelopeId).join()) // → routine,stolen-1,recovered
