// Builds, checks and signs what a sender sends. It refuses whatever a receiver would.
import type { CryptoProvider } from '../crypto/provider.js'
import { BATCH_MESSAGE_ID, SIGNATURE_BYTES, batchCountFault, encodeBatch } from '../envelope/batch.js'
import {
  DEFAULT_TTL_MS,
  type MessageBody,
  PROTOCOL_VERSION,
  createBody,
  createMessageId,
  createNonce,
  omitEmpty,
} from '../envelope/create.js'
import { type Encoded, type Format, encodeAs } from '../envelope/encode.js'
import { BATCH_FRAME, ENVELOPE_FRAME, wrapInFrame } from '../envelope/framing.js'
import { type ImportedSigningKey, signEnvelope, signatureLength } from '../envelope/signature.js'
import { checkBody } from '../envelope/validate.js'
import type { Dictionary } from '../frame/dictionary.js'
import { writeBase64Url } from '../internal/base64.js'
import { type Bytes, copyBytes } from '../internal/bytes.js'
import { type Fault, tooLarge } from '../internal/fault.js'
import { LARGEST_MESSAGE_BYTES } from '../internal/limits.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import {
  type Clock,
  describeValue,
  invalidArgument,
  isRecord,
  requireId,
  requireTtl,
} from '../internal/options.js'
import { kernel } from '../kernel/backend.js'
import {
  type Envelope,
  type EnvelopeBody,
  type EnvelopeHeader,
  buildHeader,
} from '../kernel/envelope-model.js'
import type { BatchOptions, Message, SenderPort } from './binding.js'

export interface OutboxParts {
  id: string
  crypto: CryptoProvider
  now: Clock
  format: Format
  ttlMs: number | undefined
  dictionary: Dictionary | undefined
  keyAt(nowMs: number): MaybePromise<ImportedSigningKey>
}

const PLACEHOLDERS = {
  HS256: 'A'.repeat(signatureLength('HS256')),
  ED25519: 'A'.repeat(signatureLength('ED25519')),
}

function requireText(name: string, text: unknown): void {
  if (typeof text !== 'string') throw invalidArgument(`${name} must be a string, got ${describeValue(text)}`)
  if (!text.isWellFormed())
    throw invalidArgument(`${name} has a lone surrogate: was it cut in the middle of an emoji?`)
}

function checkSize(units: number): void {
  if (units > LARGEST_MESSAGE_BYTES) throw tooLarge(LARGEST_MESSAGE_BYTES).toError()
}

function checkedBody(message: MessageBody): EnvelopeBody {
  if (!isRecord(message)) throw invalidArgument('A message must be an object with an intent and content')
  const body = createBody(message)
  requireText('content', body.content)
  if (body.capability !== undefined) requireText('capability', body.capability)
  if (body.correlationId !== undefined) requireText('correlationId', body.correlationId)
  checkSize(body.content.length)
  const faults: Fault[] = []
  checkBody(body, PROTOCOL_VERSION, faults)
  if (faults.length > 0) throw invalidArgument(faults[0]!.message)
  return body
}

/** The signature is the binary format's last field, so it can be filled in after one trip into the core. */
function signBinary({ header, body }: Envelope, key: ImportedSigningKey): MaybePromise<Bytes> {
  const value = PLACEHOLDERS[key.alg]
  const draft = { header, body, signature: { alg: key.alg, keyId: key.keyId, value } }
  const wire = copyBytes(kernel().encodeBinaryEnvelope(draft))
  return andThen(key.signer.sign(kernel().canonicalUntouchedEnvelope(draft)), (signature) => {
    writeBase64Url(signature, wire, wire.length - value.length)
    return wire
  })
}

export class Outbox implements SenderPort {
  readonly crypto: CryptoProvider
  readonly now: Clock
  readonly format: Format
  readonly ttlMs: number | undefined
  readonly #parts: OutboxParts

  constructor(parts: OutboxParts) {
    this.crypto = parts.crypto
    this.now = parts.now
    this.format = parts.format
    this.ttlMs = parts.ttlMs
    this.#parts = parts
  }

  sign<F extends Format>(message: Message, format: F): MaybePromise<Encoded<F>> {
    const draft = this.#draft(message)
    return andThen(this.#parts.keyAt(draft.header.timestampMs), (key): MaybePromise<string | Bytes> => {
      if (format === 'binary') return signBinary(draft, key)
      if (format !== 'frame') return andThen(signEnvelope(draft, key), (signed) => encodeAs(signed, format))
      return andThen(signBinary(draft, key), (wire) =>
        wrapInFrame(ENVELOPE_FRAME, wire, this.#parts.dictionary),
      )
    }) as MaybePromise<Encoded<F>>
  }

  signEnvelope(message: Message): MaybePromise<Envelope> {
    const draft = this.#draft(message)
    return andThen(this.#parts.keyAt(draft.header.timestampMs), (key) => signEnvelope(draft, key))
  }

  signBatch(messages: readonly MessageBody[], options: BatchOptions): MaybePromise<Bytes> {
    const countFault = batchCountFault(messages.length)
    if (countFault) throw invalidArgument(countFault.message)
    const bodies = Array.from(messages, checkedBody)
    checkSize(bodies.reduce((units, body) => units + body.content.length, 0))
    const nowMs = this.now()
    const header = this.#header(options, BATCH_MESSAGE_ID, nowMs)
    return andThen(this.#parts.keyAt(nowMs), ({ alg, keyId, signer }) => {
      const batch = encodeBatch(header, alg, keyId, bodies)
      const signedLength = batch.length - SIGNATURE_BYTES[alg]
      return andThen(signer.sign(batch.subarray(0, signedLength)), (signature) => {
        batch.set(signature, signedLength)
        return wrapInFrame(BATCH_FRAME, batch, this.#parts.dictionary)
      })
    })
  }

  #draft(message: Message): Envelope {
    const body = checkedBody(message)
    const nowMs = this.now()
    const messageId =
      message.messageId === undefined ? createMessageId(nowMs) : requireId('messageId', message.messageId)
    return { header: this.#header(message, messageId, nowMs), body }
  }

  #header(options: BatchOptions, messageId: string, nowMs: number): EnvelopeHeader {
    const ttlMs = options.ttlMs === undefined ? (this.ttlMs ?? DEFAULT_TTL_MS) : requireTtl(options.ttlMs)
    const recipient = omitEmpty(options.recipient)
    if (recipient !== undefined) requireId('recipient', recipient)
    return buildHeader(PROTOCOL_VERSION, messageId, nowMs, ttlMs, this.#parts.id, recipient, createNonce())
  }
}
