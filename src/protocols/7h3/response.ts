// 7h3's signed response: a header holds an envelope whose content is the whole body.
import {
  type Accepted,
  type Envelope,
  type Rejection,
  receiverSettings,
  refuse,
  refuseEncryption,
  unbound,
} from '../../binding/index.js'
import { type RejectionCode, SealwireError } from '../../errors.js'
import { type BytesLike, requireBytes } from '../../internal/bytes.js'
import { Fault, mismatch } from '../../internal/fault.js'
import { toAsciiJson } from '../../internal/json.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireInteger } from '../../internal/options.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import { RESPONSE_HEADER } from '../../transports/http/content.js'
import { type WebhookHeaders, readHeader } from '../../transports/webhook/headers.js'
import {
  SIGN_OPTIONS,
  type SignOptions,
  VERIFY_OPTIONS,
  type VerifyOptions,
  checkVerifier,
  optionalId,
  originFault,
  signEd25519,
  ttlFor,
} from './plain.js'

export { RESPONSE_HEADER }

/** What `signResponse` takes. */
export interface SignResponseOptions extends SignOptions {
  /** The `messageId` of the request. */
  correlationId?: string
  /** The longest header to write. Default 12 KiB, since Node reads 16 KiB of headers in all. */
  maxHeaderBytes?: number
}

/** What `verifyResponse` takes. */
export interface VerifyResponseOptions extends VerifyOptions {
  /** The `messageId` of the request. Without it, the answer to another request passes too. */
  correlationId?: string
  /** Refuses an older response, whatever its `ttlMs`. */
  maxAgeMs?: number
}

/** The verdict of `verifyResponse`. `reason` is 7h3's word for the refusal, or `code` where it has none. */
export type ResponseResult = Accepted | (Rejection & { reason: string })

const CONTENT_MISMATCH = /* @__PURE__ */ mismatch('The body is not the one that was signed')

const REASONS: Partial<Record<RejectionCode, string>> = {
  missing_signature: 'missing-header',
  malformed: 'malformed-envelope',
  expired: 'ttl-expired',
  unknown_key: 'invalid-signature',
  bad_signature: 'invalid-signature',
}

const checkSignOptions = /* @__PURE__ */ optionChecker<SignResponseOptions>({
  ...SIGN_OPTIONS,
  correlationId: ['requestId'],
  maxHeaderBytes: ['maxBytes'],
})
const checkVerifyOptions = /* @__PURE__ */ optionChecker<VerifyResponseOptions>({
  ...VERIFY_OPTIONS,
  correlationId: ['requestId', 'expectCorrelationId'],
  maxAgeMs: ['ttlMs'],
})

const textOf = (body: string | BytesLike): string | undefined =>
  typeof body === 'string' ? body : decodeUtf8(requireBytes('A body that is not a string', body))

/** 7h3 does not escape its header, so it may travel as UTF-8, which HTTP clients read as Latin-1. */
function rereadAsUtf8(header: string): string {
  if (!/[\x80-\xff]/.test(header) || /[\u0100-\uffff]/.test(header)) return header
  return decodeUtf8(Uint8Array.from(header, (unit) => unit.charCodeAt(0))) ?? header
}

/** Signs a response's body as 7h3 does, and gives the header to send with it. It needs an Ed25519 key. */
export async function signResponse(
  body: string | BytesLike,
  options: SignResponseOptions,
): Promise<{ headers: { 'x-7h3-response': string } }> {
  checkSignOptions(options)
  const ttlMs = ttlFor(options, 60_000)
  refuseEncryption('A signed response', { sender: options.sender })
  const { sender, recipient, correlationId, maxHeaderBytes = 12_288 } = options
  requireInteger('maxHeaderBytes', maxHeaderBytes, { unit: 'bytes' })
  const content = textOf(body)
  if (content === undefined)
    throw invalidArgument('7h3 signs only UTF-8 bodies: for others, use sealwire/http')
  const header = toAsciiJson(
    await signEd25519(sender, { intent: 'RESULT', content, recipient, correlationId, ttlMs }),
  )
  if (header.length <= maxHeaderBytes) return { headers: { [RESPONSE_HEADER]: header } }
  throw new SealwireError(
    'too_large',
    `7h3 repeats the body in a header, which would exceed ${maxHeaderBytes} bytes: use sealwire/http, which signs a digest, or raise maxHeaderBytes`,
  )
}

/** Verifies a response's body against its `x-7h3-response` header, and uses the signature up. */
export async function verifyResponse(
  body: string | BytesLike,
  headers: WebhookHeaders,
  options: VerifyResponseOptions,
): Promise<ResponseResult> {
  checkVerifyOptions(options)
  checkVerifier('A signed response', options)
  const { receiver, peer, maxAgeMs } = options
  const correlationId = optionalId('correlationId', options.correlationId)
  if (maxAgeMs !== undefined) requireInteger('maxAgeMs', maxAgeMs, { unit: 'milliseconds' })
  const text = textOf(body)

  function check(envelope: Envelope): true | Fault {
    if (maxAgeMs !== undefined && receiverSettings(receiver).now() - envelope.header.timestampMs > maxAgeMs)
      return new Fault('expired', `The response is more than ${maxAgeMs} ms old`)
    if (correlationId !== undefined && envelope.body.correlationId !== correlationId)
      return mismatch('The response was signed for another request')
    return originFault(envelope, 'RESULT', peer) ?? (envelope.body.content === text || CONTENT_MISMATCH)
  }

  const header = readHeader(headers, RESPONSE_HEADER)
  const result = header
    ? await unbound.receive(receiver, rereadAsUtf8(header), { check })
    : refuse(receiver, new Fault('missing_signature', `The response needs one ${RESPONSE_HEADER} header`))
  if (result.ok) return result
  const reason = result.message === CONTENT_MISMATCH.message ? 'content-mismatch' : REASONS[result.code]
  return { ...result, reason: reason ?? result.code }
}
