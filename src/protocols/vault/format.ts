import * as z from 'zod/mini'
import { SealwireError } from '../../errors.js'
import type { Bytes } from '../../internal/bytes.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { encodeUtf8 } from '../../internal/utf8.js'
import { type NamedKeys, namedKeys } from './names.js'
import { parseShape, refuseNewer } from './parse.js'
import { KEY_BYTES, MAX_PAYLOAD_BYTES, base64, roster } from './shapes.js'

/** Any value that JSON can hold. It is what a repository stores by default. */
export type Json = null | boolean | number | string | Json[] | { [key: string]: Json }

/** Facts about the team that are kept inside the encrypted payload, where the host cannot change them. */
export interface Attestation {
  /** The keys that members have invited. */
  members: NamedKeys[]
  /** For each earlier epoch, a value that only holders of its data key could compute. */
  lineage: string[]
}

export interface PayloadContext {
  payloadVersion: number
  shareRefreshTokens: boolean
}

/** How a team's data is laid out in the plaintext. */
export interface PayloadFormat<T> {
  write(data: T, attestation: Attestation, context: PayloadContext): unknown
  /** A layout with no room for the attestation leaves it out. */
  read(json: unknown, context: PayloadContext): { data: T; attestation?: Attestation }
}

const document = z.object({
  sealwire: z.literal([1, 2]),
  members: roster(namedKeys),
  lineage: z.array(base64(KEY_BYTES)),
  data: z.custom<unknown>((data) => data !== undefined),
})

/** Any JSON, beside the attestation. */
export function documentFormat<T>(): PayloadFormat<T> {
  return {
    write(data, attestation) {
      if (data === undefined) throw invalidArgument('The data is undefined: an edit must return the new data')
      // A reader of version 1 would drop the names when it writes. Without names, it can go on.
      const version = attestation.members.some(({ name }) => name !== undefined) ? 2 : 1
      return { sealwire: version, ...attestation, data }
    },
    read(json) {
      refuseNewer(isRecord(json) && json.sealwire, 'The payload', 2)
      if (isRecord(json) && 'alts' in json)
        throw invalidArgument("This repository holds AVP's own payload: open it with format: altsFormat")
      const { data, members, lineage } = parseShape(document, json, 'The payload')
      return { data: data as T, attestation: { members, lineage } }
    },
  }
}

/** Stops `JSON.stringify` from quietly turning a value into `null`, `{}` or nothing. */
function keepExactly(this: unknown, _key: string, value: unknown): unknown {
  const kind = Object.prototype.toString.call(value).slice(8, -1)
  if (/^(?:Null|Boolean|String|Array|Object)$/.test(kind) || Number.isFinite(value)) return value
  if (value === undefined && !Array.isArray(this)) return value
  const name = typeof value === 'number' || value === undefined ? String(value) : `a ${kind}`
  throw invalidArgument(`The data must be JSON, but holds ${name}`)
}

export function encodePlaintext(json: unknown): Bytes {
  let plaintext: Bytes
  try {
    plaintext = encodeUtf8(JSON.stringify(json, keepExactly))
  } catch (error) {
    if (error instanceof SealwireError) throw error
    throw invalidArgument('The data must be JSON, but refers to itself or is nested too deeply')
  }
  if (plaintext.length <= MAX_PAYLOAD_BYTES) return plaintext
  throw new SealwireError('too_large', `A payload may have at most ${MAX_PAYLOAD_BYTES} bytes`)
}
