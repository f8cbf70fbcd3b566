import {
  type CryptoProvider,
  type Receiver,
  type Sender,
  createMemoryReplayStore,
  createReceiver,
  createSender,
} from 'sealwire'
import { nodeCrypto } from 'sealwire/node'

export const SECRET = 'thirty-two bytes of bench secret'

/** One side of a conversation under HS256. */
export function party(
  id: string,
  peer: string,
  crypto: CryptoProvider = nodeCrypto,
): { sender: Sender<'binary'>; receiver: Receiver } {
  const key = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const
  return {
    sender: createSender({ id, key, crypto }),
    receiver: createReceiver({
      id,
      keys: [{ sender: peer, ...key }],
      replayCache: createMemoryReplayStore(),
      crypto,
    }),
  }
}
