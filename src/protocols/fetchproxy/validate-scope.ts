// The rules for what a server declares in its hello.
import {
  type CaptureHeaderDecl,
  type IndexedDbScopeDecl,
  KNOWN_CAPABILITIES,
  type Scope,
  type StoragePointerDecl,
} from './frames.js'
import { isPublicSuffix } from './public-suffix.js'
import {
  type Fields,
  type Problem,
  all,
  closed,
  distinct,
  enforce,
  fieldNames,
  integer,
  listOf,
  must,
  nonEmpty,
  oneOf,
  open,
  text,
} from './rules.js'
import { EVERY_PATH, capturePath, hostname, isWithinDomains, name, origin, pointer } from './values.js'

const domain = all(
  hostname,
  must('not be a public suffix', (host: string) => !isPublicSuffix(host)),
)
const keyPatterns = listOf(text('a name, with * only at its end', /^[\w.-]{1,256}\*?$/), distinct())
const headerName = text('1 to 128 letters, digits, _ or -', /^[\w-]{1,128}$/)
const selector = text('1 to 512 characters, none of them a control', /^[ -~\x80-\uffff]{1,512}$/)
const attribute = text('an attribute name', /^[A-Za-z_:][\w:.-]{0,127}$/)
const operationName = text('a GraphQL name', /^[A-Za-z_]\w{0,127}$/)
const distinctNames = distinct((entry: { name: string }) => entry.name)

/** A text that identifies a header capture, for comparing two of them. */
export const identifyCapture = ({ host, path = EVERY_PATH, headerName }: CaptureHeaderDecl): string =>
  `${host} ${path} ${headerName}`

const captureHeaders = listOf(
  closed({ host: hostname, 'path?': capturePath, headerName }),
  distinct(identifyCapture),
)

const storagePointers = listOf(
  closed({ key: name, jsonPointer: pointer }),
  distinct(({ key, jsonPointer }: StoragePointerDecl) => `${key} ${jsonPointer}`),
)

const SCOPE: Fields = {
  domains: listOf(domain, nonEmpty),
  'capabilities?': listOf(oneOf(...KNOWN_CAPABILITIES), nonEmpty),
  'cookieKeys?': keyPatterns,
  'localStorageKeys?': keyPatterns,
  'sessionStorageKeys?': keyPatterns,
  'captureHeaders?': captureHeaders,
  'indexedDbScopes?': listOf(
    closed({ origin, database: name, store: name, keys: listOf(name, nonEmpty, distinct()) }),
    distinct((db: IndexedDbScopeDecl) =>
      JSON.stringify([db.origin, db.database, db.store, db.keys.toSorted()]),
    ),
  ),
  'localStoragePointers?': storagePointers,
  'sessionStoragePointers?': storagePointers,
  'domSelectors?': listOf(closed({ name, selector, 'attribute?': attribute }), distinctNames),
  'domListSelectors?': listOf(
    closed({
      name,
      itemSelector: selector,
      fields: listOf(
        closed({ name, 'selector?': selector, 'attribute?': attribute }),
        nonEmpty,
        distinctNames,
      ),
      'maxItems?': integer(1, 1000),
    }),
    distinctNames,
  ),
  'graphqlOps?': listOf(closed({ name, operationName }), distinctNames),
}

export const SCOPE_FIELDS = fieldNames(SCOPE) as (keyof Scope)[]

function strayCapture(captures: CaptureHeaderDecl[], domains: readonly string[], label: string): Problem {
  const index = captures.findIndex(({ host }) => !isWithinDomains(host, domains))
  return index < 0 ? undefined : `${label}[${index}].host: must be within a declared domain`
}

/** A pointer's key must be declared exactly. Matching a key pattern is not enough. */
function strayPointer(scope: Scope, storage: 'localStorage' | 'sessionStorage'): Problem {
  const keys = scope[`${storage}Keys`] && new Set(scope[`${storage}Keys`])
  const index = (scope[`${storage}Pointers`] ?? []).findIndex(({ key }) => keys && !keys.has(key))
  return index < 0 ? undefined : `.${storage}Pointers[${index}].key: must be one of ${storage}Keys`
}

export const scopeRule = all(
  open(SCOPE),
  (scope: Scope) => strayCapture(scope.captureHeaders ?? [], scope.domains, '.captureHeaders'),
  (scope: Scope) => strayPointer(scope, 'localStorage') ?? strayPointer(scope, 'sessionStorage'),
)

/** Throws a `ProtocolError` unless `value` is a list of distinct header captures, all within `domains`. */
export function validateCaptureHeaderDecls(
  value: unknown,
  domains: readonly string[],
  label = 'captureHeaders',
): void {
  enforce(
    all(captureHeaders, (captures: CaptureHeaderDecl[]) => strayCapture(captures, domains, '')),
    value,
    label,
  )
}
