import type { Rejection } from '../../binding/index.js'
import type { Grant } from '../../internal/grant.js'
import { type Answer, refusalAnswer } from '../../internal/http/answer.js'
import type { VerifiedBody } from './content.js'
import type { Advice, Responder, Scheme, SignatureFacts } from './scheme.js'

/** An accepted request: who signed it, what they signed, and its raw body. */
export interface VerifiedRequest extends VerifiedBody {
  /** Who signed the request. */
  sender: string
  /** For whom the sender acts, if it showed a grant. */
  grant?: Grant | undefined
  /** As it was signed. */
  method: string
  /** The path and query as they were signed, without `basePath`. */
  target: string
  /** False if the signature leaves out the method, the target or the body, as a 7h3 peer's and a crawler's may. */
  bound: boolean
  /** True for a HEAD that a proxy turned into a GET. */
  arrivedAsGet: boolean
  /** True for a streamed upload. Read it from the request: `body` throws. */
  streamed: boolean
  /** `'sealwire'`, `'rfc9421'` or `'web-bot-auth'`. */
  scheme: string
  /** For the last two. Their `envelope` is unsigned, and only describes the request. */
  signature?: SignatureFacts
  /** For Sealwire's own use. */
  [ACCEPTED_BY]: { scheme: Scheme; responder: Responder | undefined; grantText: string | undefined }
}

export const ACCEPTED_BY: unique symbol = Symbol.for('sealwire.http.acceptedBy')

/** Why a request was refused. `refusalResponse` turns it into the answer. */
export interface RequestRejection extends Rejection {
  /** What the answer tells the client. */
  advice?: Advice
}

/** The verdict of `verifyRequest`. Test `ok` to tell which. */
export type RequestResult = VerifiedRequest | RequestRejection

export function refusalOf(rejection: RequestRejection): Answer {
  const { status, headers, body } = refusalAnswer(rejection)
  const { message, headers: added } = rejection.advice ?? {}
  const text = message ? JSON.stringify({ ...(JSON.parse(body) as object), message }) : body
  return { status, headers: { ...headers, ...added }, body: text }
}
