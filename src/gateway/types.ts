// The entry's public types. They name no type of the MCP SDK or of Node, which users may not have installed.
import type { Grant } from '../internal/grant.js'
import type { SigningKey, TrustedKey } from '../keys/types.js'
import type { AuditHead } from '../protocols/audit/chain.js'
import type { AllowedTools, GatewayConfig } from './config.js'

export interface StartGatewayOptions {
  /** The stdio MCP server: a program and its arguments. No shell reads them. */
  command: readonly string[]
  /** Closes the gateway. If it is still starting, `startGateway` rejects with the signal's reason. */
  signal?: AbortSignal
  /** Gets the audit log's head when the log closes. Keep it elsewhere, so that a shortened log can be noticed. */
  onAuditHead?: (head: AuditHead) => void
  /** Gets the errors that no caller would otherwise see. Default `console.error`. */
  onError?: (error: unknown) => void
}

export interface Gateway {
  readonly id: string
  /** Where MCP is served, with the actual port. */
  readonly url: string
  /** Settles when everything is closed. It rejects if the audit log fails, which also stops the gateway. */
  readonly closed: Promise<void>
  /** Takes no more calls, gives open ones five seconds, and stops the server. Gives `closed`. */
  close(): Promise<void>
}

export interface GatewaySummary extends Pick<
  GatewayConfig,
  'host' | 'port' | 'allowedMethods' | 'rateLimit'
> {
  id: string
  callers: { id: string; allowedTools: AllowedTools }[]
}

export interface ConnectOptions {
  /** This caller's id. */
  id: string
  key: SigningKey
  /** The gateway's key, with the gateway's id as `sender`. */
  peerKey: TrustedKey
  /** Gets the errors of both connections. Default `console.error`. */
  onError?: (error: unknown) => void
}

export interface McpToolsOptions {
  /** Gets the connection's errors. Default `console.error`. */
  onError?: (error: unknown) => void
}

/** `remoteAddress` is the other end of the socket, so behind a proxy it is the proxy's. */
export type FetchHandler = (
  request: Request,
  connection: { remoteAddress: string | undefined },
) => Response | Promise<Response>

export interface ListenOptions {
  host: string
  /** 0 takes a free one. */
  port: number
  /** A certificate chain and its private key, in PEM. With them it serves HTTPS. */
  tls?: { cert: string; key: string }
  /** Replaces the global `Request` and `Response` with faster ones, for the whole process. Default `false`. */
  overrideGlobalObjects?: boolean
}

export interface Listener {
  /** The scheme, the host and the actual port. */
  readonly origin: string
  /** Takes no more requests, gives open ones five seconds, and then drops their connections. */
  close(): Promise<void>
}

export interface LogEntry {
  /** In ISO 8601. */
  time: string
  level: 'info' | 'warn' | 'error'
  event: 'refused' | 'forward_failed' | 'reloaded' | 'reload_failed' | 'restart_needed' | 'error'
  message: string
  code?: string
  /** For a request that failed verification, only what it claimed. */
  sender?: string
  /** How many entries of this kind were left out since the last one. */
  skipped?: number
}

export interface ProxyAddress {
  /** Default: the file's. */
  host?: string
  /** Default: the file's. 0 takes a free one. */
  port?: number
}

export interface StartProxyOptions extends ProxyAddress, Pick<StartGatewayOptions, 'onAuditHead'> {
  /** Closes the proxy. */
  signal?: AbortSignal
  /** Default: a line of JSON on standard error. */
  onLog?: (entry: LogEntry) => void
}

export interface RunningProxy {
  readonly id: string
  /** The scheme, the host and the actual port. */
  readonly url: string
  /** Settles when everything is closed. It rejects if the audit log could not store its last entries. */
  readonly closed: Promise<void>
  /** Reads the file and its keys again. Gives `false` if they are bad: that is logged, and the old ones stay. */
  reload(): Promise<boolean>
  /** Takes no more requests, and gives open ones `drainMs`. Gives `closed`. */
  close(): Promise<void>
}

export interface ProxyRoute {
  path: string
  /** Default: all. */
  methods?: string[]
  /** Default: every caller. */
  senders?: string[]
  /** Counted for each sender. */
  rateLimit?: { limit: number; windowMs: number }
}

export interface ProxySummary extends Required<ProxyAddress> {
  /** `service` stands in front of a service, and `client` beside a client. */
  mode: 'service' | 'client'
  id: string
  /** The origin that requests go to. */
  forwardsTo: string
  /** Whose signatures are accepted: the callers, or the service. */
  peers: string[]
  /** In front of a service that takes grants: who may issue them, and who is admitted only with one. */
  grants?: { roots: string[]; delegates: string[] }
  /** Beside a client that carries one. It is not verified. */
  grant?: Grant
  /** Empty beside a client. */
  routes: ProxyRoute[]
  /** What is allowed, but is probably a mistake. */
  warnings: string[]
}
