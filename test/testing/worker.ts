import { createMemoryReplayStore } from 'sealwire'
import { createTestPair, replayStoreChecks } from 'sealwire/testing'

// At global scope, where a Worker may draw no randomness and start no timer.
const store = createMemoryReplayStore()
const checks = replayStoreChecks(() => store)

export default {
  async fetch() {
    const passed = []
    for (const { name, run } of checks) passed.push(await run().then(() => name, String))
    const { client, server } = await createTestPair({ alg: 'ED25519' })
    const wire = await client.sender.sign({ recipient: server.id, intent: 'PING', content: '' })
    return Response.json({ passed, ok: (await server.receiver.receive(wire)).ok })
  },
}
