// The receiving process: it verifies whatever arrives on its socket, and reports each stage to its parent.
import { once } from 'node:events'
import { type AddressInfo, type Socket, createServer } from 'node:net'
import { createMemoryReplayStore, createReceiver } from 'sealwire'
import { openConnection } from 'sealwire/frame'
import { nodeCrypto } from 'sealwire/node'

export interface Report {
  accepted: number
  /** The first few contents. */
  samples: string[]
  refusals: { index: number; code: string; message: string }[]
}

const SAMPLES_SHOWN = 10

const receiver = createReceiver({
  id: 'worker',
  keys: [{ sender: 'planner', alg: 'HS256', keyId: 'k1', secret: process.env.SEALWIRE_SECRET! }],
  replayCache: createMemoryReplayStore(),
  crypto: nodeCrypto,
})

async function serve(socket: Socket): Promise<void> {
  const connection = await openConnection(socket)
  const report: Report = { accepted: 0, samples: [], refusals: [] }
  for await (const wire of connection) {
    const result = await receiver.receive(wire)
    const index = report.accepted + report.refusals.length
    if (!result.ok) report.refusals.push({ index, code: result.code, message: result.message })
    else if (report.accepted++ < SAMPLES_SHOWN) report.samples.push(result.envelope.body.content)
  }
  await connection.close()
  process.send!(report)
}

const server = createServer({ allowHalfOpen: true }, (socket) => void serve(socket).catch(console.error))
await once(server.listen(0, '127.0.0.1'), 'listening')
process.send!((server.address() as AddressInfo).port)
process.on('disconnect', () => process.exit())
