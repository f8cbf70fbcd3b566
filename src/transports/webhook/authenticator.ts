// Everything that is checked before the replay claim: headers, size, time and signature.
import { digestOf } from '../../binding/index.js'
import type { Verifier } from '../../crypto/provider.js'
import { equalBytes } from '../../internal/bytes.js'
import { Fault, malformed, tooLarge } from '../../internal/fault.js'
import { requireBodyLimit } from '../../internal/http/body.js'
import { DEFAULT_MAX_BYTES } from '../../internal/limits.js'
import { type MaybePromise, andThen, isPending } from '../../internal/maybe-promise.js'
import { type Clock, requireInteger } from '../../internal/options.js'
import { exceedsUtf8Length } from '../../internal/utf8.js'
import type { WebhookHeaders } from './headers.js'
import { MAX_KEYS, type WebhookKeys, listKeys, readKeyPairHalf } from './keys.js'
import { type WebhookOptions, type WebhookParts, readOptions, requireKeyCount } from './options.js'
import type { Attempt } from './schemes.js'
import { type RawBody, signedBytes } from './signed-bytes.js'

const DEFAULT_TOLERANCE_MS = 300_000
const TOLERANCE_RANGE = { min: 1000, max: 3_600_000, unit: 'milliseconds' }

export interface AuthenticatorOptions extends WebhookOptions {
  /** An Ed25519 key, or several during a rotation. */
  publicKey?: WebhookKeys
  /** How far an attempt's timestamp may lie behind or ahead. Default five minutes, at most an hour. */
  toleranceMs?: number
  /** Default 1 MiB. */
  maxBodyBytes?: number
}

export interface Authentic {
  /** As its header spells it. In 7h3's scheme, which has none, the digest of the signed bytes. */
  id: string
  timestampMs: number
  /** When it was last found to be in time. */
  nowMs: number
}

export class Authenticator {
  readonly now: Clock
  readonly toleranceMs: number
  readonly maxBodyBytes: number
  readonly #parts: WebhookParts
  readonly #publicKeys: Verifier[]

  constructor(options: AuthenticatorOptions) {
    const { importer, hmacs, now } = (this.#parts = readOptions(options))
    this.now = now
    this.#publicKeys = listKeys(options?.publicKey).map((key) =>
      importer.verifier({ alg: 'ED25519', publicKey: readKeyPairHalf(key) }),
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
    const attempt = this.#parts.scheme.read(headers)
    if (attempt instanceof Fault) return attempt
    const { timestampMs } = attempt
    const fault = this.#timeFault(timestampMs, this.now()) ?? this.#bodyFault(body)
    if (fault) return fault

    const data = signedBytes(attempt, body)
    // Not the signature: one message can have several, and each would pass as new.
    const id = attempt.id ?? digestOf(this.#parts.crypto, data)
    return andThen(this.#isSigned(data, attempt), (isSigned) => {
      if (!isSigned) return new Fault('bad_signature', 'Signature verification failed')
      return andThen(id, (known) => {
        // An attempt that expired while it was being verified may already have left the store.
        const nowMs = this.now()
        return this.#timeFault(timestampMs, nowMs) ?? { id: known, timestampMs, nowMs }
      })
    })
  }

  #bodyFault(body: RawBody): Fault | undefined {
    const max = this.maxBodyBytes
    if (typeof body !== 'string') return body.length > max ? tooLarge(max) : undefined
    if (exceedsUtf8Length(body, max)) return tooLarge(max)
    return body.isWellFormed() ? undefined : malformed('The body has a lone surrogate: pass its raw bytes')
  }

  #timeFault(timestampMs: number, nowMs: number): Fault | undefined {
    const aheadMs = timestampMs - nowMs
    if (Math.abs(aheadMs) <= this.toleranceMs) return undefined
    const limit = `and ${this.toleranceMs} ms are allowed (Standard Webhooks counts seconds, 7h3 milliseconds)`
    return aheadMs > 0
      ? new Fault('clock_skew', `The webhook is dated ${aheadMs} ms ahead of this clock, ${limit}`)
      : new Fault('expired', `The webhook is ${-aheadMs} ms old, ${limit}`)
  }

  /** Starts every check in this tick, while `data` is still good. */
  #isSigned(data: Uint8Array, { signatures }: Attempt): MaybePromise<boolean> {
    const matches = (mac: Uint8Array): boolean =>
      signatures.some(({ alg, bytes }) => alg === 'HS256' && equalBytes(bytes, mac))
    const checks = this.#parts.hmacs.map((hmac) => andThen(hmac.sign(data), matches))
    if (!checks.includes(true)) {
      for (const { alg, bytes } of signatures)
        if (alg === 'ED25519') checks.push(...this.#publicKeys.map((key) => key.verify(data, bytes)))
    }
    if (!checks.some(isPending)) return checks.includes(true)
    return Promise.allSettled(checks).then((outcomes) =>
      outcomes.some((outcome) => outcome.status === 'fulfilled' && outcome.value === true),
    )
  }
}
