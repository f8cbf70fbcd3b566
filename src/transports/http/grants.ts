// How a request carries a grant, and signs for it. `sealwire/delegation` judges the grant itself.
import { type Envelope, type Receiver, type Sender, digestOf, senderSettings } from '../../binding/index.js'
import { BoundedMap } from '../../internal/bounded-map.js'
import { Fault, mismatch } from '../../internal/fault.js'
import {
  ADMITTED_BY,
  GRANT_HEADER,
  type Grant,
  type GrantClaim,
  type Granted,
  MAX_GRANT_LENGTH,
  toGrantHeader,
} from '../../internal/grant.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import { invalidArgument } from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'

/** A grant's text, or a function that gives the current one. The function is called for each request. */
export type GrantSource = string | (() => MaybePromise<string>)

export interface CarriedGrant {
  header: string
  digest: string
}

/** What `acceptGrants` from `sealwire/delegation` gives. */
export interface Grants {
  admit(receiver: Receiver, claim: GrantClaim): MaybePromise<Grant | Fault | undefined>
}

const GRANTS_REMEMBERED = 64
const carried = /* @__PURE__ */ new BoundedMap<string, CarriedGrant>(GRANTS_REMEMBERED)

export function requireGrantHeader(text: unknown): string {
  const header = toGrantHeader(text)
  if (header) return header
  throw invalidArgument(
    `grant must be the text from issueGrant() or delegateGrant(), of at most ${MAX_GRANT_LENGTH} characters, ` +
      'or a function that gives it',
  )
}

export async function carry(
  sender: Sender,
  source: GrantSource | undefined,
): Promise<CarriedGrant | undefined> {
  if (source === undefined) return undefined
  const text = typeof source === 'function' ? await source() : source
  let grant = carried.get(text)
  if (!grant) {
    const header = requireGrantHeader(text)
    carried.set(
      text,
      (grant = { header, digest: await digestOf(senderSettings(sender).crypto, encodeUtf8(header)) }),
    )
  }
  return grant
}

export function requireGrants(grants: Grants | undefined): Grants | undefined {
  if (grants === undefined || typeof grants?.admit === 'function') return grants
  throw invalidArgument("grants must be what acceptGrants({ roots }) from 'sealwire/delegation' returns")
}

export interface SignedCall {
  envelope: Envelope
  method: string
  target: string
  /** The grant's digest, or whether the signature covers the grant's header. */
  signedGrant: string | boolean
}

const NOT_TAKEN = /* @__PURE__ */ mismatch('The request was signed with a grant, and this server takes none')
const NOT_SIGNED = /* @__PURE__ */ mismatch(
  `The signature must cover ${GRANT_HEADER}, the method, the target and the body: sign with the grant option`,
)
const STRIPPED = /* @__PURE__ */ mismatch(
  `The request was signed with a grant, and has no ${GRANT_HEADER} header`,
)

/** Says why a request whose signature holds is not admitted. Otherwise it leaves any grant on the envelope. */
export function grantFault(
  { grants, receiver }: { grants: Grants | undefined; receiver: Receiver },
  text: string | undefined,
  { envelope, method, target: path, signedGrant }: SignedCall,
): MaybePromise<Fault | undefined> {
  // Ignoring the grant would give its sender more than was asked for.
  if (!grants) return signedGrant ? NOT_TAKEN : undefined
  if (!signedGrant !== (text === undefined)) return signedGrant ? STRIPPED : NOT_SIGNED
  const digest = typeof signedGrant === 'string' ? signedGrant : undefined
  return andThen(
    grants.admit(receiver, { text, digest, subject: envelope.header.sender, path, method }),
    (grant) => {
      if (grant instanceof Fault) return grant
      if (grant) (envelope as Granted)[ADMITTED_BY] = grant
      return undefined
    },
  )
}
