// From 2026-07-28 a request repeats parts of its body in headers, so that proxies can route by them.
import { decodeBase64, encodeBase64 } from '../../internal/base64.js'
import { parseJson } from '../../internal/json.js'
import { isRecord } from '../../internal/options.js'
import { decodeUtf8, encodeUtf8 } from '../../internal/utf8.js'
import { type Call, claimedVersion } from '../json-rpc.js'
import { MODERN_VERSION } from './eras.js'

export const VERSION_HEADER = 'mcp-protocol-version'
const PARAM_PREFIX = 'mcp-param-'
const ENCODED = /^=\?base64\?(.*)\?=$/
const NAMED_BY: [methods: RegExp, member: string][] = [
  [/^(tools\/call|prompts\/get|events\/(poll|stream|(un)?subscribe))$/, 'name'],
  [/^resources\/read$/, 'uri'],
  [/^tasks\/(get|update|cancel)$/, 'taskId'],
]

/** With names in lower case. */
export type HeaderValues = Readonly<Record<string, string | string[] | undefined>>

/** What a call is about: a tool, a prompt, a resource or a task. */
function subjectOf(method: string, params: Call['params']): string | undefined {
  const member = NAMED_BY.find(([methods]) => methods.test(method))?.[1]
  const subject = member && params?.[member]
  return typeof subject === 'string' ? subject : undefined
}

const encodeValue = (text: string): string =>
  /^[!-~]([ -~]*[!-~])?$/.test(text) && !ENCODED.test(text)
    ? text
    : `=?base64?${encodeBase64(encodeUtf8(text))}?=`

function decodeValue(header: unknown): string | undefined {
  if (typeof header !== 'string') return undefined
  const digits = ENCODED.exec(header)?.[1]
  if (digits === undefined) return header
  const bytes = decodeBase64(digits)
  return bytes && decodeUtf8(bytes)
}

/** Each header that a schema declares with `x-mcp-header`, and the argument that it repeats. */
function* declaredIn(schema: unknown, value: unknown): Generator<[header: string, value: unknown]> {
  if (!isRecord(schema)) return
  const name = schema['x-mcp-header']
  if (typeof name === 'string' && /^[\w!#$%&'*+.^`|~-]+$/.test(name))
    yield [PARAM_PREFIX + name.toLowerCase(), value]
  for (const [key, child] of Object.entries(isRecord(schema.properties) ? schema.properties : {}))
    yield* declaredIn(child, isRecord(value) && Object.hasOwn(value, key) ? value[key] : undefined)
}

const paramsOf = (tool: string | undefined, params: Call['params']): [header: string, value: unknown][] => [
  ...declaredIn((parseJson(tool) as { inputSchema?: unknown } | undefined)?.inputSchema, params?.arguments),
]

/** `tool` is the definition of the tool that is called, as JSON. */
export function modernHeaders(
  method: string,
  params?: Call['params'],
  tool?: string,
): Record<string, string> {
  const headers: Record<string, string> = { [VERSION_HEADER]: MODERN_VERSION, 'mcp-method': method }
  const subject = subjectOf(method, params)
  if (subject !== undefined) headers['mcp-name'] = encodeValue(subject)
  for (const [name, value] of paramsOf(tool, params))
    if (value != null && typeof value !== 'object') headers[name] = encodeValue(String(value))
  return headers
}

export function headersAgree(headers: HeaderValues, call: Call): boolean {
  const subject = subjectOf(call.method, call.params)
  return (
    headers[VERSION_HEADER] === claimedVersion(call) &&
    headers['mcp-method'] === call.method &&
    (subject === undefined || decodeValue(headers['mcp-name']) === subject)
  )
}

export const hasParamHeaders = (headers: HeaderValues): boolean =>
  Object.keys(headers).some((name) => name.startsWith(PARAM_PREFIX))

/** A header may be missing: a client on stdio has none for `connect` to pass on. */
export function paramHeadersAgree(headers: HeaderValues, call: Call, tool: string | undefined): boolean {
  return paramsOf(tool, call.params).every(([name, value]) => {
    if (headers[name] === undefined) return true
    const said = decodeValue(headers[name])
    if (typeof value === 'number') return /^-?\d+(\.\d+)?$/.test(said ?? '') && Number(said) === value
    return value != null && typeof value !== 'object' && said === String(value)
  })
}
