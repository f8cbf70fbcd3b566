import { invalidArgument } from '../internal/options.js'
import type { Telemetry } from '../messaging/telemetry.js'

/** How verdicts are labelled. */
export interface MetricsOptions {
  /** Senders whose accepted messages are counted under their own name. All others are counted as `other`. */
  senders?: readonly string[]
}

/** A counter's labels. Each has a fixed set of values, so that a peer cannot create new time series. */
export type Labels = Record<(typeof LABEL_NAMES)[number], string>

export const LABEL_NAMES = ['outcome', 'code', 'alg', 'sender'] as const
export const DESCRIPTION = 'Messages that a Sealwire receiver accepted or refused'

/** Calls `count` once for each verdict. */
export function countVerdicts(count: (labels: Labels) => void, { senders = [] }: MetricsOptions): Telemetry {
  if (!Array.isArray(senders)) throw invalidArgument('senders must be a list of sender ids')
  const listed = new Set<string | undefined>(senders)
  return ({ phase, code = 'none', alg, sender }) => {
    if (phase === 'decoded') return
    count({
      outcome: phase,
      code,
      alg: alg === 'HS256' || alg === 'ED25519' ? alg : 'none',
      // A refused message is not counted under its sender, because anyone could have used that name.
      sender: phase !== 'accepted' ? 'unverified' : listed.has(sender) ? sender! : 'other',
    })
  }
}
