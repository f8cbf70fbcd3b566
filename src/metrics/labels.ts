import { invalidArgument } from '../internal/options.js'
import type { Telemetry } from '../messaging/telemetry.js'

export interface MetricsOptions {
  /** The senders that get a label of their own, on accepted messages. All others are `other`. */
  senders?: readonly string[]
}

/** Every value comes from a closed set, so that no peer can add a time series. */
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
      // Anyone can put a listed name on a message that is then refused.
      sender: phase !== 'accepted' ? 'unverified' : listed.has(sender) ? sender! : 'other',
    })
  }
}
