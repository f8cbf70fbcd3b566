// The text that is signed (RFC 9421, section 2).
import {
  isInnerList,
  parseList,
  serializeDictionary,
  serializeInnerList,
  serializeItem,
  serializeList,
} from 'structured-headers'
import { encodeBase64 } from '../../../internal/base64.js'
import { Fault } from '../../../internal/fault.js'
import { splitAt } from '../../../internal/http/path.js'
import { readDictionary, tryParse } from './fields.js'
import type { Component, SignatureInput } from './signature-input.js'

export interface Fields {
  /** Every occurrence of a header, trimmed and joined. */
  field(name: string): string | undefined
  headerLines?: ((name: string) => string[] | undefined) | undefined
  trailerLines?: ((name: string) => string[] | undefined) | undefined
}

export interface Origin {
  scheme: string
  /** In lower case, without a default port. */
  authority: string
}

export interface RequestMessage extends Fields {
  method: string
  origin: Origin
  /** The path and query, as they were sent. */
  target: string
}

export interface ResponseMessage extends Fields {
  status: number
  request: RequestMessage
}

export type Message = RequestMessage | ResponseMessage

const HEADER_PARAMETERS = ['sf', 'key', 'bs', 'tr', 'req']
const NOT_PRINTABLE = /[^\t -~]/

/** The components that cover those of these headers that the message has. One that is not ASCII is covered as bytes. */
export function componentsFor({ field }: Fields, names: readonly string[]): string[] {
  const components: string[] = []
  for (const name of names) {
    const value = field(name)
    if (value !== undefined) components.push(NOT_PRINTABLE.test(value) ? `${name};bs` : name)
  }
  return components
}

/** As a form is encoded, but with `%20` for a space. */
const encodeForm = (text: string): string =>
  new URLSearchParams({ _: text }).toString().slice(2).replaceAll('+', '%20')

function queryParameter(query: string, name: unknown): string | undefined {
  const values = [...new URLSearchParams(`?${query}`)].filter(([key]) => encodeForm(key) === name)
  return values.length === 1 ? encodeForm(values[0]![1]) : undefined
}

function derivedValue(message: Message, { name, parameters }: Component): string | undefined {
  const known = Number(parameters.has('req')) + Number(name === '@query-param')
  if (parameters.size !== known) return undefined
  if ('status' in message) return name === '@status' ? String(message.status) : undefined
  const { method, origin, target } = message
  switch (name) {
    case '@method':
      return method
    case '@scheme':
      return origin.scheme
    case '@authority':
      return origin.authority
    case '@target-uri':
      return `${origin.scheme}://${origin.authority}${target}`
    case '@request-target':
      return target
    case '@path':
      return splitAt('?', target)[0]
    case '@query':
      return `?${splitAt('?', target)[1]}`
    case '@query-param':
      return queryParameter(splitAt('?', target)[1], parameters.get('name'))
    default:
      return undefined
  }
}

/** A header's type is not known here. Text that is both a list and a dictionary has the same strict spelling. */
function strictSpelling(text: string): string | undefined {
  const list = tryParse(parseList, text)
  const dictionary = list ? undefined : readDictionary(text)
  return tryParse(() => (list ? serializeList(list) : dictionary && serializeDictionary(dictionary)), '')
}

function memberOf(text: string, key: unknown): string | undefined {
  const member = readDictionary(text)?.get(key as string)
  return (
    member && tryParse(() => (isInnerList(member) ? serializeInnerList(member) : serializeItem(member)), '')
  )
}

/** A header's text has one character for each byte. */
const asByteSequence = (line: string): string =>
  `:${encodeBase64(Uint8Array.from(line, (unit) => unit.charCodeAt(0)))}:`

/** The occurrences of the header or trailer that a component names. */
export function linesOf(message: Fields, { name, parameters }: Component): string[] {
  const joined = message.field(name)
  const lines = parameters.has('tr')
    ? message.trailerLines?.(name)
    : ((parameters.has('bs') ? message.headerLines?.(name) : undefined) ??
      (joined === undefined ? [] : [joined]))
  return lines?.map((line) => line.trim()) ?? []
}

function fieldValue(message: Fields, component: Component): string | undefined {
  const { name, parameters } = component
  if (parameters.size === 0) return message.field(name)
  const isKnown = [...parameters].every(
    ([key, value]) => HEADER_PARAMETERS.includes(key) && (key === 'key' || value === true),
  )
  const lines = linesOf(message, component)
  if (!isKnown || lines.length === 0) return undefined
  const isStructured = parameters.has('sf') || parameters.has('key')
  if (parameters.has('bs')) return isStructured ? undefined : lines.map(asByteSequence).join(', ')
  const text = lines.join(', ')
  if (parameters.has('key')) return memberOf(text, parameters.get('key'))
  return isStructured ? strictSpelling(text) : text
}

function valueOf(message: Message, component: Component): string | undefined {
  const { name, parameters } = component
  let source: Message | undefined = message
  if (parameters.has('req'))
    source = 'request' in message && parameters.get('req') === true ? message.request : undefined
  return source && (name[0] === '@' ? derivedValue(source, component) : fieldValue(source, component))
}

export function signatureBase(
  message: Message,
  { components, text }: Omit<SignatureInput, 'label' | 'parameters'>,
): string | Fault {
  let base = ''
  for (const component of components) {
    const value = valueOf(message, component)
    if (value === undefined || NOT_PRINTABLE.test(value))
      return new Fault(
        'binding_mismatch',
        'A covered component is missing, unknown or not ASCII',
        component.text.slice(0, 100),
      )
    base += `${component.id}: ${value}\n`
  }
  return `${base}"@signature-params": ${text}`
}
