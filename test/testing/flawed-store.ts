import type { ReplayStore } from 'sealwire'

/** A plain store with at most one flaw, of the kinds that real ones have. Without one it keeps the contract. */
export function flawedStore(flaw = ''): () => ReplayStore {
  const shared = new Map()
  const keyOf = ({ sender, messageId, nonce }: any) => {
    if (flaw === 'joins ids without escaping') return [sender, messageId, nonce].join(':')
    const key = JSON.stringify([sender, messageId, flaw === 'ignores the nonce' ? '' : nonce])
    return flaw === 'folds letter case' ? key.toLowerCase() : key
  }

  return () => {
    const rows = flaw === 'shares nothing between nodes' ? new Map() : shared
    const answers: any[] = []
    return {
      async claim(entry, nowMs, lease) {
        if (flaw === 'forgets that a lapsed lease was one')
          for (const each of rows.values()) if (each.untilMs < nowMs) each.token = undefined
        const row = rows.get(keyOf(entry))
        if (flaw === 'reads, and writes later') await new Promise((resolve) => setTimeout(resolve))
        const isHeld = row?.untilMs >= nowMs + (flaw === 'expires an instant early' ? 1 : 0)
        const untilMs = lease && flaw !== 'never ends a lease' ? lease.untilMs : entry.expiresAtMs
        if (!isHeld) rows.set(keyOf(entry), { untilMs, token: lease?.token })
        const isLeased = row?.token && !row.isCommitted && flaw !== 'calls a lease a replay'
        answers.push(!isHeld ? 'claimed' : isLeased ? 'leased' : 'replayed')
        await null
        return flaw === 'answers a batch backwards' ? answers.pop() : answers.shift()
      },
      commit(entry, _nowMs, { token }) {
        const row = rows.get(keyOf(entry))
        if (flaw === 'commits only under a live lease' && row?.token !== token) return
        rows.set(keyOf(entry), {
          untilMs: flaw === "keeps the lease's expiry on commit" ? row.untilMs : entry.expiresAtMs,
          token: flaw === 'releases a commit' ? token : undefined,
          isCommitted: true,
        })
      },
      renew(entry, _nowMs, { token, untilMs }) {
        const row = rows.get(keyOf(entry))
        const isOwner =
          flaw === "renews another's lease" ? row?.token : row?.token === token && !row.isCommitted
        if (!isOwner && flaw === 'renews by writing blindly') rows.set(keyOf(entry), { untilMs, token })
        if (!isOwner) return flaw === 'says that every renewal worked'
        if (flaw !== 'renews without extending')
          row.untilMs = flaw === 'renews for good' ? entry.expiresAtMs : untilMs
        return true
      },
      release(entry, _nowMs, { token }) {
        const held = rows.get(keyOf(entry))?.token
        const isOwner = flaw === "releases another's lease" ? held : held === token
        if (isOwner && flaw !== 'never releases') rows.delete(keyOf(entry))
      },
    }
  }
}
