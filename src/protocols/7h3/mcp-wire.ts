// What both ends of 7h3's MCP wrapper share. An envelope's content is one whole JSON-RPC message.
import { type Receiver, refuseOneWayEncryption, unbound } from '../../binding/index.js'
import type { OptionNames } from '../../internal/option-names.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import type { Message } from '../../messaging/signer.js'
import { SIGN_OPTIONS, type SignOptions, VERIFY_OPTIONS, ttlFor } from './plain.js'

/** @inline */
export type JsonRpcId = string | number | null

/** A JSON-RPC 2.0 request. Without an `id`, it is a notification. */
export interface JsonRpcRequest {
  jsonrpc: '2.0'
  id?: JsonRpcId
  method: string
  params?: unknown
}

/** A JSON-RPC 2.0 response, with a `result` or an `error`. */
export interface JsonRpcResponse {
  jsonrpc: '2.0'
  id: JsonRpcId
  result?: unknown
  error?: { code: number; message: string; data?: unknown }
}

/** One signed MCP message as it travels. */
export type McpWire = string | Uint8Array

/** Stands for a request that was too long to read. It is told by its identity, so that it passes a user's wrapper. */
export const OVERSIZED: McpWire = /* @__PURE__ */ new Uint8Array()

/** Takes a signed request, and gives the signed reply, or nothing for a notification. */
export type McpHandle = (wire: McpWire) => Promise<McpWire | undefined>

/** What `wrapMcpClient` tells `send` about a call. */
export interface McpCall {
  isNotification: boolean
  /** Aborts when nobody waits for the reply any more. */
  signal: AbortSignal
}

/** Carries a signed request to the server, and gives the server's signed reply. */
export type McpSend = (wire: McpWire, call?: McpCall) => Promise<McpWire | undefined>

export interface McpOptions extends Omit<SignOptions, 'recipient'> {
  receiver: Receiver
  /** Who is at the other end. */
  peerAgentId?: string
  /** Default `'compact'`. Only HTTP can carry `'binary'`. */
  wireFormat?: 'compact' | 'json' | 'binary'
}

export const MCP_OPTIONS: OptionNames<McpOptions> = {
  sender: SIGN_OPTIONS.sender,
  receiver: VERIFY_OPTIONS.receiver,
  ttlMs: SIGN_OPTIONS.ttlMs,
  peerAgentId: ['peer', 'recipient'],
  wireFormat: ['format'],
}

/** Checks the options, and gives the function that signs by them. */
export function mcpSigner(options: McpOptions): (message: Message) => Promise<McpWire> {
  const ttlMs = ttlFor(options, 60_000)
  const { sender, wireFormat: format = 'compact' } = options
  refuseOneWayEncryption('MCP', options)
  if (!['compact', 'json', 'binary'].includes(format))
    throw invalidArgument("wireFormat must be 'compact', 'json' or 'binary': 7h3 reads no other")
  return (message) => unbound.sign(sender, { ...message, ttlMs }, { format })
}

export function isRequest(value: unknown): value is JsonRpcRequest {
  if (!isRecord(value) || value.jsonrpc !== '2.0' || typeof value.method !== 'string') return false
  return ['string', 'number'].includes(typeof (value.id ?? ''))
}

export const errorText = (id: JsonRpcId, code: number, message: string): string =>
  JSON.stringify({ jsonrpc: '2.0', id, error: { code, message } })

/** The error itself could hold a path or a secret, so the peer never sees it. */
export const internalErrorText = (id: JsonRpcId = null): string => errorText(id, -32603, 'Internal error')
