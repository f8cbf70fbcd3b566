// What a signature must cover. A valid signature says nothing of the rest.
import { type Fault, mismatch } from '../../../internal/fault.js'
import { splitAt } from '../../../internal/http/path.js'
import { invalidArgument } from '../../../internal/options.js'
import { withoutEmptyQuery } from '../target.js'
import { type Component, readList } from './signature-input.js'

/** Components that cover another as well. */
const INCLUDED_IN: Record<string, readonly string[]> = {
  '@authority': ['@target-uri'],
  '@scheme': ['@target-uri'],
  '@path': ['@target-uri', '@request-target'],
  '@query': ['@target-uri', '@request-target'],
  location: ['location;bs'],
}

const has = (components: readonly Component[], text: string): boolean =>
  components.some((component) => component.text === text)

/** `text` is a component as users write it, such as `@path` or `@path;req`. */
export function covers(components: readonly Component[], text: string): boolean {
  if (has(components, text)) return true
  const [name] = splitAt(';', text)
  const wider = Object.hasOwn(INCLUDED_IN, name) ? INCLUDED_IN[name]! : []
  return wider.some((other) => has(components, other + text.slice(name.length)))
}

const WITHOUT_QUERY = ['@method', '@authority', '@path']
export const WITH_QUERY = [...WITHOUT_QUERY, '@query']

/** What binds a request, but for its body. */
export const requestLine = (target: string): readonly string[] =>
  withoutEmptyQuery(target).includes('?') ? WITH_QUERY : WITHOUT_QUERY

export const notCovered = (text: string): Fault => mismatch(`The signature must cover ${text}`)

export function coverageFault(
  components: readonly Component[],
  required: readonly string[],
): Fault | undefined {
  const missing = required.find((text) => !covers(components, text))
  return missing === undefined ? undefined : notCovered(missing)
}

/** Takes components as users write them, and leaves out repeats. */
export function toList(texts: readonly string[]): string {
  return `(${[...new Set(texts)].map((text) => text.replace(/^[^;]*/, '"$&"')).join(' ')})`
}

const OF_REQUESTS =
  /^@(?:method|scheme|authority|target-uri|request-target|path|query|query-param;name="[^"]*")$/

function requireOfRequests(name: string, { text, parameters }: Component): string {
  if (text.startsWith('@') ? OF_REQUESTS.test(text) : !parameters.has('req')) return text
  throw invalidArgument(`${name} lists ${text}, which no request has`)
}

export function requireComponents(name: string, texts: unknown): string[] {
  const isText = Array.isArray(texts) && texts.every((text) => typeof text === 'string')
  const components =
    isText && readList(toList(texts.map((text) => text.replace(/^[^;]*/, (field) => field.toLowerCase()))))
  if (components) return components.map((component) => requireOfRequests(name, component))
  throw invalidArgument(
    `${name} must be a list of components, such as ['@method', 'x-tenant', 'priority;key="u"']`,
  )
}
