import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js'
import {
  type Algorithm,
  type Receiver,
  type ReceiverOptions,
  type Sender,
  createMemoryReplayStore,
  createReceiver,
  createSender,
} from 'sealwire'

export { bytesToHex as toHex, hexToBytes as fromHex }

/** The content of vectors/setup.json. */
export interface Setup {
  nowMs: number
  testKeys: {
    HS256: { alg: 'HS256'; keyId: string; secret: string }
    ED25519: { alg: 'ED25519'; keyId: string; privateKey: string; publicKey: string }
  }
}

/** For each kind of case, what turns its `given` into its `expect`. A coded error stands for `{ error: code }`. */
export type Kinds = Record<string, (given: never, setup: Setup) => unknown>

export type Input = { text: string } | { hex: string }

export const wireOf = (input: Input): string | Uint8Array =>
  'text' in input ? input.text : hexToBytes(input.hex)

type Party = 'planner' | 'worker'

export function senderOf({ testKeys, nowMs }: Setup, id: Party, alg: Algorithm = 'HS256'): Sender {
  return createSender({ id, key: testKeys[alg], now: () => nowMs })
}

/** A receiver with an empty replay store, which trusts the other party under both keys. */
export function receiverOf(setup: Setup, id: Party, options?: Partial<ReceiverOptions>): Receiver {
  const sender = id === 'worker' ? 'planner' : 'worker'
  const keys = Object.values(setup.testKeys).map((key) => ({ sender, ...key }))
  const replayCache = createMemoryReplayStore()
  return createReceiver({ id, keys, replayCache, now: () => setup.nowMs, ...options })
}
