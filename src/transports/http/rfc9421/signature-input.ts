// Reads `Signature-Input` and `Signature` (RFC 9421, section 4).
import {
  type InnerList,
  type Item,
  isInnerList,
  parseList,
  serializeInnerList,
  serializeItem,
} from 'structured-headers'
import { BoundedMap } from '../../../internal/bounded-map.js'
import { type Fault, malformed } from '../../../internal/fault.js'
import { KEY, MAX_FIELD_LENGTH, readByteSequences, readDictionary, tryParse } from './fields.js'

const MAX_SIGNATURES = 8
export const MAX_COMPONENTS = 64
const LISTS_REMEMBERED = 64

/** Not the library's type, since it is bundled and users' compilers would not find it. */
type Parameters = Map<string, unknown>

export interface Component {
  name: string
  parameters: Parameters
  /** As it starts a line of the signature base, such as `"signature-agent";key="sig1"`. */
  id: string
  /** The same without the quotes around its name, as users write it. */
  text: string
}

export interface SignatureInput {
  label: string
  components: readonly Component[]
  parameters: Parameters
  /** The strict spelling of the components and parameters, which ends the signature base. */
  text: string
}

export interface MessageSignature extends SignatureInput {
  bytes: Uint8Array
}

/** Gives `undefined` unless each is a name in lower case, and none comes twice. */
function toComponents(items: Item[]): Component[] | undefined {
  const components: Component[] = []
  if (items.length > MAX_COMPONENTS) return undefined
  for (const [name, parameters] of items) {
    if (typeof name !== 'string' || !/^@?[a-z\d!#$%&'*+.^_`|~-]+$/.test(name)) return undefined
    const id = serializeItem([name, parameters])
    if (components.some((known) => known.id === id)) return undefined
    components.push({ name, parameters, id, text: name + id.slice(name.length + 2) })
  }
  return components
}

/** Signers cover the same components in every message, so each list is parsed once. */
const lists = /* @__PURE__ */ new BoundedMap<string, readonly Component[]>(LISTS_REMEMBERED)

const writeList = (components: readonly Component[]): string =>
  `(${components.map(({ id }) => id).join(' ')})`

/** Takes only the strict spelling, in parentheses. */
export function readList(text: string): readonly Component[] | undefined {
  const known = lists.get(text)
  if (known) return known
  const [list] = tryParse(parseList, text) ?? []
  const components = list && isInnerList(list) ? toComponents(list[0]) : undefined
  if (!components || writeList(components) !== text) return undefined
  lists.set(writeList(components), components)
  return components
}

const ONE_INPUT = /* @__PURE__ */ new RegExp(`^(${KEY})=(\\([^)]*\\))`)
const PARAMETER = /;([a-z]+)=(?:([1-9]\d{0,14})|"([ !#-[\]-~]*)")/y

/** Reads a header of one signature with plain parameters, in the strict spelling. */
export function readStrictInput(header: string): SignatureInput | undefined {
  const start = header.length > MAX_FIELD_LENGTH ? null : ONE_INPUT.exec(header)
  const components = start && readList(start[2]!)
  if (!components) return undefined
  const parameters: Parameters = new Map()
  for (PARAMETER.lastIndex = start[0].length; PARAMETER.lastIndex < header.length;) {
    const parameter = PARAMETER.exec(header)
    if (!parameter || parameters.has(parameter[1]!)) return undefined
    parameters.set(parameter[1]!, parameter[3] ?? Number(parameter[2]))
  }
  const label = start[1]!
  return { label, components, parameters, text: header.slice(label.length + 1) }
}

function toInput(label: string, member: Item | InnerList): SignatureInput | undefined {
  const components = isInnerList(member) && toComponents(member[0])
  // The library reads some values that it cannot write, such as a date far in the future.
  const text = components && tryParse(() => serializeInnerList(member), '')
  return text ? { label, components, parameters: member[1], text } : undefined
}

/** A member that is no list of components is left out, since another signature may still hold. */
export function readAnyInputs(header: string): SignatureInput[] | undefined {
  const members = readDictionary(header)
  return members && [...members].flatMap(([label, member]) => toInput(label, member) ?? [])
}

export function readInputs(header: string): SignatureInput[] | undefined {
  const only = readStrictInput(header)
  return only ? [only] : readAnyInputs(header)
}

/** Gives none if the message has no `Signature-Input`. */
export function readSignatures(field: (name: string) => string | undefined): MessageSignature[] | Fault {
  const header = field('signature-input')
  if (header === undefined) return []
  const inputs = readInputs(header)
  const values = readByteSequences(field('signature') ?? '')
  if (!inputs || !values)
    return malformed('Signature-Input and Signature must be Structured Field dictionaries')
  if (inputs.length > MAX_SIGNATURES)
    return malformed(`A message may have at most ${MAX_SIGNATURES} signatures`)
  const signatures: MessageSignature[] = []
  for (const { label, components, parameters, text } of inputs) {
    const bytes = values.get(label)
    if (bytes) signatures.push({ label, components, parameters, text, bytes })
  }
  return signatures.length > 0
    ? signatures
    : malformed('No label has both a list of components and a signature')
}
