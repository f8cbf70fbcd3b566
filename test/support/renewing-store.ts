import { type ReplayStore, createMemoryReplayStore } from 'sealwire'

/** The memory store, with a `renew` that a test can watch or replace. */
export function renewingStore(): Required<ReplayStore> {
  const store = createMemoryReplayStore()
  const live = new Set<string>()
  return {
    claim: (entry, nowMs, lease) => (lease && live.add(lease.token), store.claim(entry, nowMs, lease)),
    commit: (entry, nowMs, lease) => (live.delete(lease.token), store.commit(entry, nowMs, lease)),
    release: (entry, nowMs, lease) => (live.delete(lease.token), store.release(entry, nowMs, lease)),
    renew(entry, nowMs, lease) {
      if (!live.has(lease.token)) return false
      store.release(entry, nowMs, lease)
      return store.claim(entry, nowMs, lease) === 'claimed'
    },
  }
}
