// Signed envelopes over raw TCP, with AATP's hello, data and bye.
import { once } from 'node:events'
import { type AddressInfo, type Socket, connect, createServer } from 'node:net'
import { createMemoryReplayStore, createReceiver, createSender, generateKeyPair } from 'sealwire'
import { openConnection } from 'sealwire/frame'

const { publicKey, privateKey } = await generateKeyPair()
const planner = createSender({ id: 'planner', key: { alg: 'ED25519', keyId: 'k1', privateKey } })
const worker = createReceiver({
  id: 'worker',
  keys: [{ sender: 'planner', alg: 'ED25519', keyId: 'k1', publicKey }],
  replayCache: createMemoryReplayStore(),
})

async function serve(socket: Socket): Promise<void> {
  const connection = await openConnection(socket)
  for await (const wire of connection) {
    const result = await worker.receive(wire)
    console.log(result.ok ? result.envelope.body.content : result.code)
  }
  await connection.close()
}

// Half-open, so that this side can still answer and say bye after the peer has.
const server = createServer({ allowHalfOpen: true }, (socket) => void serve(socket).catch(console.error))
await once(server.listen(0, '127.0.0.1'), 'listening')
const { port } = server.address() as AddressInfo

const connection = await openConnection(connect(port, '127.0.0.1'))
const wire = await planner.sign({ recipient: 'worker', intent: 'TASK', content: 'summarise report 7' })
await connection.send(wire)
await connection.send(wire)
await connection.close()
server.close()
