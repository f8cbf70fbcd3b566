// The steps that a signature in another format shares with envelopes. An unsigned envelope describes the message, so
// that policies, telemetry, the audit log and the replay store need nothing new.
import { expiryFault, skewFault } from '../envelope/validate.js'
import { SealwireError } from '../errors.js'
import { Fault, type Reason } from '../internal/fault.js'
import { isPending } from '../internal/maybe-promise.js'
import type { Envelope, EnvelopeHeader } from '../kernel/envelope-model.js'
import { POLICY_DENIED, runCheck } from '../messaging/checks.js'
import { claimEntry, leaseEntry, possiblyReplayed } from '../messaging/claim.js'
import type { HeldLease } from '../messaging/held-lease.js'
import { entryOf } from '../messaging/pipeline.js'
import type { Receiver } from '../messaging/receiver.js'
import type { ReceiveResult, Rejection } from '../messaging/result.js'
import type { Sender } from '../messaging/sender.js'
import { reportDecoded } from '../messaging/telemetry.js'
import { pipelineOf, signerOf } from './parties.js'

/** Throws unless the sender's policy allows the message. `describe` runs only if there is a policy. */
export async function requirePolicy(sender: Sender, describe: () => Envelope): Promise<void> {
  const { policy } = signerOf(sender).parts
  const reason = policy && (await runCheck(policy, [describe()], POLICY_DENIED))
  if (reason) throw new SealwireError(reason.code, reason.message)
}

export const longestLifeMs = (receiver: Receiver): number => pipelineOf(receiver).parts.rules.maxTtlMs

export function dateFault(receiver: Receiver, header: EnvelopeHeader): Fault | undefined {
  const { now, rules } = pipelineOf(receiver).parts
  const nowMs = now()
  return skewFault(header, nowMs, rules.maxClockSkewMs) ?? expiryFault(header, nowMs)
}

/** Refuses a message whose signature holds, so that telemetry and the audit log learn its sender. */
export function refuseVerified(receiver: Receiver, reason: Reason, envelope: Envelope): Rejection {
  const pipeline = pipelineOf(receiver)
  return pipeline.reject(reason, envelope, pipeline.parts.now())
}

export interface AcceptOptions {
  /** Accepts the message without a claim. */
  isReusable?: boolean
  /** Given in place of `replayed`. */
  whenRepeated?: Fault | undefined
}

/** The last steps for a message whose signature and dates have passed: the audit log, the policy and the claim. */
export async function accept(
  receiver: Receiver,
  envelope: Envelope,
  options: AcceptOptions,
): Promise<ReceiveResult> {
  const pipeline = pipelineOf(receiver)
  const { now, telemetry, policy, store } = pipeline.parts
  let verdict = telemetry && (await reportDecoded(telemetry, now(), envelope)?.())
  if (policy) verdict ??= await runCheck(policy, [envelope], POLICY_DENIED)
  const nowMs = now()
  verdict ??= expiryFault(envelope.header, nowMs)
  if (!verdict && !options.isReusable) {
    const claim = claimEntry(store, entryOf(envelope.header), nowMs)
    verdict = isPending(claim) ? await claim : claim
  }
  return pipeline.conclude(
    verdict?.code === 'replayed' ? (options.whenRepeated ?? verdict) : verdict,
    { envelope, batch: undefined },
    nowMs,
  )
}

/** Holds a message's further signature for the rest of its life. Release it if the message is refused after all. */
export async function hold(receiver: Receiver, { header }: Envelope): Promise<HeldLease | Fault> {
  const { now, store } = pipelineOf(receiver).parts
  const [entry, nowMs] = [entryOf(header), now()]
  const terms = { leaseMs: entry.expiresAtMs - nowMs + 1, now }
  const held = expiryFault(header, nowMs) ?? (await leaseEntry(store, entry, nowMs, terms))
  if (held instanceof Fault || !held.mayBeRepeat) return held
  await held.release()
  return possiblyReplayed()
}

/** Makes sure that a message can no longer be claimed, whether or not it was before. Gives only a store's failure. */
export async function useUp(receiver: Receiver, header: EnvelopeHeader): Promise<Fault | undefined> {
  const { now, store } = pipelineOf(receiver).parts
  const nowMs = now()
  const fault = expiryFault(header, nowMs) ? undefined : await claimEntry(store, entryOf(header), nowMs)
  return fault?.code.startsWith('store_') ? fault : undefined
}
