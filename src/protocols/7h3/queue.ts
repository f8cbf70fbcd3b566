// 7h3's queue message is `{ envelope, payload }`. Only the envelope is signed, and its content repeats the payload.
import {
  type Accepted,
  type Envelope,
  type Rejection,
  receiverSettings,
  refuse,
  refuseEncryption,
  unbound,
} from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import type { BytesLike } from '../../internal/bytes.js'
import { Fault, mismatch } from '../../internal/fault.js'
import { DEFAULT_MAX_BYTES } from '../../internal/limits.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireInteger } from '../../internal/options.js'
import { exceedsUtf8Length } from '../../internal/utf8.js'
import { readBody, readWrapper } from '../../transports/queue/body.js'
import {
  SIGN_OPTIONS,
  type SignOptions,
  VERIFY_OPTIONS,
  type VerifyOptions,
  checkVerifier,
  contentOf,
  payloadOf,
  signEd25519,
  taskFault,
  ttlFor,
} from './plain.js'

/** What `signQueueMessage` takes. */
export interface SignQueueOptions extends SignOptions {
  /** The largest message that the broker and the receivers take. Default 1 MiB. It holds the payload twice. */
  maxBytes?: number
}

/**
 * Text, bytes, or the object that a broker has parsed them into.
 *
 * @inline
 */
export type QueueText = string | BytesLike | object

/** The verdict of `verifyQueueMessage`. `payload` comes from the signed content. */
export type QueueResult<Payload = unknown> = (Accepted & { payload: Payload }) | Rejection

/** The verdict on one message of `verifyQueueBatch`. A refusal has the unverified message as `raw`. */
export type QueueBatchResult<Payload = unknown> =
  (Accepted & { payload: Payload }) | (Rejection & { raw: QueueText; error: string })

const TRANSPORT = "7h3's queue message"

const checkSignOptions = /* @__PURE__ */ optionChecker<SignQueueOptions>({
  ...SIGN_OPTIONS,
  maxBytes: ['maxPayload'],
})
const checkVerifyOptions = /* @__PURE__ */ optionChecker<VerifyOptions>(VERIFY_OPTIONS)

/**
 * Signs a payload as 7h3's queue message, and gives the text to publish. It needs an Ed25519 key.
 *
 * @example
 * ```ts
 * import { signQueueMessage, verifyQueueMessage } from 'sealwire/7h3'
 *
 * const text = await signQueueMessage({ report: 7 }, { sender, recipient: 'worker' })
 * const result = await verifyQueueMessage(text, { receiver })
 * if (result.ok) console.log(result.payload)
 * ```
 */
export async function signQueueMessage(payload: unknown, options: SignQueueOptions): Promise<string> {
  checkSignOptions(options)
  const ttlMs = ttlFor(options, 3_600_000)
  refuseEncryption(TRANSPORT, { sender: options.sender })
  const { sender, recipient, maxBytes = DEFAULT_MAX_BYTES } = options
  requireInteger('maxBytes', maxBytes, { unit: 'bytes' })
  const [content, json] = [contentOf(payload), JSON.stringify(payload)]
  const envelope = await signEd25519(sender, { intent: 'TASK', content, recipient, ttlMs })
  const text = `{"envelope":${envelope},"payload":${json}}`
  if (!exceedsUtf8Length(text, maxBytes)) return text
  throw new SealwireError(
    'too_large',
    `The message holds its payload twice, and exceeds ${maxBytes} bytes: send less, or raise maxBytes here and on the receiver`,
  )
}

/** Compares values and not their text, because Python spells `é` and `1.0` differently. */
function isSameJson(left: unknown, right: unknown): boolean {
  try {
    return JSON.stringify(left) === JSON.stringify(right)
  } catch {
    // Nested too deeply.
    return false
  }
}

/** Verifies 7h3's queue message and uses it up. Unlike 7h3's function, it does not throw for a bad message: test `ok`. */
export async function verifyQueueMessage<Payload = unknown>(
  text: QueueText,
  options: VerifyOptions,
): Promise<QueueResult<Payload>> {
  checkVerifyOptions(options)
  checkVerifier(TRANSPORT, options)
  const { receiver, peer } = options
  const { maxBytes } = receiverSettings(receiver)
  const wrapper = readWrapper(readBody(text, maxBytes), maxBytes)
  if (wrapper instanceof Fault) return refuse(receiver, wrapper)

  let payload: unknown
  const check = (envelope: Envelope): true | Fault => {
    payload = payloadOf(envelope.body.content)
    const isSame = wrapper.payload === envelope.body.content || isSameJson(wrapper.payload, payload)
    return taskFault(envelope, peer) ?? (isSame || mismatch('The payload is not the one that was signed'))
  }
  const result = await unbound.receive(receiver, wrapper.envelope, { check })
  return result.ok ? { ...result, payload: payload as Payload } : result
}

/** Verifies several queue messages, and gives a result for each, in order. */
export async function verifyQueueBatch<Payload = unknown>(
  messages: readonly QueueText[],
  options: VerifyOptions,
): Promise<QueueBatchResult<Payload>[]> {
  if (!Array.isArray(messages)) throw invalidArgument('messages must be an array')
  return Promise.all(
    messages.map(async (raw: QueueText) => {
      const result = await verifyQueueMessage<Payload>(raw, options)
      return result.ok ? result : { ...result, raw, error: result.message }
    }),
  )
}
