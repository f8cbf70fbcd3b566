import type { Encoded, Format } from '../envelope/encode.js'
import { ENVELOPE_FRAME, wrapInFrame } from '../envelope/framing.js'
import { SealwireError } from '../errors.js'
import type { Bytes } from '../internal/bytes.js'
import { type MaybePromise, andThen } from '../internal/maybe-promise.js'
import { optionChecker } from '../internal/option-names.js'
import { requireMaxBytes } from '../internal/options.js'
import { exceedsBytes } from '../internal/utf8.js'
import type { Sender } from '../messaging/sender.js'
import type { Binding, BoundMessage } from './binding.js'
import { delayHeader } from './delay.js'
import { signerOf } from './parties.js'

/** When a job is due, and how large it may be. */
export interface SignJobOptions {
  /** When the job is due, as a `Date` or Unix milliseconds, at most 30 days ahead. Its life runs from then. */
  notBefore?: number | Date | undefined
  /** The largest body that the broker and the receivers take. Default 1 MiB, as for a receiver. */
  maxBytes?: number | undefined
}

const checkOptions = /* @__PURE__ */ optionChecker<SignJobOptions>({
  notBefore: ['delay', 'delayMs', 'delaySeconds', 'runAt', 'dueAt', 'nbf'],
  maxBytes: ['maxPayload', 'max_payload', 'sizeLimit'],
})

function requireFit<Body extends string | Bytes>(body: Body, maxBytes: number): Body {
  if (!exceedsBytes(body, maxBytes)) return body
  throw new SealwireError(
    'too_large',
    `The job exceeds ${maxBytes} bytes: send less, or raise maxBytes both here and on the receiver`,
  )
}

/** Signs a message that will wait in a broker, for `leaseJob`. It is in the sender's format. Await the result. */
export function signJob<F extends Format>(
  binding: Binding,
  sender: Sender<F>,
  message: BoundMessage,
  options: SignJobOptions = {},
): MaybePromise<Encoded<F>> {
  checkOptions(options)
  const { notBefore } = options
  const maxBytes = requireMaxBytes(options.maxBytes)
  const signer = signerOf(sender)
  const { format, dictionary } = signer.parts
  const draft = signer.draft(message, binding.capability)
  const nowMs = draft.header.timestampMs
  const job = notBefore === undefined ? draft : { ...draft, header: delayHeader(draft.header, notBefore) }
  // A receiver's limit also holds for a frame once it is expanded.
  const signed =
    format === 'frame'
      ? andThen(signer.signDraft(job, 'binary', nowMs), (expanded) =>
          wrapInFrame(ENVELOPE_FRAME, requireFit(expanded, maxBytes), dictionary),
        )
      : signer.signDraft(job, format, nowMs)
  return andThen<string | Bytes, Encoded<F>>(signed, (body) => requireFit(body, maxBytes) as Encoded<F>)
}
