// What a binding, or a user's policy, may require of a message besides a good signature.
import { Fault, type Reason } from '../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import type { Envelope } from '../kernel/envelope-model.js'

/** Each binding signs under its own capability with this prefix, and plain senders and receivers refuse them all. */
export const RESERVED_PREFIX = 'sealwire:'

export const isReserved = (capability: string | undefined): boolean =>
  capability !== undefined && capability.startsWith(RESERVED_PREFIX)

/**
 * A rule of your own for messages, such as a `policy`. Admits a message by giving `true`. Anything else refuses it,
 * and a `{ code, message }` says why.
 */
export type Check = (envelope: Envelope) => MaybePromise<boolean | Reason>

export interface BindingRules {
  /** Required of every message, along with a recipient. `undefined` takes plain messages instead. */
  readonly capability: string | undefined
  /** Further capabilities to take. */
  readonly alsoTakes?: (capability: string | undefined) => boolean
  /** Runs after verification and before the replay claim. If it refuses one message of a batch, it refuses them all. */
  readonly check?: Check | undefined
  /** One record of a stream. It has one signature, so it cannot be a JSON batch. */
  readonly isRecord?: boolean
  /** Set it only if `check` ties each message to one place in a stream with a new id. */
  readonly skipsClaim?: boolean
  /** With `skipsClaim`: the message's dates do not matter. */
  readonly ignoresAge?: boolean
  /** Judges the message's dates by this time, so that an early or expired job can be verified. */
  readonly clockMs?: number | undefined
  /** For the key resolver: when a delayed job says that it was signed. */
  readonly signedAtMs?: number | undefined
}

export const PLAIN: BindingRules = { capability: undefined }

export const CHECK_FAILED = /* @__PURE__ */ new Fault(
  'binding_mismatch',
  "The binding's check refused the message",
)
export const POLICY_DENIED = /* @__PURE__ */ new Fault('policy_denied', 'The policy refused the message')

function reasonOf(answer: unknown, otherwise: Reason): Reason | undefined {
  if (answer === true) return undefined
  const reason = answer as Partial<Reason> | undefined
  return typeof reason?.code === 'string' && typeof reason.message === 'string'
    ? (answer as Reason)
    : otherwise
}

/** Checks the messages in order, and gives the first refusal. */
export function runCheck(
  check: Check,
  messages: readonly Envelope[],
  otherwise: Reason,
  from = 0,
): MaybePromise<Reason | undefined> {
  for (let index = from; index < messages.length; index++) {
    const answer = check(messages[index]!)
    if (isPending(answer))
      return andThen(
        answer,
        (late) => reasonOf(late, otherwise) ?? runCheck(check, messages, otherwise, index + 1),
      )
    if (answer !== true) return reasonOf(answer, otherwise)
  }
  return undefined
}
