// Signs and verifies requests under a profile: RFC 9421 with Sealwire's defaults, or Web Bot Auth.
import { requirePolicy } from '../../../binding/built-in.js'
import {
  type FoundKey,
  type KeyQuery,
  type Receiver,
  type Rejection,
  type Sender,
  type SenderKey,
  senderSettings,
} from '../../../binding/index.js'
import { Fault } from '../../../internal/fault.js'
import { GRANT_HEADER } from '../../../internal/grant.js'
import type { MaybePromise } from '../../../internal/maybe-promise.js'
import { requireTtl } from '../../../internal/options.js'
import { randomHex } from '../../../internal/random.js'
import { mayHaveBody } from '../messages.js'
import type {
  Advice,
  IncomingRequest,
  OutgoingRequest,
  Proof,
  ProofTask,
  Responder,
  SigningTask,
} from '../scheme.js'
import { type DigestAlgorithm, contentDigest } from './content-digest.js'
import { WITH_QUERY, coverageFault, covers, notCovered, requestLine, toList } from './coverage.js'
import { NO_ORIGIN, receivedMessage, sentMessage } from './origins.js'
import { createSignature, quote, withSignature } from './sign.js'
import { type Origin, type RequestMessage, componentsFor } from './signature-base.js'
import { type MessageSignature, readSignatures } from './signature-input.js'
import { describe, verifySignature } from './verify.js'

export const DEFAULT_TTL_MS = 60_000

/** What a scheme asks of the signatures that it verifies. */
export interface Profile {
  origins: readonly Origin[]
  maxAgeMs: number
  /** Whether a signature is meant for this scheme, as its `tag` may say. */
  applies(signature: MessageSignature): boolean
  /** Checks what it covers and its parameters, before any key is looked up. */
  check(signature: MessageSignature, message: RequestMessage): Fault | undefined
  /** Whether a request may have a body that the signature does not cover. */
  allowsUnsignedBody: boolean
  findKey(
    query: KeyQuery,
    signature: MessageSignature,
    message: RequestMessage,
  ): MaybePromise<FoundKey | Fault>
  /** How long a signature without a nonce may be used again on a request of this method. */
  reuseMs?(method: string): number
  respond?(signature: MessageSignature, message: RequestMessage, sender: string): Responder
}

const NEEDS_NONCE = /* @__PURE__ */ new Fault(
  'nonce_required',
  'This signature has no nonce, and was seen before: sign the request again with a nonce',
)

async function prove(
  profile: Profile,
  receiver: Receiver,
  { readBody }: ProofTask,
  message: RequestMessage,
  signature: MessageSignature,
): Promise<Proof | Fault> {
  const findKey = (query: KeyQuery): MaybePromise<FoundKey | Fault> =>
    profile.findKey(query, signature, message)
  const valid = await verifySignature(
    { receiver, maxAgeMs: profile.maxAgeMs, reuseMs: profile.reuseMs?.(message.method), findKey, readBody },
    message,
    signature,
  )
  if (valid instanceof Fault) return valid
  const { envelope, keyId, hasNonce, singleUse, body, coversBody } = valid
  if (!coversBody && !profile.allowsUnsignedBody) return notCovered('content-digest')
  const { label, components, parameters } = signature
  const tag = parameters.get('tag')
  return {
    envelope,
    body,
    bound: coversBody && !coverageFault(components, requestLine(message.target)),
    signature: {
      label,
      keyId,
      tag: typeof tag === 'string' ? tag : undefined,
      covered: components.map(({ text }) => text),
      reusable: singleUse !== undefined,
    },
    singleUse: singleUse && !covers(components, '@method') ? singleUse : undefined,
    whenRepeated: hasNonce ? undefined : NEEDS_NONCE,
    responder: profile.respond?.(signature, message, envelope.header.sender),
  }
}

export async function proveRequest(
  profile: Profile,
  receiver: Receiver,
  task: ProofTask,
): Promise<(Proof | Fault)[]> {
  if ((task.request.header('signature-input') ?? undefined) === undefined) return []
  const message = receivedMessage(task.request, task.basePath, profile.origins)
  if (message instanceof Fault) return [message]
  const signatures = readSignatures(message.field)
  if (signatures instanceof Fault) return [signatures]
  const outcomes: (Proof | Fault)[] = []
  for (const signature of signatures)
    if (profile.applies(signature))
      outcomes.push(
        profile.check(signature, message) ?? (await prove(profile, receiver, task, message, signature)),
      )
  return outcomes
}

/** `Accept-Signature` (section 5.1), and the one reason that a stranger may hear. */
export function adviceFor(
  { message }: Rejection,
  label: string,
  components: readonly string[],
  tag?: string,
): Advice {
  const parameters = `;created;nonce="${randomHex(12)}"${tag === undefined ? '' : `;tag=${quote('tag', tag)}`}`
  const headers = { 'accept-signature': `${label}=${toList(components)}${parameters}` }
  return message === NO_ORIGIN.message ? { headers, message } : { headers }
}

/** What a signature should cover, as a refusal tells it. */
export const wantedOf = ({ method }: IncomingRequest): string[] =>
  mayHaveBody(method) ? [...WITH_QUERY, 'content-digest'] : WITH_QUERY

export interface RequestTerms {
  key: SenderKey
  label: string
  nowMs: number
  nonce: string
  tag: string | undefined
  digest: DigestAlgorithm
  /** Default: the method, the authority, the path and the query, even an empty one. */
  requestLine?: readonly string[]
  /** Besides the method, the target and the body. */
  components: readonly string[]
  /** To send too. The signature's own headers are added to them. */
  headers: Record<string, string>
}

/** They say how to read the body, so they are covered with it. */
const ABOUT_BODY = ['content-type', 'content-encoding']

/** Gives the headers to add. */
export async function signRequest(
  sender: Sender,
  request: OutgoingRequest,
  task: SigningTask,
  terms: RequestTerms,
): Promise<Record<string, string>> {
  const { key, label, nowMs, nonce, tag, headers } = terms
  const { crypto, ttlMs: usualTtlMs = DEFAULT_TTL_MS } = senderSettings(sender)
  const ttlMs = task.ttlMs === undefined ? usualTtlMs : requireTtl(task.ttlMs)
  const message = sentMessage(request, headers)
  const covered = [...(terms.requestLine ?? WITH_QUERY)]
  const body = task.body as Uint8Array
  if (body.length > 0 || mayHaveBody(request.method)) {
    // An earlier signature may cover the digest that is there.
    if (!request.header('signature-input') || !request.header('content-digest'))
      headers['content-digest'] = await contentDigest(crypto, terms.digest, body)
    covered.push('content-digest', ...componentsFor(message, ABOUT_BODY))
  }
  if (task.grant) {
    headers[GRANT_HEADER] = task.grant.header
    covered.push(GRANT_HEADER)
  }
  const recipient = task.recipient ?? message.origin.authority
  await requirePolicy(sender, () =>
    describe(message, { sender: sender.id, recipient, nonce, timestampMs: nowMs, ttlMs }),
  )
  const list = toList(covered.concat(terms.components))
  const signature = await createSignature(key, message, { label, list, nowMs, ttlMs, nonce, tag })
  return Object.assign(headers, withSignature(message, label, signature))
}
