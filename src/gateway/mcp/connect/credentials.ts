// The gateway's keys and this caller's grant. They are read again now and then, so that either can be replaced.
import type { ErrorHook } from '../../../internal/options.js'
import { LARGEST_MESSAGE_BYTES } from '../../../internal/limits.js'
import type { TrustedKey } from '../../../keys/types.js'
import { type Receiver, createReceiver } from '../../../messaging/receiver.js'
import { nodeCrypto } from '../../../platform/node/node-crypto.js'
import { invalidArgument, requireId } from '../../../internal/options.js'
import { createMemoryReplayStore } from '../../../replay/memory-store.js'
import { requireGrantHeader } from '../../../transports/http/grants.js'
import type { ConnectOptions } from '../../types.js'
import { keyMark } from '../signers.js'

export interface Credentials {
  gatewayId: string
  receiver: Receiver
  /** For the header that tells the gateway which of its keys to sign with. */
  trustedKeys: string
  grant: string | undefined
}

const FRESH_MS = 5000

/** Gives a function that gives them, at most `maxAgeMs` old. If reading them again fails, the old ones stay. */
export async function keepCredentials(
  { id, peerKey, grant }: ConnectOptions,
  onError: ErrorHook,
): Promise<(maxAgeMs?: number) => Promise<Credentials>> {
  // Memory is enough: a message is accepted only for a request that this process made.
  const replayCache = createMemoryReplayStore()

  async function read(): Promise<Credentials> {
    const given: TrustedKey[] = [typeof peerKey === 'function' ? await peerKey() : peerKey].flat()
    const gatewayId = requireId('peerKey.sender', given[0]?.sender)
    if (gatewayId === id) throw invalidArgument("peerKey.sender must be the gateway's id, not this caller's")
    if (given.some(({ sender }) => sender !== gatewayId))
      throw invalidArgument("The gateway's keys must have one owner")
    // A new key often has the same id as the old one.
    const keys = given.map((key) => ({ ...key, keyId: undefined }))
    return {
      gatewayId,
      receiver: createReceiver({
        id,
        keys,
        replayCache,
        maxBytes: LARGEST_MESSAGE_BYTES,
        crypto: nodeCrypto,
      }),
      trustedKeys: (await Promise.all(keys.map(keyMark))).join(' '),
      grant:
        grant === undefined
          ? undefined
          : requireGrantHeader(typeof grant === 'function' ? await grant() : grant),
    }
  }

  let latest = Promise.resolve(await read())
  let readAtMs = Date.now()
  return (maxAgeMs = FRESH_MS) => {
    if (Date.now() - readAtMs < maxAgeMs) return latest
    const earlier = latest
    readAtMs = Date.now()
    return (latest = read().catch((error: unknown) => (onError(error), earlier)))
  }
}
