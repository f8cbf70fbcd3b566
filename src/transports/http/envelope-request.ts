// Verifies and uses up a request in Sealwire's own scheme.
import { httpRequestBinding } from '../../binding/built-in.js'
import { type Envelope, type Receiver, unbound } from '../../binding/index.js'
import { NO_BYTES } from '../../internal/bytes.js'
import { Fault } from '../../internal/fault.js'
import { grantIn } from '../../internal/grant.js'
import { bodyConsumed } from '../../internal/http/body.js'
import { isPending } from '../../internal/maybe-promise.js'
import { STREAMED, checkDigest, readRequestContent, signedForAnother } from './content.js'
import { envelopeResponder } from './envelope-scheme.js'
import { type Grants, grantFault } from './grants.js'
import type { ProofTask } from './scheme.js'
import { isSameTarget, withoutBasePath } from './target.js'
import { ACCEPTED_BY, type RequestResult, type VerifiedRequest } from './verified-request.js'

export interface EnvelopeRules {
  receiver: Receiver
  acceptsUnbound: boolean
  grants: Grants | undefined
  /** Says why this sender, or a streamed upload, is not taken here. */
  admit(sender: string, isStreamed: boolean): Fault | undefined
}

type Checked = Pick<VerifiedRequest, 'method' | 'target' | 'body' | 'streamed'>
type Checker = (rules: EnvelopeRules, task: ProofTask, envelope: Envelope) => Promise<Checked | Fault>

const STREAMED_BODY = {
  enumerable: false,
  get(): never {
    throw bodyConsumed('the upload is streamed, so read it from the request')
  },
}

const checkUnbound: Checker = async (
  rules,
  { request: { method, target }, grantText, readBody },
  envelope,
) => {
  const body =
    rules.admit(envelope.header.sender, false) ??
    (await grantFault(rules, grantText, { envelope, method, target, signedGrant: false })) ??
    (await readBody())
  return body instanceof Fault ? body : { method, target, body, streamed: false }
}

const checkBound: Checker = async (rules, { request, basePath, grantText, readBody }, envelope) => {
  const signed = readRequestContent(envelope.body.content)
  const target = signed && withoutBasePath(signed.target, basePath)
  if (!signed || !target || !isSameTarget(target, request.target))
    return signedForAnother('path or query. If a proxy strips a prefix, basePath must be that prefix')
  const { method, contentType, digest } = signed
  // A cache asks for the body too, in order to store it.
  if (method !== request.method && !(method === 'HEAD' && request.method === 'GET'))
    return signedForAnother('method')
  if (contentType !== (request.header('content-type') ?? '')) return signedForAnother('content type')
  const streamed = digest === STREAMED
  const verdict =
    rules.admit(envelope.header.sender, streamed) ??
    grantFault(rules, grantText, { envelope, method, target, signedGrant: signed.grant ?? false })
  const fault = isPending(verdict) ? await verdict : verdict
  if (fault) return fault
  const body = streamed ? NO_BYTES : await checkDigest(rules.receiver, await readBody(), digest)
  return body instanceof Fault ? body : { method, target, body, streamed }
}

/** The body is read only after the signature and the rest of the request have passed. */
export async function verifyEnvelope(
  rules: EnvelopeRules,
  task: ProofTask,
  header: string,
): Promise<RequestResult> {
  // A misleading header gains nothing: `unbound` refuses every message that was signed for a binding.
  const bound = !rules.acceptsUnbound || header.includes(`"${httpRequestBinding.capability}"`)
  let checked!: Checked | Fault
  async function check(envelope: Envelope): Promise<true | Fault> {
    checked = await (bound ? checkBound : checkUnbound)(rules, task, envelope)
    return checked instanceof Fault ? checked : true
  }
  const result = await (bound ? httpRequestBinding : unbound).receive(rules.receiver, header, { check })
  if (!result.ok) return result
  const { envelope } = result
  const { method, target, body, streamed } = checked as Checked
  const verified: VerifiedRequest = {
    ok: true,
    envelope,
    body,
    sender: envelope.header.sender,
    grant: grantIn(envelope),
    method,
    target,
    bound,
    arrivedAsGet: method !== task.request.method,
    streamed,
    scheme: 'sealwire',
    [ACCEPTED_BY]: {
      scheme: 'sealwire',
      responder: envelopeResponder(envelope, bound),
      grantText: task.grantText,
    },
  }
  return streamed ? Object.defineProperty(verified, 'body', STREAMED_BODY) : verified
}
