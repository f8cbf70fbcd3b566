import type { Receiver, Sender } from '../../binding/index.js'
import type { RejectionCode } from '../../errors.js'
import type { RequestId, Transport } from '../sdk-types.js'
import type { PolicyEvent, PolicyOptions } from './policy.js'

/** It holds no arguments or results, and nothing from a message that failed verification. */
export interface GatewayAuditEvent {
  phase: 'request_received' | 'policy' | 'verification_failed' | 'request_success' | 'request_error'
  timestampMs: number
  sender?: string
  messageId?: string
  id?: RequestId
  method?: string
  tool?: string
  /** The JSON-RPC error's code and message. */
  code?: number
  message?: string
  rejection?: RejectionCode
  policy?: PolicyEvent
}

export interface GatewayOptions extends PolicyOptions {
  /** Signs what the gateway sends to callers. */
  sender: Sender
  /** Its keys say who may call. */
  receiver: Receiver
  /** Makes a transport to the MCP server. It is called again after the server has died. */
  server(): Transport
  /** How long the server may be silent on a call; progress starts the wait again. Default five minutes. */
  callTimeoutMs?: number
  onAuditEvent?(event: GatewayAuditEvent): unknown
  /** Hears what callers are not told: errors of the server's transport and of your own hooks. Default: `console.error`. */
  onError?(error: unknown): void
}
