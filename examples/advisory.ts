// A sentinel sends its findings in signed envelopes, and an operator acts once on each.
import { createMemoryReplayStore, createReceiver, createSender, generateKeyPair } from 'sealwire'
import { type Advisory, computeDecisionHash, parseAdvisory, serializeAdvisory } from 'sealwire/advisory'

const { publicKey, privateKey } = await generateKeyPair()
const sentinel = createSender({ id: 'sentinel', key: { alg: 'ED25519', keyId: 'k1', privateKey } })
const operator = createReceiver({
  id: 'operator',
  keys: [{ sender: 'sentinel', alg: 'ED25519', keyId: 'k1', publicKey }],
  replayCache: createMemoryReplayStore(),
})

let counter = 0n

function reportCycle(records: string[]): Promise<Uint8Array> {
  const advisory: Advisory = {
    role: 'Sentinel',
    check: 'circular_logic',
    result: 'WARN',
    severity: 'MED',
    evidence: records,
    recommendation: `${records.join(' and ')} justify each other`,
    decision_hash: computeDecisionHash('Sentinel', 'circular_logic', { records }, 'WARN'),
    timestamp_logical: ++counter,
  }
  const content = new TextDecoder().decode(serializeAdvisory(advisory))
  return sentinel.sign({ recipient: 'operator', intent: 'RESULT', content })
}

const handled = new Set<string>()

async function handle(wire: Uint8Array): Promise<void> {
  const result = await operator.receive(wire)
  if (!result.ok) return console.log(`refused: ${result.code}`)
  const advisory = parseAdvisory(result.envelope.body.content)
  // The hash is only the sender's claim, so one sender must not use up another's.
  const key = `${advisory.decision_hash}:${result.envelope.header.sender}`
  console.log(`${handled.has(key) ? 'duplicate' : 'new'}: ${advisory.recommendation}`)
  handled.add(key)
}

await handle(await reportCycle(['plan-4', 'plan-9']))
// The same finding in a fresh envelope is no replay, but it has the same hash.
await handle(await reportCycle(['plan-4', 'plan-9']))
await handle(await reportCycle(['plan-2', 'plan-3']))
