// The protocol's value types, which the outer and the inner frames share.
import { isValidJsonPointer } from './storage-keys.js'
import { enforce, integer, must, text } from './rules.js'

const LABEL = '[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?'

/** Matches a host name of two or more labels, with no port, wildcard or final dot. */
export const HOSTNAME_RE = new RegExp(`^${LABEL}(?:\\.${LABEL})+$`, 'i')

/** The path of a capture that names none. It matches every path. */
export const EVERY_PATH = '/*'

export function parseHttpUrl(value: string): URL | undefined {
  try {
    const url = new URL(value)
    return url.protocol === 'https:' || url.protocol === 'http:' ? url : undefined
  } catch {
    return undefined
  }
}

function isOrigin(value: string): boolean {
  const url = parseHttpUrl(value)
  return url?.protocol === 'https:' && url.pathname === '/' && url.search === '' && url.hash === ''
}

export function isWithinDomains(host: string, domains: readonly string[]): boolean {
  const dotted = `.${host.toLowerCase()}`
  return domains.some((domain) => dotted.endsWith(`.${domain.toLowerCase()}`))
}

export const string = must('be a string', (value) => typeof value === 'string')
export const boolean = must('be a boolean', (value) => typeof value === 'boolean')
export const positiveInteger = integer(1)
export const hostname = text('a hostname of two or more labels', HOSTNAME_RE)
export const httpUrl = text('an http or https URL', { test: (value) => parseHttpUrl(value) !== undefined })
export const origin = text('an https origin, with no path, query or fragment', { test: isOrigin })
export const name = text('1 to 256 letters, digits, _, . or -', /^[\w.-]{1,256}$/)
export const pointer = text('a JSON pointer', { test: isValidJsonPointer })
export const capturePath = text('a path from /, with * only at its end', /^\/[\w.~%/-]*\*?$/)
export const cookiePath = text('a path from a single /, without ?, # or \\', /^\/(?!\/)[^?#\\]*$/)

/** Throws a `ProtocolError`, whose message starts with `label`, unless `value` can be a cookie's path. */
export function assertCookiePath(value: unknown, label: string): asserts value is string {
  enforce(cookiePath, value, label)
}
