import { type OptionNames, optionChecker } from '../internal/option-names.js'
import { randomHex } from '../internal/random.js'
import {
  type Envelope,
  type EnvelopeBody,
  type Intent,
  buildBody,
  buildHeader,
} from '../kernel/envelope-model.js'

export const PROTOCOL_VERSION = '7h3/0.1'
export const DEFAULT_TTL_MS = 60_000

/** What a message says, apart from whom it is for. */
export interface MessageBody {
  /** What kind of message it is. */
  intent: Intent
  /** The payload. Send structured data as JSON text. */
  content: string
  /** What the message asks for, in your own words. A sender refuses a name that starts with `sealwire:`. */
  capability?: string
  /** Ties the message to another, such as a reply to its request. */
  correlationId?: string
}

/** What `createEnvelope` takes. */
export interface EnvelopeInput extends MessageBody {
  sender: string
  recipient?: string
  /** How long the message stays acceptable. Default one minute. */
  ttlMs?: number
  messageId?: string
  nonce?: string
  /** The message's date, in Unix milliseconds. Default: now. */
  nowMs?: number
}

/** What `sign` and `createEnvelope` both take. */
export const MESSAGE_FIELDS: OptionNames<Omit<EnvelopeInput, 'sender' | 'nonce' | 'nowMs'>> = {
  intent: [],
  content: ['payload', 'body', 'message', 'context', 'contentSize'],
  capability: [],
  correlationId: [],
  recipient: ['to', 'receiver', 'recipientId'],
  ttlMs: ['expiresIn'],
  messageId: [],
}

const checkInput = /* @__PURE__ */ optionChecker<EnvelopeInput>({
  ...MESSAGE_FIELDS,
  sender: ['from'],
  nonce: [],
  nowMs: ['timestampMs'],
})

/** 7h3's implementations disagree on whether an empty optional field is signed, so none is ever written. */
export function omitEmpty(text: string | undefined): string | undefined {
  return text === '' ? undefined : (text ?? undefined)
}

export const createMessageId = (nowMs: number): string => `msg-${nowMs}-${randomHex(6)}`

export const createNonce = (): string => randomHex(12)

export function createBody(message: MessageBody, capability = message.capability): EnvelopeBody {
  return buildBody(message.intent, message.content, omitEmpty(capability), omitEmpty(message.correlationId))
}

/** Makes an unsigned envelope, with a random id and nonce unless they are given. It does not validate it. */
export function createEnvelope(input: EnvelopeInput): Envelope {
  checkInput(input)
  const { sender, nowMs = Date.now(), ttlMs = DEFAULT_TTL_MS } = input
  const { messageId = createMessageId(nowMs), nonce = createNonce() } = input
  return {
    header: buildHeader(PROTOCOL_VERSION, messageId, nowMs, ttlMs, sender, omitEmpty(input.recipient), nonce),
    body: createBody(input),
  }
}
