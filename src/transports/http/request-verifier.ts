// Verifies a request in whichever schemes a server takes, and uses up every signature of it that could pass.
import { accept, hold, refuseVerified, useUp } from '../../binding/built-in.js'
import {
  type HeldLease,
  type Receiver,
  type Rejection,
  receiverSettings,
  refuse,
  refuseEncryption,
} from '../../binding/index.js'
import type { Bytes } from '../../internal/bytes.js'
import { Fault, mismatch, tooLarge } from '../../internal/fault.js'
import { GRANT_HEADER, grantIn } from '../../internal/grant.js'
import { requireBodyLimit } from '../../internal/http/body.js'
import { requireIds } from '../../internal/id-list.js'
import { type MaybePromise, isPending } from '../../internal/maybe-promise.js'
import { type OptionNames, optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireBoolean } from '../../internal/options.js'
import { REQUEST_HEADER } from './content.js'
import { type EnvelopeRules, verifyEnvelope } from './envelope-request.js'
import { type Grants, grantFault, requireGrants } from './grants.js'
import { type RequestData, describeData, describeRequest, isRequest, requireData } from './messages.js'
import {
  type HttpScheme,
  type IncomingRequest,
  type Proof,
  type ProofTask,
  type Scheme,
  likeliest,
  requireScheme,
} from './scheme.js'
import { requireBasePath, withoutFragment } from './target.js'
import {
  ACCEPTED_BY,
  type RequestRejection,
  type RequestResult,
  type VerifiedRequest,
} from './verified-request.js'

/** Which signed requests a server accepts. */
export interface VerifyRequestOptions {
  /** The ways of signing that are accepted, in order of preference. Default: `['sealwire']`. */
  schemes?: readonly Scheme[] | undefined
  /** The largest request body. Default: the receiver's `maxBytes`. A streamed upload has no limit unless you set this. */
  maxBodyBytes?: number
  /** Also accepts 7h3 peers, whose signature covers neither the method, nor the URL, nor the body. */
  acceptUnbound?: boolean
  /** The prefix that a proxy strips from the path, such as `/api`. */
  basePath?: string | undefined
  /** Refuses every other sender as `policy_denied`. Default: any sender whose key the receiver has. */
  allowedSenders?: readonly string[]
  /** From `acceptGrants` in `sealwire/delegation`. A sender then needs a grant, unless it is named there as direct. */
  grants?: Grants | undefined
}

export const VERIFY_OPTIONS: OptionNames<VerifyRequestOptions> = {
  schemes: [],
  maxBodyBytes: ['maxBytes', 'bodyLimit', 'limit'],
  acceptUnbound: ['allowUnbound'],
  basePath: ['prefix', 'baseUrl', 'pathPrefix'],
  allowedSenders: ['senders', 'allowSenders', 'allow', 'peers'],
  grants: ['admit', 'roots', 'capabilityRegistry', 'delegation'],
}
const checkOptions = /* @__PURE__ */ optionChecker(VERIFY_OPTIONS)

const NOT_ALLOWED = /* @__PURE__ */ new Fault('policy_denied', 'The sender is not among allowedSenders')
const NO_UPLOADS = /* @__PURE__ */ new Fault(
  'too_large',
  'The body is streamed, which needs streamUploads: true on the server too',
)

/** A signature that fails in one of these ways was accepted before or may yet be, so no other may stand in for it. */
const DECISIVE: readonly string[] = [
  'replayed',
  'possibly_replayed',
  'in_progress',
  'clock_skew',
  'key_lookup_failed',
  'store_full',
  'store_unavailable',
  'audit_unavailable',
]

type SchemeProof = [HttpScheme, Proof]

function requireSchemes(schemes: unknown = ['sealwire']): Scheme[] {
  if (Array.isArray(schemes) && schemes.length > 0)
    return schemes.map((scheme) => requireScheme('Each of schemes', scheme))
  throw invalidArgument("schemes must be a list, such as ['sealwire', rfc9421({ origin })]")
}

function textOf(request: IncomingRequest, name: string): string | undefined {
  const value = request.header(name)
  return typeof value === 'string' ? value : undefined
}

const isSameClaim = ({ header: one }: Proof['envelope'], { header: other }: Proof['envelope']): boolean =>
  one.sender === other.sender && one.nonce === other.nonce

export class RequestVerifier implements EnvelopeRules {
  readonly receiver: Receiver
  readonly acceptsUnbound: boolean
  readonly grants: Grants | undefined
  readonly maxUploadBytes: number
  readonly #maxBodyBytes: number
  readonly #streamsUploads: boolean
  readonly #basePath: string
  readonly #senders: Set<string> | undefined
  readonly #takesEnvelopes: boolean
  readonly #others: HttpScheme[]

  constructor(receiver: Receiver, options: VerifyRequestOptions, streamUploads: unknown = false) {
    refuseEncryption('HTTP', { receiver })
    const { maxBytes } = receiverSettings(receiver)
    const { maxBodyBytes, allowedSenders, basePath } = options
    this.receiver = receiver
    this.acceptsUnbound = options.acceptUnbound === true
    this.#maxBodyBytes = requireBodyLimit('maxBodyBytes', maxBodyBytes ?? maxBytes)
    this.maxUploadBytes = maxBodyBytes ?? Infinity
    this.#streamsUploads = requireBoolean('streamUploads', streamUploads)
    this.#basePath = basePath === undefined ? '' : requireBasePath(basePath)
    this.#senders = allowedSenders === undefined ? undefined : requireIds('allowedSenders', allowedSenders)
    this.grants = requireGrants(options.grants)
    const schemes = requireSchemes(options.schemes)
    this.#takesEnvelopes = schemes.includes('sealwire')
    this.#others = schemes.filter((scheme) => scheme !== 'sealwire')
    for (const scheme of this.#others) scheme.prepare(receiver)
  }

  /** False if no scheme here has signed responses. */
  get signsResponses(): boolean {
    return this.#takesEnvelopes || this.#others.some((scheme) => scheme.checkResponse)
  }

  admit(sender: string, isStreamed: boolean): Fault | undefined {
    if (this.#senders?.has(sender) === false) return NOT_ALLOWED
    return isStreamed && !this.#streamsUploads ? NO_UPLOADS : undefined
  }

  async verify(request: IncomingRequest): Promise<RequestResult> {
    let reading: Promise<Bytes | Fault> | undefined
    const readBody = (): Promise<Bytes | Fault> => (reading ??= request.readBody(this.#maxBodyBytes))
    const grantText = this.grants && textOf(request, GRANT_HEADER)
    const task = { request, basePath: this.#basePath, grantText, readBody }
    const header = this.#takesEnvelopes ? textOf(request, REQUEST_HEADER) : undefined
    if (this.#others.length === 0 && header !== undefined) return await verifyEnvelope(this, task, header)
    const result = await this.#verifyAny(task, header)
    return result.ok ? result : this.#advise(result, request)
  }

  /** Applies these options to a request that the same receiver has accepted under others. */
  async recheck(request: IncomingRequest, verified: VerifiedRequest): Promise<RequestResult> {
    const isTooLarge = !verified.streamed && verified.body.length > this.#maxBodyBytes
    const { envelope, method, target } = verified
    const { grantText } = verified[ACCEPTED_BY]
    const fault =
      (await this.#schemeFault(request, verified)) ??
      this.admit(verified.sender, verified.streamed) ??
      (this.grants &&
        (await grantFault(this, grantText, { envelope, method, target, signedGrant: !!grantText }))) ??
      (isTooLarge ? tooLarge(this.#maxBodyBytes) : undefined)
    return fault ? this.#advise(refuseVerified(this.receiver, fault, envelope), request) : verified
  }

  async #schemeFault(request: IncomingRequest, verified: VerifiedRequest): Promise<Fault | undefined> {
    const { scheme } = verified[ACCEPTED_BY]
    let isTaken =
      scheme === 'sealwire'
        ? this.#takesEnvelopes && (verified.bound || this.acceptsUnbound)
        : this.#others.includes(scheme)
    if (!isTaken && scheme !== 'sealwire') {
      const [proofs] = await this.#prove({
        request,
        basePath: this.#basePath,
        readBody: async () => verified.body,
      })
      isTaken = proofs.some(([, { envelope }]) => isSameClaim(envelope, verified.envelope))
    }
    return isTaken ? undefined : mismatch('The request is not signed in a way that this route takes')
  }

  async #verifyAny(task: ProofTask, header: string | undefined): Promise<RequestResult> {
    const [proofs, faults] = await this.#prove(task)
    let decisive = faults.find(({ code }) => DECISIVE.includes(code))
    for (const [, { singleUse }] of proofs)
      if (singleUse && !this.admit(singleUse.sender, false))
        decisive ??= await useUp(this.receiver, singleUse)
    if (decisive) return refuse(this.receiver, decisive)
    if (header !== undefined) {
      const result = await this.#holding(proofs, () => verifyEnvelope(this, task, header))
      if (
        result.ok ||
        proofs.length === 0 ||
        DECISIVE.includes(result.code) ||
        result.code === 'nonce_required'
      )
        return result
    }
    let refusal: [Fault, Proof['envelope']] | undefined
    for (const chosen of proofs) {
      const verdict = this.#proofFault(task, chosen[1])
      const fault = isPending(verdict) ? await verdict : verdict
      if (!fault) {
        const others = proofs.filter((proof) => proof !== chosen)
        if (others.length === 0) return this.#accept(task, chosen)
        return this.#holding(others, () => this.#accept(task, chosen))
      }
      if (!refusal || DECISIVE.includes(fault.code)) refusal = [fault, chosen[1].envelope]
    }
    if (refusal) return refuseVerified(this.receiver, ...refusal)
    return refuse(this.receiver, likeliest(faults, this.#whatIsMissing))
  }

  #proofFault(
    { request, grantText }: ProofTask,
    { envelope, bound, signature }: Proof,
  ): MaybePromise<Fault | undefined> {
    const { method, target } = request
    const signedGrant = bound && signature.covered.includes(GRANT_HEADER)
    return (
      this.admit(envelope.header.sender, false) ??
      grantFault(this, grantText, { envelope, method, target, signedGrant })
    )
  }

  async #prove(task: ProofTask): Promise<[SchemeProof[], Fault[]]> {
    const proofs: SchemeProof[] = []
    const faults: Fault[] = []
    for (const scheme of this.#others) {
      for (const outcome of await scheme.prove(this.receiver, task)) {
        if (outcome instanceof Fault) faults.push(outcome)
        else if (!proofs.some(([, known]) => isSameClaim(known.envelope, outcome.envelope)))
          proofs.push([scheme, outcome])
      }
    }
    return [proofs, faults]
  }

  get #whatIsMissing(): string {
    const names = [
      this.#takesEnvelopes && REQUEST_HEADER,
      this.#others.length > 0 && 'fitting Signature-Input',
    ]
    return `The request has no ${names.filter(Boolean).join(' or ')} header`
  }

  /** Uses these up together with the signature that `verify` takes. Otherwise each could be replayed alone. */
  async #holding(proofs: SchemeProof[], verify: () => Promise<RequestResult>): Promise<RequestResult> {
    const leases: HeldLease[] = []
    let result: RequestResult | undefined
    try {
      for (const [, { envelope, signature, whenRepeated }] of proofs) {
        const held = signature.reusable ? undefined : await hold(this.receiver, envelope)
        if (held instanceof Fault)
          return refuseVerified(
            this.receiver,
            held.code === 'replayed' ? (whenRepeated ?? held) : held,
            envelope,
          )
        if (held) leases.push(held)
      }
      return (result = await verify())
    } finally {
      // A lease that cannot be committed still lasts as long as its signature.
      await Promise.allSettled(leases.map((lease) => (result?.ok ? lease.commit() : lease.release())))
    }
  }

  async #accept({ request, grantText }: ProofTask, [scheme, proof]: SchemeProof): Promise<RequestResult> {
    const { method, target } = request
    const { envelope, body, bound, signature, whenRepeated, responder } = proof
    const result = await accept(this.receiver, envelope, { isReusable: signature.reusable, whenRepeated })
    if (!result.ok) return result
    return {
      ok: true,
      envelope,
      body,
      sender: envelope.header.sender,
      grant: grantIn(envelope),
      method,
      target,
      bound,
      arrivedAsGet: false,
      streamed: false,
      scheme: scheme.name,
      signature,
      [ACCEPTED_BY]: { scheme, responder, grantText },
    }
  }

  #advise(rejection: Rejection, request: IncomingRequest): RequestRejection {
    const advice = this.#others[0]?.advise(rejection, request)
    return advice ? { ...rejection, advice } : rejection
  }
}

/**
 * Checks a request and uses up its signature. A `Request`'s body can still be read afterwards.
 *
 * @example
 * ```ts
 * import { refusalResponse, signResponse, verifyRequest } from 'sealwire/http'
 *
 * async function handle(request: Request): Promise<Response> {
 *   const result = await verifyRequest(receiver, request)
 *   if (!result.ok) return refusalResponse(result, request)
 *   return signResponse(sender, Response.json({ from: result.sender }), result)
 * }
 * ```
 */
export async function verifyRequest(
  receiver: Receiver,
  request: Request | RequestData,
  options: VerifyRequestOptions = {},
): Promise<RequestResult> {
  checkOptions(options)
  const incoming = isRequest(request)
    ? describeRequest(request, withoutFragment(request.url), false)
    : describeData(requireData(request))
  return await new RequestVerifier(receiver, options).verify(incoming)
}
