import type { Receiver, Sender } from '../../binding/index.js'
import type { RejectionCode } from '../../errors.js'
import { MAX_TTL_MS } from '../../internal/limits.js'
import type { OptionNames } from '../../internal/option-names.js'
import { invalidArgument, requireInteger } from '../../internal/options.js'
import type { RequestId, Transport } from '../sdk-types.js'
import type { PolicyEvent, PolicyOptions } from './policy.js'

/**
 * One step in a gateway's handling of a call, for `onAuditEvent`. It holds no arguments or results, and nothing from
 * a message that failed verification.
 */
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

export interface Limits {
  /** How long the server may be silent on a call; progress starts the wait again. Default five minutes. */
  callTimeoutMs: number
  /** How long a call may last, whatever its progress. Default: an hour, or `callTimeoutMs` if that is longer. */
  maxCallMs: number
  /** For the requests under way and the answers not yet read. One caller may fill half. Default 64 MiB. */
  maxBytesInFlight: number
  /** How many sessions with servers of their own a caller may have. Default 16. */
  maxSessions: number
  /** How long such a session may be idle. Default 30 minutes. */
  sessionIdleMs: number
}

/**
 * `'session'` gives each client its own servers.
 *
 * @inline
 */
export type Isolation = 'shared' | 'session'

/** What `createAipMcpGatewayRuntime` takes. */
export interface GatewayOptions extends PolicyOptions, Partial<Limits> {
  /** Signs what the gateway sends to callers. */
  sender: Sender
  /** Its keys say who may call. */
  receiver: Receiver
  /** Makes a transport to the MCP server. It is called again after the server has died. */
  server?(): Transport
  /** Several servers by name, in place of `server`. */
  servers?: Record<string, () => Transport>
  /** Whether callers share the servers, or each session gets its own. Default `'shared'`. */
  isolation?: Isolation
  /** Hears of each call, each decision of the policy and each outcome. */
  onAuditEvent?(event: GatewayAuditEvent): unknown
  /** Hears what callers are not told: errors of the server's transport and of your own hooks. Default: `console.error`. */
  onError?(error: unknown): void
}

export const LIMIT_OPTIONS: OptionNames<Limits> = {
  callTimeoutMs: ['timeoutMs', 'timeout'],
  maxCallMs: [],
  maxBytesInFlight: [],
  maxSessions: [],
  sessionIdleMs: ['idleTimeoutMs', 'sessionTimeoutMs'],
}

const DURATION = { max: MAX_TTL_MS, unit: 'milliseconds' }

export function readLimits(options: Partial<Limits>): Limits {
  const {
    callTimeoutMs = 300_000,
    maxBytesInFlight = 64 * 1_048_576,
    maxSessions = 16,
    sessionIdleMs = 1_800_000,
  } = options
  return {
    callTimeoutMs: requireInteger('callTimeoutMs', callTimeoutMs, DURATION),
    maxCallMs: requireInteger('maxCallMs', options.maxCallMs ?? Math.max(3_600_000, callTimeoutMs), DURATION),
    maxBytesInFlight: requireInteger('maxBytesInFlight', maxBytesInFlight, { min: 1_048_576, unit: 'bytes' }),
    maxSessions: requireInteger('maxSessions', maxSessions, { max: 1000 }),
    sessionIdleMs: requireInteger('sessionIdleMs', sessionIdleMs, DURATION),
  }
}

export function hasSessions(isolation: unknown = 'shared'): boolean {
  if (isolation === 'shared' || isolation === 'session') return isolation === 'session'
  throw invalidArgument("isolation must be 'shared' or 'session'")
}

/** It becomes part of a tool's name, so it keeps to what MCP's clients take there. */
export function requireServerName(name: string): string {
  if (/^[a-z\d]+([_-][a-z\d]+)*$/i.test(name) && name.length <= 32) return name
  throw invalidArgument(
    "A server's name must be up to 32 letters and digits, with single - or _ between them",
  )
}
