// Two agents that trust each other. The memory store protects one process, and forgets on restart.
import {
  type Receiver,
  type Sender,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateSecret,
} from 'sealwire'

const key = { alg: 'HS256', keyId: 'k1', secret: generateSecret() } as const
const party = (id: string, peer: string): { sender: Sender<'binary'>; receiver: Receiver } => ({
  sender: createSender({ id, key }),
  receiver: createReceiver({ id, keys: [{ sender: peer, ...key }], replayCache: createMemoryReplayStore() }),
})

export const planner = party('planner', 'worker')
export const worker = party('worker', 'planner')
