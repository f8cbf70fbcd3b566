// Everything that is checked before the replay claim: headers, size, time and signature.
import { digestOf } from '../../binding/index.js'
import type { Verifier } from '../../crypto/provider.js'
import { equalBytes } from '../../internal/bytes.js'
import { Fault, badSignature, malformed, tooLarge } from '../../internal/fault.js'
import { requireBodyLimit } from '../../internal/http/body.js'
import { DEFAULT_MAX_BYTES } from '../../internal/limits.js'
import { type MaybePromise, andThen, isPending } from '../../internal/maybe-promise.js'
import { type Clock, requireInteger } from '../../internal/options.js'
import { exceedsUtf8Length } from '../../internal/utf8.js'
import { findBodyId } from './body-id.js'
import type { WebhookHeaders } from './headers.js'
import { decodeId } from './ids.js'
import { MAX_KEYS, type WebhookKeys } from './keys.js'
import {
  type WebhookOptions,
  type WebhookParts,
  readEd25519Keys,
  readOptions,
  requireKeyCount,
} from './options.js'
import type { Attempt, Scheme, WebhookSignature } from './scheme.js'
import { type RawBody, signedBytes } from './signed-bytes.js'

const DEFAULT_TOLERANCE_MS = 300_000
const TOLERANCE_RANGE = { min: 1000, max: 3_600_000, unit: 'milliseconds' }

export interface AuthenticatorOptions extends WebhookOptions {
  /** An Ed25519 key, or several during a rotation. */
  publicKey?: WebhookKeys
  /** How far an attempt's timestamp may lie behind or ahead. Default five minutes, at most an hour. */
  toleranceMs?: number
  /** The largest body to accept. Default 1 MiB. */
  maxBodyBytes?: number
}

export interface Authentic {
  /** From a header or the body. Without either, the digest of the signed bytes. */
  id: string
  /** As the store knows it: a header's id stays percent-encoded. */
  storedId: string
  /** The signed time, if there is one. */
  timestampMs: number | undefined
  /** When it was last found to be in time. */
  nowMs: number
  /** False for a body without the id that its provider gives to all that it retries, such as a slash command. */
  isRetried: boolean
  deliveryId: string | undefined
}

function hasMac(signatures: WebhookSignature[], mac: Uint8Array): boolean {
  for (const { alg, bytes } of signatures) if (alg === 'HS256' && equalBytes(bytes, mac)) return true
  return false
}

export class Authenticator {
  readonly scheme: Scheme
  readonly now: Clock
  readonly toleranceMs: number
  readonly maxBodyBytes: number
  readonly #parts: WebhookParts
  readonly #publicKeys: Verifier[]

  constructor(options: AuthenticatorOptions) {
    const { scheme, importer, hmacs, now } = (this.#parts = readOptions(options))
    this.scheme = scheme
    this.now = now
    this.#publicKeys = readEd25519Keys(scheme, options?.publicKey).map((publicKey) =>
      importer.verifier({ alg: 'ED25519', publicKey }),
    )
    requireKeyCount(hmacs.length + this.#publicKeys.length, MAX_KEYS, 'publicKey')
    this.toleranceMs = requireInteger(
      'toleranceMs',
      options.toleranceMs ?? DEFAULT_TOLERANCE_MS,
      TOLERANCE_RANGE,
    )
    this.maxBodyBytes = requireBodyLimit('maxBodyBytes', options.maxBodyBytes ?? DEFAULT_MAX_BYTES)
  }

  authenticate(body: RawBody, headers: WebhookHeaders): MaybePromise<Authentic | Fault> {
    const attempt = this.scheme.read(headers)
    if (attempt instanceof Fault) return attempt
    const { timestampMs } = attempt
    const fault = this.#timeFault(timestampMs, this.now()) ?? this.#bodyFault(body)
    if (fault) return fault

    const { idMember } = this.scheme
    const prefix = this.scheme.prefix(attempt)
    const data = signedBytes(prefix, body)
    const bodyId = idMember && findBodyId(data, prefix.length, idMember)
    // Not the signature: one message can have several, and each would pass as new.
    const id = attempt.id ?? bodyId ?? digestOf(this.#parts.crypto, data)
    const isRetried = !idMember || bodyId !== undefined
    const isSigned = this.#isSigned(data, attempt)
    if (!isPending(isSigned) && !isPending(id)) return this.#conclude(attempt, isSigned, id, isRetried)
    return Promise.all([isSigned, id]).then((known) => this.#conclude(attempt, ...known, isRetried))
  }

  #conclude(attempt: Attempt, isSigned: boolean, storedId: string, isRetried: boolean): Authentic | Fault {
    if (!isSigned) return badSignature()
    const { timestampMs, deliveryId } = attempt
    const id = attempt.id === undefined ? storedId : decodeId(storedId)
    // An attempt that expired while it was being verified may already have left the store.
    const nowMs = this.now()
    return this.#timeFault(timestampMs, nowMs) ?? { id, storedId, timestampMs, nowMs, isRetried, deliveryId }
  }

  #bodyFault(body: RawBody): Fault | undefined {
    const max = this.maxBodyBytes
    if (typeof body !== 'string') return body.length > max ? tooLarge(max) : undefined
    if (exceedsUtf8Length(body, max)) return tooLarge(max)
    return body.isWellFormed() ? undefined : malformed('The body has a lone surrogate: pass its raw bytes')
  }

  #timeFault(timestampMs: number | undefined, nowMs: number): Fault | undefined {
    if (timestampMs === undefined) return undefined
    const aheadMs = timestampMs - nowMs
    if (Math.abs(aheadMs) <= this.toleranceMs) return undefined
    const limit = `and ${this.toleranceMs} ms are allowed (7h3 counts milliseconds, the other schemes seconds)`
    return aheadMs > 0
      ? new Fault('clock_skew', `The webhook is dated ${aheadMs} ms ahead of this clock, ${limit}`)
      : new Fault('expired', `The webhook is ${-aheadMs} ms old, ${limit}`)
  }

  /** Starts every check in this tick, while `data` is still good. */
  #isSigned(data: Uint8Array, { signatures }: Attempt): MaybePromise<boolean> {
    const checks: MaybePromise<boolean>[] = []
    const only = signatures.length === 1 && signatures[0]!.alg === 'HS256' ? signatures[0] : undefined
    for (const hmac of this.#parts.hmacs) {
      // `verify` is quicker, but would hash the body again for each signature.
      const check = only
        ? hmac.verify(data, only.bytes)
        : andThen(hmac.sign(data), (mac) => hasMac(signatures, mac))
      if (check === true) return true
      checks.push(check)
    }
    for (const { alg, bytes } of signatures)
      if (alg === 'ED25519') checks.push(...this.#publicKeys.map((key) => key.verify(data, bytes)))
    if (!checks.some(isPending)) return checks.includes(true)
    return Promise.allSettled(checks).then((outcomes) =>
      outcomes.some((outcome) => outcome.status === 'fulfilled' && outcome.value === true),
    )
  }
}
