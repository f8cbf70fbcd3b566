// Makes one signature (RFC 9421, section 3.1).
import { serializeDictionary, serializeString } from 'structured-headers'
import type { SenderKey } from '../../../binding/index.js'
import { encodeBase64 } from '../../../internal/base64.js'
import { Fault } from '../../../internal/fault.js'
import { isPending } from '../../../internal/maybe-promise.js'
import { invalidArgument } from '../../../internal/options.js'
import { encodeUtf8 } from '../../../internal/utf8.js'
import { ALGORITHM_NAMES } from './algorithms.js'
import { readDictionary } from './fields.js'
import { type Fields, type Message, signatureBase } from './signature-base.js'
import { readInputs, readList } from './signature-input.js'

export const DEFAULT_LABEL = 'sig1'

export interface SignatureTerms {
  label: string
  /** From `toList`. */
  list: string
  nowMs: number
  ttlMs: number
  nonce?: string | undefined
  tag?: string | undefined
}

export type SignatureHeaders = Record<'signature-input' | 'signature', string>

export function quote(name: string, text: string): string {
  if (/^[ !#-[\]-~]*$/.test(text)) return `"${text}"`
  if (/^[ -~]*$/.test(text)) return serializeString(text)
  throw invalidArgument(`For RFC 9421, ${name} must be printable ASCII`)
}

/** Gives a member for each of the two headers. */
export async function createSignature(
  key: SenderKey,
  message: Message,
  terms: SignatureTerms,
): Promise<SignatureHeaders> {
  const { label, list, nowMs, ttlMs, nonce, tag } = terms
  const components = readList(list)
  if (!components) throw invalidArgument('The signature would cover too many components')
  let text = `${list};created=${Math.floor(nowMs / 1000)};expires=${Math.ceil((nowMs + ttlMs) / 1000)}`
  if (nonce !== undefined) text += `;nonce="${nonce}"`
  text += `;keyid=${quote('keyId', key.keyId)};alg="${ALGORITHM_NAMES[key.alg]}"`
  if (tag !== undefined) text += `;tag=${quote('tag', tag)}`
  const base = signatureBase(message, { components, text })
  if (base instanceof Fault) throw invalidArgument(base.message)
  const signature = key.signer.sign(encodeUtf8(base))
  const bytes = isPending(signature) ? await signature : signature
  return { 'signature-input': `${label}=${text}`, signature: `${label}=:${encodeBase64(bytes)}:` }
}

/** A label that no other key's signature has. An earlier signature by the same key is used up, so it is replaced. */
export function freeLabel(message: Fields, wanted: string, keyId: string): string {
  const header = message.field('signature-input')
  const others = header
    ? (readInputs(header) ?? []).filter(({ parameters }) => parameters.get('keyid') !== keyId)
    : []
  let label = wanted
  for (let count = 2; others.some((other) => other.label === label); count++) label = `${wanted}-${count}`
  return label
}

/** The header's other members, and then this one. */
export function withMember(header: string | undefined, label: string, member: string): string {
  const others = header ? readDictionary(header) : undefined
  others?.delete(label)
  return others?.size ? `${serializeDictionary(others)}, ${member}` : member
}

/** Both headers, with the new signature after any that the message has. */
export const withSignature = (message: Fields, label: string, added: SignatureHeaders): SignatureHeaders => ({
  'signature-input': withMember(message.field('signature-input'), label, added['signature-input']),
  signature: withMember(message.field('signature'), label, added.signature),
})
