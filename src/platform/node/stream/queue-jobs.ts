// Reading a queue's jobs, such as its dead letters, without being their consumer.
import { queueBinding } from '../../../binding/built-in.js'
import type { WireDecoder } from '../../../envelope/decode.js'
import { Fault } from '../../../internal/fault.js'
import type { ReplayEntry, ReplayStore } from '../../../replay/store.js'

/** The capability of a job that has no topic. */
export const queueCapability = (): string => queueBinding(undefined).capability

/** The capability that a record claims, if it is a queue's. It is unverified, and only chooses what to require. */
export function queueCapabilityOf(decoder: WireDecoder, record: Uint8Array): string | undefined {
  const decoded = decoder.decodeOne(record)
  const capability = decoded instanceof Fault ? undefined : decoded.envelope.body.capability
  return `${capability}:`.startsWith(`${queueCapability()}:`) ? capability : undefined
}

/** Records that a job was read, under a name that no consumer of the same store looks for. */
export function apartFromConsumers(store: ReplayStore): ReplayStore {
  const apart = (entry: ReplayEntry): ReplayEntry => ({
    ...entry,
    messageId: `sealwire:read:${entry.messageId}`,
  })
  return {
    claim: (entry, nowMs, lease) => store.claim(apart(entry), nowMs, lease),
    commit: (entry, nowMs, lease) => store.commit(apart(entry), nowMs, lease),
    release: (entry, nowMs, lease) => store.release(apart(entry), nowMs, lease),
  }
}
