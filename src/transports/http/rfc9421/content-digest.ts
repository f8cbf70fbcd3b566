// `Content-Digest` (RFC 9530).
import type { CryptoProvider } from '../../../binding/index.js'
import { encodeBase64 } from '../../../internal/base64.js'
import { type Bytes, equalBytes } from '../../../internal/bytes.js'
import { type Fault, mismatch } from '../../../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../../../internal/maybe-promise.js'
import { readByteSequences } from './fields.js'
import { type Fields, linesOf } from './signature-base.js'
import type { Component } from './signature-input.js'

export const DIGEST_ALGORITHMS = ['sha-256', 'sha-512'] as const
export type DigestAlgorithm = (typeof DIGEST_ALGORITHMS)[number]

const hash = (
  provider: CryptoProvider,
  algorithm: DigestAlgorithm,
  body: Uint8Array,
): MaybePromise<Uint8Array> =>
  algorithm === 'sha-256'
    ? provider.sha256(body)
    : crypto.subtle.digest('SHA-512', body as Bytes).then((digest) => new Uint8Array(digest))

export const writeDigest = (algorithm: DigestAlgorithm, digest: Uint8Array): string =>
  `${algorithm}=:${encodeBase64(digest)}:`

export const contentDigest = (
  provider: CryptoProvider,
  algorithm: DigestAlgorithm,
  body: Uint8Array,
): MaybePromise<string> =>
  andThen(hash(provider, algorithm, body), (digest) => writeDigest(algorithm, digest))

/** Whether a component covers this message's own digest. */
export const isDigest = ({ name, parameters }: Component): boolean =>
  name === 'content-digest' && !parameters.has('req')

/** The component must cover a digest that we know, and every digest that we know must be right. */
export async function digestFault(
  provider: CryptoProvider,
  message: Fields,
  component: Component,
  body: Uint8Array,
): Promise<Fault | undefined> {
  const digests = readByteSequences(
    component.parameters.size === 0 ? message.field(component.name)! : linesOf(message, component).join(', '),
  )
  let isCovered = false
  for (const algorithm of DIGEST_ALGORITHMS) {
    const given = digests?.get(algorithm)
    if (!given) continue
    const digest = hash(provider, algorithm, body)
    if (!equalBytes(given, isPending(digest) ? await digest : digest))
      return mismatch('The body does not match its Content-Digest')
    isCovered ||= (component.parameters.get('key') ?? algorithm) === algorithm
  }
  return isCovered ? undefined : mismatch('The signature must cover a Content-Digest in sha-256 or sha-512')
}
