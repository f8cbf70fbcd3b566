// MCP has two eras: up to 2025-11-25 a connection opens with `initialize`, and from 2026-07-28 each request
// describes itself. A stdio server keeps to one, so the gateway shakes hands itself and translates for the other.
import { isRecord } from '../../internal/options.js'
import {
  type Call,
  INTERNAL_ERROR,
  type Outcome,
  type Result,
  UNSUPPORTED_VERSION,
  VERSION_KEY,
  claimedVersion,
  failure,
} from '../json-rpc.js'

const MODERN_VERSION = '2026-07-28'
const LEGACY_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05']
const RESERVED_PREFIX = 'io.modelcontextprotocol/'
const SERVER_INFO_KEY = `${RESERVED_PREFIX}serverInfo`
const SENDER_KEY = 'sealwire/sender'
const GATEWAY_INFO = { name: 'sealwire-gateway', version: '1' }
const CACHEABLE = /\/(list|read|discover)$/

/** Each capability that callers can share, and the family of methods that it announces. */
const FAMILIES = { tools: 'tools', prompts: 'prompts', resources: 'resources', completions: 'completion' }

const MODERN_META = {
  [VERSION_KEY]: MODERN_VERSION,
  [`${RESERVED_PREFIX}clientInfo`]: GATEWAY_INFO,
  [`${RESERVED_PREFIX}clientCapabilities`]: {},
}

/** The gateway answers these itself, for every verified caller. */
export const HANDSHAKE_METHODS = ['initialize', 'notifications/initialized', 'server/discover', 'ping']

export const INITIALIZE_PARAMS = {
  protocolVersion: LEGACY_VERSIONS[0],
  capabilities: {},
  clientInfo: GATEWAY_INFO,
}
export const DISCOVER_PARAMS = { _meta: MODERN_META }

/** What the server said of itself. */
export interface ServerProfile {
  isModern: boolean
  capabilities: Record<string, unknown>
  serverInfo: unknown
  instructions: unknown
}

const recordOr = (value: unknown): Record<string, unknown> => (isRecord(value) ? value : {})

export function readProfile(result: Result, isModern: boolean): ServerProfile {
  const serverInfo = result.serverInfo ?? recordOr(result._meta)[SERVER_INFO_KEY] ?? GATEWAY_INFO
  return {
    isModern,
    serverInfo,
    capabilities: recordOr(result.capabilities),
    instructions: result.instructions,
  }
}

export function versionFailure(request: Call): Outcome | undefined {
  const requested = claimedVersion(request)
  if (requested === undefined || requested === MODERN_VERSION) return undefined
  return failure(UNSUPPORTED_VERSION, 'Unsupported protocol version', {
    supported: [MODERN_VERSION],
    requested,
  })
}

export function answerHandshake(
  { method, params }: Call,
  { capabilities: offered, serverInfo, instructions }: ServerProfile,
  allowsFamily: (family: string) => boolean,
): Result {
  const capabilities = Object.fromEntries(
    Object.entries(FAMILIES)
      .filter(([name, family]) => offered[name] && allowsFamily(family))
      .map(([name]) => [name, {}]),
  )
  if (method === 'server/discover') return { supportedVersions: [MODERN_VERSION], capabilities, instructions }
  if (method !== 'initialize') return {}
  const protocolVersion =
    LEGACY_VERSIONS.find((known) => known === params?.protocolVersion) ?? LEGACY_VERSIONS[0]
  return { protocolVersion, capabilities, serverInfo, instructions }
}

/** A caller's parameters as the server gets them. */
export function paramsForServer(request: Call, sender: string, server: ServerProfile): Call['params'] {
  const { _meta = {}, task: _task, ...params } = request.params ?? {}
  const keepsReserved = server.isModern && claimedVersion(request) !== undefined
  const kept = Object.entries(_meta).filter(([key]) => keepsReserved || !key.startsWith(RESERVED_PREFIX))
  const meta = { ...(server.isModern && MODERN_META), ...Object.fromEntries(kept), [SENDER_KEY]: sender }
  if (request.method !== 'tools/call') return { ...params, _meta: meta }
  // Known members only: a server that ignores letter case would run a `Name` that the policy never saw.
  const { name, arguments: toolArguments, inputResponses, requestState } = params
  return { name, arguments: toolArguments, inputResponses, requestState, _meta: meta }
}

/** A result as the caller's era spells it. */
export function resultForCaller(request: Call, result: Result, server: ServerProfile): Outcome {
  const { resultType = 'complete', ttlMs = 0, cacheScope: _cacheScope, ...plain } = result
  if (claimedVersion(request) === undefined) {
    if (!server.isModern) return { result }
    return resultType === 'complete'
      ? { result: plain }
      : failure(
          INTERNAL_ERROR,
          `The server asks for input, which needs a client of revision ${MODERN_VERSION}`,
        )
  }
  // What one caller may see, a shared cache must not show to another.
  const caching = resultType === 'complete' &&
    CACHEABLE.test(request.method) && { ttlMs, cacheScope: 'private' }
  const _meta = { [SERVER_INFO_KEY]: server.serverInfo, ...recordOr(result._meta) }
  return { result: { ...plain, ...caching, resultType, _meta } }
}
