import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { keysOf } from './peer.mjs'

export const TEXT = 'é 漢 🙂 \u2028 "\\\n\x7f'

/** A Sealwire node that trusts the others by keys without a `keyId`. */
export function node(id = 'new', receiverOptions: object = {}, senderOptions: object = {}) {
  const keys = ['old', 'new', 'other'].map(
    (sender) => ({ sender, alg: 'ED25519', publicKey: keysOf(sender).publicKey }) as const,
  )
  const key = { alg: 'ED25519', keyId: 'k1', privateKey: keysOf(id).privateKey } as const
  return {
    sender: createSender({ id, key, ...senderOptions }),
    receiver: createReceiver({ id, keys, replayCache: createMemoryReplayStore(), ...receiverOptions }),
  }
}

/** Faults that every binding must refuse, as fields for the peer's `seal`. */
export const FAULTS: [code: string, fields: object][] = [
  ['wrong_recipient', { recipient: 'other' }],
  ['expired', { timestampMs: 1e12 }],
  ['clock_skew', { timestampMs: 4e12 }],
  ['malformed', { timestampMs: String(Date.now()) }],
  ['unknown_key', { sender: 'constructor' }],
  ['bad_signature', { key: keysOf('other').object }],
  ['binding_mismatch', { intent: 'PING' }],
  ['binding_mismatch', { sender: 'other' }],
]
