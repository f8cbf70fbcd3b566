// What a scheme must say of itself, and the header rules that all schemes share.
import type { Algorithm } from '../../binding/index.js'
import type { KeyInput } from '../../crypto/key-formats.js'
import { Fault, malformed } from '../../internal/fault.js'
import type { IdMember } from './body-id.js'
import type { WebhookHeaders } from './headers.js'

export interface WebhookSignature {
  alg: Algorithm
  bytes: Uint8Array
}

/** An attempt's id and time, as its headers spell them. */
export interface Stamp {
  id: string | undefined
  timestamp: string
}

export interface Attempt extends Stamp {
  /** GitHub signs no time. */
  timestampMs: number | undefined
  signatures: WebhookSignature[]
  /** GitHub's id, which is not signed. It only chooses the answer to a body that has been handled. */
  deliveryId?: string
}

/** Every scheme signs a prefix and then the raw body. */
export interface Scheme {
  /** Set for one provider's own scheme. It takes only HMAC secrets, and its replay entries are kept apart. */
  provider?: string
  /** Where the body names the event, if no header does. */
  idMember?: IdMember
  /** How many signatures its headers can carry. */
  maxSignatures: number
  /** The default for the option of that name. */
  retryHorizonMs: number
  readSecret(secret: KeyInput): KeyInput
  stamp(id: unknown, nowMs: number): Stamp
  prefix(stamp: Stamp): string
  write(stamp: Stamp, signatures: WebhookSignature[]): Record<string, string>
  read(headers: WebhookHeaders): Attempt | Fault
}

export const DAY_MS = 86_400_000
export const MAX_SIGNATURE_HEADER_LENGTH = 4096
/** One spelling for each instant, so that no replay can pass for a new attempt. */
export const TIMESTAMP = /^(?:0|[1-9]\d{0,14})$/

export const unixSeconds = (nowMs: number): string => String(Math.floor(nowMs / 1000))

export const missing = (names: string): Fault =>
  new Fault('missing_signature', `A webhook needs these headers: ${names}`)

export const notSeconds = (name: string): Fault => malformed(`${name} must be Unix seconds in plain digits`)

export const headerTooLong = (name: string): Fault =>
  malformed(`${name} may have at most ${MAX_SIGNATURE_HEADER_LENGTH} characters`)

export const badId = (name: string): Fault =>
  malformed(`${name} is too long, or has a full stop, quote or control character`)
