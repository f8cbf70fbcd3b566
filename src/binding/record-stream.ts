// Ordered streams. Each record's `correlationId` is a label: the stream's id, the record's position, and the digest
// of its attachment. Results are plain values where nothing waits, since a promise for each record slows WebSockets.
import type { CryptoProvider } from '../crypto/provider.js'
import type { MessageBody } from '../envelope/create.js'
import type { Wire } from '../envelope/decode.js'
import { type Encoded, type Format, checkFormat } from '../envelope/encode.js'
import { SealwireError } from '../errors.js'
import { NO_BYTES, isBytes, requireBytes } from '../internal/bytes.js'
import { type Fault, type Reason, malformed, mismatch } from '../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, requireBoolean, requireId } from '../internal/options.js'
import { SerialQueue, throwUncaught } from '../internal/serial-queue.js'
import type { EnvelopeHeader } from '../kernel/envelope-model.js'
import type { Check } from '../messaging/checks.js'
import type { Pipeline } from '../messaging/pipeline.js'
import type { Receiver } from '../messaging/receiver.js'
import type { ReceiveResult } from '../messaging/result.js'
import type { Sender } from '../messaging/sender.js'
import type { SignerParts } from '../messaging/signer.js'
import { digestOf } from './digest.js'
import { pipelineOf, refuse, signerOf } from './parties.js'
import type { SignedRecord } from './records.js'

/** One message of a signed stream. */
export type RecordBody = Pick<MessageBody, 'intent' | 'content'>

/** What a binding's `recordSigner` takes. */
export interface RecordSignerOptions {
  /** Names one direction of one connection. Use a new one each time. */
  streamId: string
  recipient: string
}

/** What a binding's `recordVerifier` takes. */
export interface RecordVerifierOptions {
  /** The `streamId` that the signer was given. */
  streamId: string
  /** The only sender allowed. Without it, whoever signed the first record must sign the rest. */
  peer?: string | undefined
  /**
   * Leaves the replay store out, which makes records much cheaper. Set it only if no earlier stream can have had this
   * id: because this side chose part of it at random, or because it is the id of a message that was just accepted.
   */
  skipReplayStore?: boolean
  /** Accepts a record however long it was on its way, so that a reader may pause. It needs `skipReplayStore`. */
  ignoreAge?: boolean
}

/**
 * Signs one direction of a stream. Numbers records in the order of the calls. Send them in that order too. Await each
 * result. After a failure, every later call fails too, since the peer would find a record missing.
 */
export interface RecordSigner {
  /** The seal's format is `'frame'` if that is the sender's, and otherwise `'binary'`. */
  sign(body: RecordBody, attachment?: Uint8Array): MaybePromise<SignedRecord>
  /** For a seal that travels apart from its attachment, such as JSON in a header. */
  sign<F extends Format>(
    body: RecordBody,
    attachment: Uint8Array | undefined,
    format: F,
  ): MaybePromise<SignedRecord<Encoded<F>>>
  /** Puts several messages in one record, under one signature. */
  signBatch(bodies: readonly RecordBody[], attachment?: Uint8Array): MaybePromise<SignedRecord>
}

/** Verifies one direction of a stream, and refuses a record that is altered or out of order. */
export interface RecordVerifier {
  /**
   * Gives a result for each message of the next record, or one refusal. After a refusal, every later record is
   * refused too. Calls may overlap, and they finish in order. Await each result. It also takes what `readRecord`
   * gives for a cut record, and refuses that. If the record is encrypted, its `attachment` is replaced by the plaintext.
   */
  verify(record: SignedRecord<Wire> | undefined): MaybePromise<ReceiveResult[]>
}

const checkSignerOptions = /* @__PURE__ */ optionChecker<RecordSignerOptions>({
  streamId: ['id'],
  recipient: ['peer', 'to'],
})
const checkVerifierOptions = /* @__PURE__ */ optionChecker<RecordVerifierOptions>({
  streamId: ['id'],
  peer: ['from', 'sender', 'peerId'],
  skipReplayStore: ['skipReplayCache'],
  ignoreAge: [],
})

function labelOf(crypto: CryptoProvider, position: string, attachment: Uint8Array): MaybePromise<string> {
  return attachment.length === 0
    ? position
    : andThen(digestOf(crypto, attachment), (digest) => `${position}.${digest}`)
}

export class StreamSigner implements RecordSigner {
  readonly #sender: Sender
  readonly #capability: string
  readonly #streamId: string
  readonly #recipient: string
  #count = 0
  #hasFailed = false

  constructor(sender: Sender, capability: string, options: RecordSignerOptions) {
    checkSignerOptions(options)
    signerOf(sender)
    this.#sender = sender
    this.#capability = capability
    this.#streamId = requireId('streamId', options?.streamId)
    this.#recipient = requireId('recipient', options.recipient)
  }

  sign(body: RecordBody, attachment?: Uint8Array): MaybePromise<SignedRecord>
  sign<F extends Format>(
    body: RecordBody,
    attachment: Uint8Array | undefined,
    format: F,
  ): MaybePromise<SignedRecord<Encoded<F>>>
  sign<F extends Format>(
    { intent, content }: RecordBody,
    attachment: Uint8Array = NO_BYTES,
    format?: F,
  ): MaybePromise<SignedRecord<Wire>> {
    const signer = signerOf(this.#sender)
    const chosen = format ?? (signer.parts.format === 'frame' ? 'frame' : 'binary')
    if (format) checkFormat(format)
    return this.#signNext(signer.parts, attachment, (correlationId) =>
      signer.sign({ intent, content, correlationId, recipient: this.#recipient }, chosen, this.#capability),
    )
  }

  signBatch(bodies: readonly RecordBody[], attachment: Uint8Array = NO_BYTES): MaybePromise<SignedRecord> {
    const signer = signerOf(this.#sender)
    return this.#signNext(signer.parts, attachment, (label) => {
      // One signature covers them all, so only the first needs the label.
      const messages = bodies.map(({ intent, content }, index) => ({
        intent,
        content,
        correlationId: index === 0 ? label : undefined,
      }))
      return signer.signBatch(messages, { recipient: this.#recipient }, this.#capability)
    })
  }

  #signNext<Seal>(
    { id, crypto, encryption, now }: SignerParts,
    given: Uint8Array,
    sign: (label: string) => MaybePromise<Seal>,
  ): MaybePromise<SignedRecord<Seal>> {
    const attachment = requireBytes('attachment', given)
    if (this.#hasFailed)
      throw new SealwireError('closed', 'An earlier record could not be signed: start a new stream')
    const position = `${this.#streamId}.${this.#count++}`
    const signWith = (sent: Uint8Array): MaybePromise<SignedRecord<Seal>> =>
      andThen(andThen(labelOf(crypto, position, sent), sign), (seal) => ({ seal, attachment: sent }))
    try {
      const record =
        encryption && attachment.length > 0
          ? andThen(
              encryption.encryptBytes(
                attachment,
                { sender: id, recipient: this.#recipient, position },
                crypto,
                now(),
              ),
              signWith,
            )
          : signWith(attachment)
      return isPending(record) ? record.then(undefined, (error: unknown) => this.#fail(error)) : record
    } catch (error) {
      return this.#fail(error)
    }
  }

  #fail(error: unknown): never {
    this.#hasFailed = true
    throw error
  }
}

const misplaced = (): Fault =>
  mismatch('The message is out of order, altered, or from another connection or call')
const wrongPeer = (): Fault => mismatch('The message was signed by someone other than the peer')

function decryptAttachment(
  { parts }: Pipeline,
  record: SignedRecord<Wire>,
  attachment: Uint8Array,
  { sender, recipient }: EnvelopeHeader,
  position: string,
): MaybePromise<true | Reason> {
  const placement = { sender, recipient: recipient!, position }
  return andThen(parts.rules.encryption!.decryptBytes(attachment, placement, parts.crypto), (opened) => {
    if (!isBytes(opened)) return opened
    record.attachment = opened
    return true
  })
}

export class StreamVerifier implements RecordVerifier {
  readonly #receiver: Receiver
  readonly #capability: string
  readonly #streamId: string
  readonly #skipsClaim: boolean
  readonly #ignoresAge: boolean
  #peer: string | undefined
  /** Made when the first record has to wait. */
  #verdicts: SerialQueue | undefined
  #count = 0
  #acceptedCount = 0

  constructor(receiver: Receiver, capability: string, options: RecordVerifierOptions) {
    checkVerifierOptions(options)
    pipelineOf(receiver)
    this.#receiver = receiver
    this.#capability = capability
    this.#streamId = requireId('streamId', options?.streamId)
    const { peer, skipReplayStore = false, ignoreAge = false } = options
    this.#skipsClaim = requireBoolean('skipReplayStore', skipReplayStore)
    this.#ignoresAge = requireBoolean('ignoreAge', ignoreAge)
    if (ignoreAge && !skipReplayStore) throw invalidArgument('ignoreAge needs skipReplayStore')
    this.#peer = peer === undefined ? undefined : requireId('peer', peer)
  }

  verify(record: SignedRecord<Wire> | undefined): MaybePromise<ReceiveResult[]> {
    const pipeline = pipelineOf(this.#receiver)
    const attachment = requireBytes('attachment', record?.attachment ?? NO_BYTES)
    const index = this.#count++
    let isLabelled = false
    const check: Check = (envelope) => {
      // The later messages of a signed batch are covered by the first one's label.
      if (isLabelled) return true
      isLabelled = true
      const { header, body } = envelope
      if (header.sender !== (this.#peer ?? header.sender)) return wrongPeer()
      const position = `${this.#streamId}.${index}`
      return andThen(labelOf(pipeline.parts.crypto, position, attachment), (label) => {
        if (label !== body.correlationId) return misplaced()
        const isReadable = !envelope.encrypted || attachment.length === 0
        return isReadable || decryptAttachment(pipeline, record!, attachment, header, position)
      })
    }
    const rules = {
      capability: this.#capability,
      check,
      isRecord: true,
      skipsClaim: this.#skipsClaim,
      ignoresAge: this.#ignoresAge,
    }
    const results = record
      ? pipeline.receiveBatch(record.seal, rules)
      : [pipeline.refuse(malformed('The record is cut short'))]
    if (!isPending(results) && !this.#verdicts?.length) return this.#conclude(index, results)
    // A failure is raised in its turn, and must not count as unhandled until then.
    if (isPending(results)) results.then(undefined, () => {})
    this.#verdicts ??= new SerialQueue(throwUncaught)
    return this.#verdicts.run(async () => this.#conclude(index, await results))
  }

  /** Runs in order, so it knows whether every earlier record was accepted, and who signed the first. */
  #conclude(index: number, results: ReceiveResult[]): ReceiveResult[] {
    const first = results[0]!
    if (!first.ok) return results
    const { sender } = first.envelope.header
    if (index !== this.#acceptedCount) return [refuse(this.#receiver, misplaced())]
    if (sender !== (this.#peer ??= sender)) return [refuse(this.#receiver, wrongPeer())]
    this.#acceptedCount++
    return results
  }
}
