// MCP has two eras: up to 2025-11-25 a connection opens with `initialize`, and from 2026-07-28 each request
// describes itself. A stdio server keeps to one, so the gateway translates for callers of the other.
import { Members } from '../../internal/json-members.js'
import { isRecord } from '../../internal/options.js'
import {
  type Call,
  INTERNAL_ERROR,
  RESERVED_PREFIX,
  UNSUPPORTED_VERSION,
  VERSION_KEY,
  claimedVersion,
} from '../json-rpc.js'
import { type Answer, editResult, fail } from './answer.js'

export const MODERN_VERSION = '2026-07-28'
export const LEGACY_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05']
export const SERVER_INFO_KEY = `${RESERVED_PREFIX}serverInfo`
export const GATEWAY_INFO = { name: 'sealwire-gateway', version: '1' }
const CACHEABLE = /\/(list|read|discover)$/

/** What the gateway says of itself in a request of the later era. */
export const MODERN_META = {
  [VERSION_KEY]: MODERN_VERSION,
  [`${RESERVED_PREFIX}clientInfo`]: GATEWAY_INFO,
  [`${RESERVED_PREFIX}clientCapabilities`]: {},
}

export const isModern = (call: Call): boolean => claimedVersion(call) !== undefined

export function versionFailure(call: Call): Answer | undefined {
  const requested = claimedVersion(call)
  if (requested === undefined || requested === MODERN_VERSION) return undefined
  return fail(UNSUPPORTED_VERSION, 'Unsupported protocol version', { supported: [MODERN_VERSION], requested })
}

/** Gives a result what the later era requires. */
export function toModernResult(method: string, answer: Answer, serverInfo: string): Answer {
  return editResult(answer, (result) => {
    const { resultType = 'complete', _meta } = answer.result!
    if (!result.has('resultType')) result.put('resultType', resultType)
    // What one caller may see, a shared cache must not show to another.
    if (resultType === 'complete' && CACHEABLE.test(method))
      result.set('ttlMs', result.get('ttlMs') ?? '0').put('cacheScope', 'private')
    if (!isRecord(_meta) || !(SERVER_INFO_KEY in _meta))
      result.put('_meta', result.child('_meta').set(SERVER_INFO_KEY, serverInfo))
  })
}

/** Takes a result of the later era. `isWrapped` says that the tool's `outputSchema` was wrapped for this caller. */
export function toLegacyResult(answer: Answer, isWrapped = false): Answer {
  const { resultType = 'complete', structuredContent } = answer.result ?? {}
  if (resultType !== 'complete')
    return fail(
      INTERNAL_ERROR,
      `The server asks for input, which needs a client of revision ${MODERN_VERSION}`,
    )
  return editResult(answer, (result) => {
    const meta = result.child('_meta')
    if (meta.delete(SERVER_INFO_KEY)) result.put('_meta', meta.size > 0 ? meta : undefined)
    for (const name of ['resultType', 'ttlMs', 'cacheScope']) result.delete(name)
    if (structuredContent !== undefined && (isWrapped || !isRecord(structuredContent)))
      result.set('structuredContent', `{"result":${result.get('structuredContent')}}`)
  })
}

/** The earlier era takes only objects as structured content, so the SDK's servers put anything else under `result`. */
export const needsWrapping = (tool: Members): boolean =>
  tool.has('outputSchema') && tool.child('outputSchema').get('type') !== '"object"'

export function toLegacyTool(text: string): string {
  const tool = Members.of(text)
  if (!needsWrapping(tool)) return text
  const schema = tool.child('outputSchema')
  // A reference within the schema must follow it down, unless the schema is a document of its own.
  const moved = schema.has('$id')
    ? String(schema)
    : String(schema).replace(/(?<!\\)"\$(?:ref|dynamicRef)"\s*:\s*"#(?=[/"])/g, '$&/properties/result')
  const wrapper = new Members().put('$schema', schema.value('$schema')).put('type', 'object')
  return String(
    tool.put('outputSchema', wrapper.set('properties', `{"result":${moved}}`).put('required', ['result'])),
  )
}
