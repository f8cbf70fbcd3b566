import type { ReplayEntry, ReplayStore } from 'sealwire'

/** How long the store is away after a loss, and how far past the loss it distrusts dates. */
const RECOVERY_MS = 30

/** A plain store that knows when it was emptied, with at most one flaw. Without one it keeps the contract. */
export function losingStore(flaw = '') {
  const rows = new Map<string, { untilMs: number; token?: string }>()
  const keyOf = ({ sender, messageId, nonce }: ReplayEntry) => JSON.stringify([sender, messageId, nonce])
  let lostAtMs = -Infinity

  function lose() {
    rows.clear()
    if (flaw !== 'does not notice') lostAtMs = Date.now()
  }

  function open(): ReplayStore {
    /** The latest date that this node accepted from each sender, and what that was at the last loss. */
    const latest = new Map<string, number>()
    let beforeLoss = { lostAtMs, latest: new Map(latest) }

    function mayBeLost({ sender, timestampMs }: ReplayEntry) {
      if (beforeLoss.lostAtMs !== lostAtMs) beforeLoss = { lostAtMs, latest: new Map(latest) }
      if (flaw === 'never trusts a date again' && lostAtMs > 0) return true
      if (flaw === 'forgets the loss once it has recovered' && rows.size > 50) return false
      const dates =
        flaw === 'lets one fast clock block everyone'
          ? [...beforeLoss.latest.values()]
          : [beforeLoss.latest.get(sender) ?? 0]
      return (
        timestampMs! <= Math.max(lostAtMs + RECOVERY_MS, ...(flaw === 'overlooks dates ahead' ? [] : dates))
      )
    }

    return {
      claim(entry, nowMs, lease) {
        if (Date.now() < lostAtMs + RECOVERY_MS) throw new Error('no connection')
        if (flaw === 'never comes back' && lostAtMs > 0) return 'unavailable'
        const row = rows.get(keyOf(entry))
        if (row && row.untilMs >= nowMs) return row.token ? 'leased' : 'replayed'
        const isUncertain = mayBeLost(entry)
        if (isUncertain && (!lease || flaw === 'refuses leases too')) {
          if (flaw === 'records what it refuses') rows.set(keyOf(entry), { untilMs: entry.expiresAtMs })
          return flaw === 'calls a doubt a replay' ? 'replayed' : 'uncertain'
        }
        if (!isUncertain || flaw !== 'does not hold an uncertain lease')
          rows.set(keyOf(entry), lease ?? { untilMs: entry.expiresAtMs })
        latest.set(entry.sender, Math.max(latest.get(entry.sender) ?? 0, entry.timestampMs!))
        return isUncertain && flaw !== 'hides its doubt from a lease' ? 'claimed_uncertain' : 'claimed'
      },
      commit(entry) {
        if (flaw === 'drops an uncertain commit' && mayBeLost(entry)) rows.delete(keyOf(entry))
        else rows.set(keyOf(entry), { untilMs: entry.expiresAtMs })
      },
      release(entry, _nowMs, { token }) {
        if (rows.get(keyOf(entry))?.token === token) rows.delete(keyOf(entry))
      },
    }
  }

  return { open, lose }
}
