// The one way in: decode, clock, validate and recipient, find the key, verify, the binding's checks, claim.
// Steps return values, not promises, until one of them really has to wait.
import type { CryptoProvider, Verifier } from '../crypto/provider.js'
import { type Parcel, readMessages } from '../envelope/batch.js'
import type { WireDecoder } from '../envelope/decode.js'
import { verifyParcel } from '../envelope/signature.js'
import { expiryFault } from '../envelope/validate.js'
import { copyBytes } from '../internal/bytes.js'
import { Fault } from '../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import type { Clock } from '../internal/options.js'
import { randomHex } from '../internal/random.js'
import type { Envelope, EnvelopeHeader } from '../kernel/envelope-model.js'
import type { Lease, ReplayEntry, ReplayStore } from '../replay/store.js'
import { type AdmissionRules, admissionFault, messagesFault } from './admission.js'
import type { Binding, Leased, ReceiverPort } from './binding.js'
import { claimEntry } from './claim.js'
import type { KeyLookup } from './key-lookup.js'
import { type ReceiveResult, type Rejection, toRejection } from './result.js'
import { type Telemetry, report } from './telemetry.js'

export interface PipelineParts {
  crypto: CryptoProvider
  now: Clock
  decoder: WireDecoder
  rules: AdmissionRules
  findKey: KeyLookup
  store: ReplayStore
  telemetry: Telemetry | undefined
}

/** Nothing, when a step is passed. */
type Verdict = Fault | undefined

const badSignature = (): Fault => new Fault('bad_signature', 'Signature verification failed')

const entryOf = ({ sender, messageId, nonce, timestampMs, ttlMs }: EnvelopeHeader): ReplayEntry => ({
  sender,
  messageId,
  nonce,
  expiresAtMs: timestampMs + ttlMs,
})

function checkInOrder(messages: Envelope[], binding: Binding, from: number): MaybePromise<Verdict> {
  for (let index = from; index < messages.length; index++) {
    const verdict = binding.check!(messages[index]!)
    if (isPending(verdict))
      return verdict.then((fault) => fault ?? checkInOrder(messages, binding, index + 1))
    if (verdict) return verdict
  }
  return undefined
}

function checkBinding({ envelope, batch }: Parcel, binding: Binding): MaybePromise<Verdict> {
  if (!binding.check) return undefined
  return batch ? checkInOrder(batch.messages, binding, 0) : binding.check(envelope)
}

function openBatch({ envelope, batch }: Parcel, binding: Binding): Verdict {
  return batch && (readMessages(batch, envelope.header) ?? messagesFault(batch.messages, binding))
}

function verify(key: Verifier | Fault, parcel: Parcel, binding: Binding): MaybePromise<Verdict> {
  if (key instanceof Fault) return key
  const isAuthentic = verifyParcel(parcel, key)
  if (!isPending(isAuthentic)) {
    return isAuthentic === true
      ? (openBatch(parcel, binding) ?? checkBinding(parcel, binding))
      : badSignature()
  }
  // In this same tick, so that the bytes read are the bytes being verified.
  const fault = openBatch(parcel, binding)
  return isAuthentic.then(
    (result) => (result === true ? (fault ?? checkBinding(parcel, binding)) : badSignature()),
    badSignature,
  )
}

export class Pipeline implements ReceiverPort {
  readonly crypto: CryptoProvider
  readonly now: Clock
  readonly maxBytes: number
  readonly #parts: PipelineParts

  constructor(parts: PipelineParts) {
    this.crypto = parts.crypto
    this.now = parts.now
    this.maxBytes = parts.decoder.maxBytes
    this.#parts = parts
  }

  receive(wire: unknown, binding: Binding): MaybePromise<ReceiveResult> {
    const parcel = this.#parts.decoder.decodeOne(wire)
    return parcel instanceof Fault ? this.refuse(parcel) : this.#run(parcel, binding, undefined)
  }

  receiveBatch(wire: unknown, binding: Binding): MaybePromise<ReceiveResult[]> {
    const decoded = this.#parts.decoder.decodeAny(wire)
    if (decoded instanceof Fault) return [this.refuse(decoded)]
    if (Array.isArray(decoded)) return this.#receiveEach(decoded, binding)
    return andThen(this.#run(decoded, binding, undefined), (result) =>
      result.ok && decoded.batch
        ? decoded.batch.messages.map((envelope) => ({ ok: true, envelope }))
        : [result],
    )
  }

  lease(wire: unknown, binding: Binding, leaseMs: number): MaybePromise<Leased | Rejection> {
    const { decoder, store, now } = this.#parts
    const parcel = decoder.decodeOne(wire)
    if (parcel instanceof Fault) return this.refuse(parcel)
    const entry = entryOf(parcel.envelope.header)
    const lease = { token: randomHex(12), untilMs: now() + leaseMs }
    const commit = async (): Promise<void> => store.commit(entry, now(), lease)
    const release = async (): Promise<void> => store.release(entry, now(), lease)
    return andThen(this.#run(parcel, binding, lease), (result) =>
      result.ok ? { ...result, commit, release: () => release().catch(() => {}) } : result,
    )
  }

  refuse(fault: Fault): Rejection {
    return this.#reject(fault, undefined, this.now())
  }

  #run(parcel: Parcel, binding: Binding, lease: Lease | undefined): MaybePromise<ReceiveResult> {
    const nowMs = this.now()
    const verdict = this.#authenticate(parcel, binding, nowMs)
    return isPending(verdict)
      ? verdict.then((fault) => this.#claim(fault, parcel, binding, this.now(), lease))
      : this.#claim(verdict, parcel, binding, nowMs, lease)
  }

  /** 7h3's JSON batch. All are verified first, so that the claims reach the store together and in order. */
  async #receiveEach(parcels: (Parcel | Fault)[], binding: Binding): Promise<ReceiveResult[]> {
    const startMs = this.now()
    const verdicts = await Promise.all(
      parcels.map((parcel) =>
        parcel instanceof Fault ? parcel : this.#authenticate(parcel, binding, startMs),
      ),
    )
    const nowMs = this.now()
    return Promise.all(
      parcels.map((parcel, index) =>
        parcel instanceof Fault
          ? this.refuse(parcel)
          : this.#claim(verdicts[index], parcel, binding, nowMs, undefined),
      ),
    )
  }

  #authenticate(parcel: Parcel, binding: Binding, nowMs: number): MaybePromise<Verdict> {
    const { rules, findKey, telemetry } = this.#parts
    if (telemetry) report(telemetry, 'decoded', nowMs, parcel.envelope, parcel.envelope.signature?.alg)
    const fault = admissionFault(parcel, rules, binding, nowMs)
    if (fault) return fault
    const { header, signature } = parcel.envelope
    if (!signature) return new Fault('missing_signature', 'Missing signature')

    const key = findKey(signature, header.sender)
    if (!isPending(key)) return verify(key, parcel, binding)
    // The caller may reuse its buffer while we wait, and the bytes verified must be the bytes decoded.
    if (parcel.batch) parcel.batch.signed = copyBytes(parcel.batch.signed)
    return key.then((found) => verify(found, parcel, binding))
  }

  #claim(
    earlier: Verdict,
    parcel: Parcel,
    binding: Binding,
    nowMs: number,
    lease: Lease | undefined,
  ): MaybePromise<ReceiveResult> {
    const { header } = parcel.envelope
    // A message that expired while it was being verified may already have left the store.
    const verdict =
      earlier ??
      expiryFault(header, nowMs) ??
      (binding.isSequenced ? undefined : claimEntry(this.#parts.store, entryOf(header), nowMs, lease))
    return isPending(verdict)
      ? verdict.then((fault) => this.#conclude(fault, parcel, nowMs))
      : this.#conclude(verdict, parcel, nowMs)
  }

  #conclude(fault: Verdict, parcel: Parcel, nowMs: number): ReceiveResult {
    if (fault) return this.#reject(fault, parcel.envelope, nowMs)
    if (this.#parts.telemetry) this.#reportAccepted(parcel, nowMs)
    return { ok: true, envelope: parcel.envelope }
  }

  #reject(fault: Fault, envelope: Envelope | undefined, nowMs: number): Rejection {
    const rejection = toRejection(fault)
    const { telemetry } = this.#parts
    if (telemetry) report(telemetry, rejection, nowMs, envelope, envelope?.signature?.alg)
    return rejection
  }

  #reportAccepted({ envelope, batch }: Parcel, nowMs: number): void {
    for (const message of batch?.messages ?? [envelope]) {
      report(this.#parts.telemetry!, 'accepted', nowMs, message, envelope.signature?.alg)
    }
  }
}
