// Builds, checks and signs what a sender sends. It refuses whatever a receiver would.
import type { CryptoProvider } from '../crypto/provider.js'
import { BATCH_MESSAGE_ID, SIGNATURE_BYTES, batchCountFault, encodeBatch } from '../envelope/batch.js'
import {
  DEFAULT_TTL_MS,
  MESSAGE_FIELDS,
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
import { SealwireError } from '../errors.js'
import type { Dictionary } from '../frame/dictionary.js'
import { writeBase64Url } from '../internal/base64.js'
import { type Bytes, copyBytes } from '../internal/bytes.js'
import { type Fault, tooLarge } from '../internal/fault.js'
import { LARGEST_MESSAGE_BYTES } from '../internal/limits.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import { optionChecker } from '../internal/option-names.js'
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
import type { SigningKey, SigningKeySource } from '../keys/types.js'
import { type Check, POLICY_DENIED, isReserved, runCheck } from './checks.js'
import type { Encryption } from './encryption.js'

/** What a sender's `sign` takes. */
export interface Message extends MessageBody {
  /** The receiver's `id`. Without one, the message is a broadcast that any receiver holding the key accepts. */
  recipient?: string
  /** Overrides the sender's `ttlMs`. */
  ttlMs?: number
  /** Defaults to a random id. Choose it when you need to match a reply. */
  messageId?: string
}

/** What all the messages of a signed batch share. */
export interface BatchOptions {
  /** The receiver's `id`. Without one, the batch is a broadcast. */
  recipient?: string
  /** Overrides the sender's `ttlMs`. */
  ttlMs?: number
}

export interface SignerParts {
  id: string
  crypto: CryptoProvider
  now: Clock
  format: Format
  ttlMs: number | undefined
  dictionary: Dictionary | undefined
  policy: Check | undefined
  encryption: Encryption | undefined
  /** What the sender was given. It is a function, so that logging a sender shows no secret. */
  key(): SigningKey | SigningKeySource
  keyAt(nowMs: number): MaybePromise<ImportedSigningKey>
}

const checkFields = /* @__PURE__ */ optionChecker<Message>(MESSAGE_FIELDS)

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

/** `capability` is the binding's, if the message is signed for one. */
function checkedBody(message: MessageBody, capability: string | undefined): EnvelopeBody {
  if (!isRecord(message)) throw invalidArgument('A message must be an object with an intent and content')
  checkFields(message)
  const body = createBody(message, capability)
  requireText('content', body.content)
  if (body.intent === 'ENCRYPTED')
    throw invalidArgument(
      'The intent ENCRYPTED has no effect here: pass encryptTo(keys) as encryption to createSender()',
    )
  if (message.capability != null) {
    if (capability) throw invalidArgument('A binding signs its own capability: leave it out of the message')
    requireText('capability', message.capability)
    if (isReserved(message.capability))
      throw invalidArgument("Capabilities that start with 'sealwire:' are reserved for bindings")
  }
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

export class MessageSigner {
  readonly parts: SignerParts

  constructor(parts: SignerParts) {
    this.parts = parts
  }

  sign<F extends Format>(message: Message, format: F, capability?: string): MaybePromise<Encoded<F>> {
    return this.signDraft(this.draft(message, capability), format)
  }

  /** `nowMs` chooses the key. It differs from the draft's date for a delayed job. */
  signDraft<F extends Format>(draft: Envelope, format: F, nowMs?: number): MaybePromise<Encoded<F>> {
    return andThen(this.prepare(draft, nowMs), (key): MaybePromise<string | Bytes> => {
      if (format === 'binary') return signBinary(draft, key)
      if (format !== 'frame') return andThen(signEnvelope(draft, key), (signed) => encodeAs(signed, format))
      return andThen(signBinary(draft, key), (wire) =>
        wrapInFrame(ENVELOPE_FRAME, wire, this.parts.dictionary),
      )
    }) as MaybePromise<Encoded<F>>
  }

  signBatch(
    messages: readonly MessageBody[],
    options: BatchOptions,
    capability?: string,
  ): MaybePromise<Bytes> {
    const countFault = batchCountFault(messages.length)
    if (countFault) throw invalidArgument(countFault.message)
    const bodies = Array.from(messages, (message) => checkedBody(message, capability))
    checkSize(bodies.reduce((units, body) => units + body.content.length, 0))
    const { now, policy, encryption, keyAt, dictionary } = this.parts
    const header = this.#header(options, BATCH_MESSAGE_ID, now())
    // Each gets the id that its receiver will give it.
    const drafts =
      (policy ?? encryption) &&
      bodies.map((body, index) => ({ header: { ...header, messageId: `${header.nonce}-${index}` }, body }))
    const key = drafts ? this.#prepare(drafts, header.timestampMs) : keyAt(header.timestampMs)
    return andThen(key, ({ alg, keyId, signer }) => {
      const batch = encodeBatch(header, alg, keyId, drafts?.map(({ body }) => body) ?? bodies)
      const signedLength = batch.length - SIGNATURE_BYTES[alg]
      return andThen(signer.sign(batch.subarray(0, signedLength)), (signature) => {
        batch.set(signature, signedLength)
        return wrapInFrame(BATCH_FRAME, batch, dictionary)
      })
    })
  }

  /** Gives the key for a draft, once the policy has allowed it and its body has been encrypted. */
  prepare(draft: Envelope, nowMs = draft.header.timestampMs): MaybePromise<ImportedSigningKey> {
    const { policy, encryption, keyAt } = this.parts
    return (policy ?? encryption) ? this.#prepare([draft], nowMs) : keyAt(nowMs)
  }

  async #prepare(drafts: Envelope[], nowMs: number): Promise<ImportedSigningKey> {
    const { policy, encryption, crypto, keyAt } = this.parts
    const reason = policy && (await runCheck(policy, drafts, POLICY_DENIED))
    if (reason) throw new SealwireError(reason.code, reason.message)
    await encryption?.encrypt(drafts, crypto, nowMs)
    return keyAt(nowMs)
  }

  /** The checked, unsigned envelope, dated now. */
  draft(message: Message, capability: string | undefined): Envelope {
    const body = checkedBody(message, capability)
    if (capability) requireId('recipient', message.recipient)
    const nowMs = this.parts.now()
    const messageId =
      message.messageId === undefined ? createMessageId(nowMs) : requireId('messageId', message.messageId)
    return { header: this.#header(message, messageId, nowMs), body }
  }

  #header(options: BatchOptions, messageId: string, nowMs: number): EnvelopeHeader {
    const ttlMs =
      options.ttlMs === undefined ? (this.parts.ttlMs ?? DEFAULT_TTL_MS) : requireTtl(options.ttlMs)
    const recipient = omitEmpty(options.recipient)
    if (recipient !== undefined) requireId('recipient', recipient)
    return buildHeader(PROTOCOL_VERSION, messageId, nowMs, ttlMs, this.parts.id, recipient, createNonce())
  }
}

/** For a transport that serialises the envelope itself. It is no method, so that the root's bundle leaves it out. */
export function signAsEnvelope(
  signer: MessageSigner,
  message: Message,
  capability?: string,
): MaybePromise<Envelope> {
  const draft = signer.draft(message, capability)
  return andThen(signer.prepare(draft), (key) => signEnvelope(draft, key))
}
