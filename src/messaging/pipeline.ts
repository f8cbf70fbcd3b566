// Every message comes in here: decode, clock, validate and recipient, find the key, verify, decrypt, checks, claim.
// Steps return plain values until one has to wait. On `nodeCrypto` and the memory store, none does.
import type { CryptoProvider, Verifier } from '../crypto/provider.js'
import { type Decoded, readMessages } from '../envelope/batch.js'
import type { WireDecoder } from '../envelope/decode.js'
import { verifySignature } from '../envelope/signature.js'
import { expiryFault } from '../envelope/validate.js'
import { copyBytes } from '../internal/bytes.js'
import { Fault, type Reason, badSignature, mismatch } from '../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import type { Clock } from '../internal/options.js'
import type { Envelope, EnvelopeHeader } from '../kernel/envelope-model.js'
import type { KeyResolver, TrustedKey } from '../keys/types.js'
import type { ReplayEntry, ReplayStore } from '../replay/store.js'
import { type AdmissionRules, admissionFault, messagesFault } from './admission.js'
import { type BindingRules, CHECK_FAILED, type Check, POLICY_DENIED, runCheck } from './checks.js'
import { claimEntry } from './claim.js'
import type { KeyLookup } from './key-lookup.js'
import { type ReceiveResult, type Rejection, toRejection } from './result.js'
import { type Telemetry, report, reportDecoded } from './telemetry.js'

export interface PipelineParts {
  crypto: CryptoProvider
  now: Clock
  decoder: WireDecoder
  rules: AdmissionRules
  findKey: KeyLookup
  /** What the receiver was given. It is a function, so that logging a receiver shows no secret. */
  keys(): readonly TrustedKey[] | KeyResolver
  store: ReplayStore
  policy?: Check | undefined
  telemetry: Telemetry | undefined
}

/** `undefined` when a step is passed. */
type Verdict = Reason | undefined

export const entryOf = ({ sender, messageId, nonce, timestampMs, ttlMs }: EnvelopeHeader): ReplayEntry => ({
  sender,
  messageId,
  nonce,
  timestampMs,
  expiresAtMs: timestampMs + ttlMs,
})

const messagesOf = ({ envelope, batch }: Decoded): Envelope[] => batch?.messages ?? [envelope]

function openBatch(
  { envelope, batch }: Decoded,
  binding: BindingRules,
  { encryption }: AdmissionRules,
): Verdict {
  return batch && (readMessages(batch, envelope.header) ?? messagesFault(batch.messages, binding, encryption))
}

export class Pipeline {
  readonly parts: PipelineParts

  constructor(parts: PipelineParts) {
    this.parts = parts
  }

  receive(wire: unknown, binding: BindingRules): MaybePromise<ReceiveResult> {
    const decoded = this.parts.decoder.decodeOne(wire)
    return decoded instanceof Fault ? this.refuse(decoded) : this.#run(decoded, binding)
  }

  /** Takes a signed batch, a JSON batch or a single envelope. */
  receiveBatch(wire: unknown, binding: BindingRules): MaybePromise<ReceiveResult[]> {
    const decoded = this.parts.decoder.decodeAny(wire)
    if (decoded instanceof Fault) return [this.refuse(decoded)]
    if (Array.isArray(decoded)) {
      // Anyone can put a JSON batch together, for instance from copies of one record.
      return binding.isRecord
        ? [this.refuse(mismatch('A record cannot be a JSON batch'))]
        : this.#receiveEach(decoded, binding)
    }
    return andThen(this.#run(decoded, binding), (result) =>
      result.ok && decoded.batch
        ? decoded.batch.messages.map((envelope) => ({ ok: true, envelope }))
        : [result],
    )
  }

  /** Refuses input that never became an envelope, such as a missing header, and tells telemetry. */
  refuse(reason: Reason): Rejection {
    return this.reject(reason, undefined, this.parts.now())
  }

  #run(decoded: Decoded, binding: BindingRules): MaybePromise<ReceiveResult> {
    const { now } = this.parts
    const nowMs = now()
    const verdict = this.authenticate(decoded, binding, nowMs)
    return isPending(verdict)
      ? verdict.then((late) => this.#claim(late, decoded, binding, now()))
      : this.#claim(verdict, decoded, binding, nowMs)
  }

  /** 7h3's JSON batch. All are verified first, so that the claims reach the store together and in order. */
  async #receiveEach(items: (Decoded | Fault)[], binding: BindingRules): Promise<ReceiveResult[]> {
    const startMs = this.parts.now()
    const verdicts = await Promise.all(
      items.map(async (item) => (item instanceof Fault ? item : this.authenticate(item, binding, startMs))),
    )
    const nowMs = this.parts.now()
    return Promise.all(
      items.map((item, index) =>
        item instanceof Fault ? this.refuse(item) : this.#claim(verdicts[index], item, binding, nowMs),
      ),
    )
  }

  /** Every step between decoding and the claim. */
  authenticate(decoded: Decoded, binding: BindingRules, nowMs: number): MaybePromise<Verdict> {
    const { telemetry } = this.parts
    const hold = telemetry && reportDecoded(telemetry, nowMs, decoded.envelope)
    const verdict = this.#admitAndVerify(decoded, binding, nowMs)
    // Only a genuine message waits, so that strangers cannot pile up here.
    return hold ? andThen(verdict, (reason) => reason ?? hold()) : verdict
  }

  #admitAndVerify(decoded: Decoded, binding: BindingRules, nowMs: number): MaybePromise<Verdict> {
    const { rules, findKey } = this.parts
    const { header, signature } = decoded.envelope
    const clockMs = binding.ignoresAge ? header.timestampMs : (binding.clockMs ?? nowMs)
    const fault = admissionFault(decoded, rules, binding, clockMs)
    if (fault) return fault
    if (!signature) return new Fault('missing_signature', 'Missing signature')

    const key = findKey(signature, header.sender, binding.signedAtMs)
    if (!isPending(key)) return this.#verify(key, decoded, binding)
    // The caller may reuse its buffer while we wait, and the bytes verified must be the bytes decoded.
    if (decoded.batch) decoded.batch.signed = copyBytes(decoded.batch.signed)
    return key.then((found) => this.#verify(found, decoded, binding))
  }

  #verify(key: Verifier | Fault, decoded: Decoded, binding: BindingRules): MaybePromise<Verdict> {
    if (key instanceof Fault) return key
    const isAuthentic = verifySignature(decoded, key)
    if (!isPending(isAuthentic))
      return isAuthentic === true
        ? (openBatch(decoded, binding, this.parts.rules) ?? this.#decrypt(decoded, binding))
        : badSignature()
    // The batch is read in this same tick, before the caller can change its bytes.
    const fault = openBatch(decoded, binding, this.parts.rules)
    return isAuthentic.then(
      (result) => (result === true ? (fault ?? this.#decrypt(decoded, binding)) : badSignature()),
      badSignature,
    )
  }

  #decrypt(decoded: Decoded, binding: BindingRules): MaybePromise<Verdict> {
    const { rules, crypto } = this.parts
    if (!rules.encryption) return this.#check(decoded, binding)
    return andThen(
      rules.encryption.decrypt(messagesOf(decoded), binding, crypto),
      (reason) => reason ?? this.#check(decoded, binding),
    )
  }

  /** The binding's check, and then the user's policy. */
  #check(decoded: Decoded, { check }: BindingRules): MaybePromise<Verdict> {
    const { policy } = this.parts
    const verdict = check && runCheck(check, messagesOf(decoded), CHECK_FAILED)
    return policy
      ? andThen(verdict, (reason) => reason ?? runCheck(policy, messagesOf(decoded), POLICY_DENIED))
      : verdict
  }

  #claim(
    earlier: Verdict,
    decoded: Decoded,
    binding: BindingRules,
    nowMs: number,
  ): MaybePromise<ReceiveResult> {
    const { header } = decoded.envelope
    // A message that expired while it was being verified may already have left the store.
    const verdict =
      earlier ??
      (binding.skipsClaim
        ? undefined
        : (expiryFault(header, nowMs) ?? claimEntry(this.parts.store, entryOf(header), nowMs)))
    return isPending(verdict)
      ? verdict.then((fault) => this.conclude(fault, decoded, nowMs))
      : this.conclude(verdict, decoded, nowMs)
  }

  conclude(verdict: Verdict, decoded: Decoded, nowMs: number): ReceiveResult {
    const { envelope } = decoded
    if (verdict) return this.reject(verdict, envelope, nowMs)
    const { telemetry } = this.parts
    if (telemetry)
      for (const message of messagesOf(decoded))
        report(telemetry, 'accepted', nowMs, message, envelope.signature?.alg)
    return { ok: true, envelope }
  }

  reject(reason: Reason, envelope: Envelope | undefined, nowMs: number): Rejection {
    const rejection = toRejection(reason)
    const { telemetry } = this.parts
    if (telemetry) report(telemetry, rejection, nowMs, envelope, envelope?.signature?.alg)
    return rejection
  }
}
