import { BoundedMap } from '../../internal/bounded-map.js'
import type { Revocation } from '../../keys/revocation-store.js'

const SENDERS_REMEMBERED = 100_000

/** Its field in the sender's hash. */
export const fieldOf = ({ fingerprint, keyId }: Revocation): string => `${fingerprint}:${keyId}`

/** The revocations that this node has read or made. None is ever shortened, so any that Redis lacks was lost. */
export class KnownRevocations {
  readonly #bySender = new BoundedMap<string, Map<string, Revocation>>(SENDERS_REMEMBERED)

  senders(): string[] {
    return [...this.#bySender.keys()]
  }

  of(sender: string): Revocation[] {
    return [...(this.#bySender.get(sender)?.values() ?? [])]
  }

  add(sender: string, revocations: readonly Revocation[]): void {
    if (revocations.length === 0) return
    const known = this.#bySender.get(sender) ?? new Map<string, Revocation>()
    for (const revocation of revocations)
      if (revocation.untilMs > (known.get(fieldOf(revocation))?.untilMs ?? 0))
        known.set(fieldOf(revocation), revocation)
    this.#bySender.set(sender, known)
  }
}

/** Those of `known` that still hold, and that `stored` lacks or has with an earlier end. */
export function missingFrom(stored: readonly Revocation[], known: readonly Revocation[]): Revocation[] {
  const ends = new Map(stored.map((revocation) => [fieldOf(revocation), revocation.untilMs]))
  return known.filter(
    (revocation) => revocation.untilMs > Math.max(Date.now(), ends.get(fieldOf(revocation)) ?? 0),
  )
}
