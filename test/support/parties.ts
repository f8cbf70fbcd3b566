import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'

export const SECRET = 'a secret that only the tests know'

/** One side of a conversation: it signs as `id`, and trusts `peer`, under one HMAC secret. */
export function party(id: string, peer: string, senderOptions: object = {}, receiverOptions: object = {}) {
  const key = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const
  return {
    sender: createSender({ id, key, ...senderOptions }),
    receiver: createReceiver({
      id,
      keys: [{ sender: peer, ...key }],
      replayCache: createMemoryReplayStore(),
      ...receiverOptions,
    }),
  }
}
