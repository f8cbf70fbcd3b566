import { isRecord } from '../internal/options.js'
import type {
  JSONRPCErrorResponse,
  JSONRPCMessage,
  JSONRPCNotification,
  JSONRPCRequest,
  JSONRPCResponse,
  RequestId,
} from './sdk-types.js'

/** A message that names a method. */
export type Call = JSONRPCRequest | JSONRPCNotification
export type RpcError = JSONRPCErrorResponse['error']
export type Result = Record<string, unknown>
/** A response, less its id. */
export type Outcome = { result: Result } | { error: RpcError }

export const PARSE_ERROR = -32700
export const INVALID_REQUEST = -32600
export const METHOD_NOT_FOUND = -32601
export const INVALID_PARAMS = -32602
export const INTERNAL_ERROR = -32603
export const CONNECTION_CLOSED = -32000
export const NOT_AUTHORIZED = -32001
export const RATE_LIMITED = -32002
export const HEADER_MISMATCH = -32020
export const MISSING_CAPABILITY = -32021
export const UNSUPPORTED_VERSION = -32022

export const CANCELLED = 'notifications/cancelled'
export const PROGRESS = 'notifications/progress'
export const INITIALIZED = 'notifications/initialized'
export const RESERVED_PREFIX = 'io.modelcontextprotocol/'
export const VERSION_KEY = `${RESERVED_PREFIX}protocolVersion`

export const isCall = (message: JSONRPCMessage): message is Call => 'method' in message
export const isRequest = (message: JSONRPCMessage): message is JSONRPCRequest =>
  'method' in message && 'id' in message
export const idOf = (message: JSONRPCMessage): RequestId | undefined => (message as { id?: RequestId }).id

/** The request that a message cancels, if it is a cancellation. */
export const cancelledId = (message: Call): RequestId | undefined =>
  message.method === CANCELLED ? (message.params?.requestId as RequestId | undefined) : undefined

/** From revision 2026-07-28 on, every request names its revision. */
export const claimedVersion = (message: Call): unknown => message.params?._meta?.[VERSION_KEY]

export const failure = (code: number, message: string, data?: unknown): { error: RpcError } => ({
  error: { code, message, data },
})

export const respond = (id: RequestId | undefined, outcome: Outcome): JSONRPCResponse =>
  'error' in outcome
    ? { jsonrpc: '2.0', id, error: outcome.error }
    : { jsonrpc: '2.0', id: id!, result: outcome.result }

const isId = (id: unknown): boolean => typeof id === 'string' || Number.isSafeInteger(id)

function isPayload(value: unknown): boolean {
  if (!isRecord(value)) return false
  const meta = value._meta
  return (
    meta === undefined || (isRecord(meta) && (meta.progressToken === undefined || isId(meta.progressToken)))
  )
}

/** Whether parsed JSON is exactly one of MCP's four kinds of message, so that no two readers can disagree on which. */
export function isMessage(value: unknown): value is JSONRPCMessage {
  if (!isRecord(value) || value.jsonrpc !== '2.0') return false
  const { id, method, params, result, error } = value
  if (id !== undefined && !isId(id)) return false
  const members = 2 + Number(id !== undefined) + Number(method !== undefined && params !== undefined)
  if (Object.keys(value).length !== members) return false
  if (method !== undefined)
    return typeof method === 'string' && method !== '' && (params === undefined || isPayload(params))
  if (result !== undefined) return id !== undefined && isPayload(result)
  return isRecord(error) && Number.isSafeInteger(error.code) && typeof error.message === 'string'
}
