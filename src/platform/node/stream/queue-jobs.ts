// Reading a queue's jobs, such as its dead letters, without being their consumer.
import { queueBinding } from '../../../binding/built-in.js'
import type { BindingRules } from '../../../messaging/checks.js'
import type { ReplayEntry, ReplayStore } from '../../../replay/store.js'

/** Takes the jobs of every topic. */
export function anyQueue(): BindingRules {
  const { capability } = queueBinding(undefined)
  return { capability, alsoTakes: (other) => other?.startsWith(`${capability}:`) === true }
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
