import { type Sender, refuseEncryption } from '../../binding/index.js'
import { cloneUnread, retain } from '../../internal/http/body.js'
import { type OptionNames, optionChecker } from '../../internal/option-names.js'
import { acceptOnly } from './codings.js'
import { signingScheme } from './envelope-scheme.js'
import { type GrantSource, carry } from './grants.js'
import {
  type RequestData,
  bodyOf,
  headerOf,
  mayHaveBody,
  outgoing,
  requireData,
  requireRequest,
} from './messages.js'
import { readWhole } from './outgoing-body.js'
import type { Scheme, SigningScheme, SigningTask } from './scheme.js'

/** For whom a request is signed, and how. */
export interface SignRequestOptions {
  /** The `id` of the receiver that is to accept the request. RFC 9421 needs it only to verify the response. */
  recipient?: string | undefined
  /** Overrides the sender's `ttlMs`. */
  ttlMs?: number | undefined
  /** The way of signing, such as `rfc9421()`. Default: Sealwire's own. */
  scheme?: Scheme | undefined
  /** A grant from `sealwire/delegation` whose subject is the sender, or a function that gives the current one. */
  grant?: GrantSource | undefined
}

export const SIGN_OPTIONS: OptionNames<SignRequestOptions> = {
  recipient: ['peer', 'to'],
  ttlMs: [],
  scheme: [],
  grant: ['capability', 'capabilityChain'],
}
const checkOptions = /* @__PURE__ */ optionChecker(SIGN_OPTIONS)

/** Every `fetch` undoes these. One that knows more says so itself, unless the caller writes the header. */
const UNDONE_BY_FETCH = ['gzip', 'deflate', 'br']

const signedWith = /* @__PURE__ */ new WeakMap<Request, SignRequestOptions>()

/** The options that `signRequest` was given for a request that it returned. */
export const signingOptionsOf = (request: Request): SignRequestOptions | undefined => signedWith.get(request)

/** Gives a copy of the headers, with the signature. */
export async function signedHeaders(
  scheme: SigningScheme,
  sender: Sender,
  { method, url, headers: given }: Pick<Request, 'method' | 'url' | 'headers'>,
  task: SigningTask,
): Promise<Headers> {
  const headers = new Headers(given)
  const accepted = headers.get('accept-encoding')
  if (accepted)
    headers.set(
      'accept-encoding',
      acceptOnly(accepted, (name) => UNDONE_BY_FETCH.includes(name)),
    )
  const added = await scheme.sign(sender, outgoing(method, url, headers), task)
  for (const name in added) headers.set(name, added[name]!)
  return headers
}

/**
 * Signs a `Request`, and gives a copy that is good for one delivery. The copy follows no redirect, which would pass
 * its signature on.
 *
 * @example
 * ```ts
 * import { signRequest, verifyResponse } from 'sealwire/http'
 *
 * const signed = await signRequest(sender, new Request(url), { recipient: 'orders' })
 * const result = await verifyResponse(receiver, await fetch(signed), signed)
 * ```
 */
export async function signRequest(
  sender: Sender,
  request: Request,
  options: SignRequestOptions,
): Promise<Request> {
  checkOptions(options)
  refuseEncryption('HTTP', { sender })
  const { recipient, ttlMs, scheme } = options ?? {}
  const body = await readWhole(cloneUnread(requireRequest(request)), request.signal)
  const task = { recipient, ttlMs, body, grant: await carry(sender, options?.grant) }
  const headers = await signedHeaders(signingScheme(scheme), sender, request, task)
  const signed = new Request(request, {
    headers,
    body: mayHaveBody(request.method) ? body : null,
    redirect: 'manual',
  })
  // The caller's abort signal reaches the copy through the original.
  retain(signed, request)
  signedWith.set(signed, { recipient, scheme })
  return signed
}

/**
 * Gives the headers that sign a request, for a client other than `fetch`. Add them to the request's own, and send
 * the URL as `new URL(url)` spells it.
 */
export async function signHeaders(
  sender: Sender,
  request: RequestData,
  options: SignRequestOptions,
): Promise<Record<string, string>> {
  checkOptions(options)
  const { recipient, ttlMs, scheme } = options ?? {}
  refuseEncryption('HTTP', { sender })
  const { method, url } = requireData(request)
  const header = (name: string): string | undefined => headerOf(request, name)
  const task = { recipient, ttlMs, body: bodyOf(request), grant: await carry(sender, options?.grant) }
  return signingScheme(scheme).sign(sender, { method, url: new URL(url).href, header }, task)
}
