// What a signature must cover. A valid signature says nothing of the rest.
import { Fault } from '../../../internal/fault.js'
import { invalidArgument } from '../../../internal/options.js'
import { splitAt, withoutEmptyQuery } from '../target.js'
import { type Component, readList } from './signature-input.js'

/** Components that cover another as well. */
const INCLUDED_IN: Record<string, readonly string[]> = {
  '@authority': ['@target-uri'],
  '@scheme': ['@target-uri'],
  '@path': ['@target-uri', '@request-target'],
  '@query': ['@target-uri', '@request-target'],
}

/** `text` is a component as users write it, such as `@path` or `@path;req`. */
export function covers(components: readonly Component[], text: string): boolean {
  if (components.some((component) => component.text === text)) return true
  const [name] = splitAt(';', text)
  const wider = Object.hasOwn(INCLUDED_IN, name) ? INCLUDED_IN[name]! : []
  return wider.some((other) => covers(components, other + text.slice(name.length)))
}

const WITHOUT_QUERY = ['@method', '@authority', '@path']
const WITH_QUERY = [...WITHOUT_QUERY, '@query']

/** What binds a request, but for its body. */
export const requestLine = (target: string): readonly string[] =>
  withoutEmptyQuery(target).includes('?') ? WITH_QUERY : WITHOUT_QUERY

export const notCovered = (text: string): Fault =>
  new Fault('binding_mismatch', `The signature must cover ${text}`)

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

export function requireComponents(name: string, texts: unknown): string[] {
  const isText = Array.isArray(texts) && texts.every((text) => typeof text === 'string')
  const components =
    isText && readList(toList(texts.map((text) => text.replace(/^[^;]*/, (field) => field.toLowerCase()))))
  if (components) return components.map(({ text }) => text)
  throw invalidArgument(
    `${name} must be a list of components, such as ['@method', 'x-tenant', 'priority;key="u"']`,
  )
}
