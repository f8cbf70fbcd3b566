// The entry's public types. They name no type of the MCP SDK or of Node, which users may not have installed.
import type { Grant } from '../internal/grant.js'
import type { SigningKey, TrustedKey } from '../keys/types.js'
import type { AuditHead } from '../protocols/audit/chain.js'
import type { AllowedTools, CallerSettings, GatewayConfig } from './config.js'

/** Names the MCP server to put behind a gateway. */
export interface GatewayCommand {
  /** The stdio MCP server: a program and its arguments. No shell reads them. Leave it out if the configuration has `servers`. */
  command?: readonly string[] | undefined
}

/** What `startGateway` takes. */
export interface StartGatewayOptions extends GatewayCommand {
  /** Closes the gateway. If it is still starting, `startGateway` rejects with the signal's reason. */
  signal?: AbortSignal
  /** Gets the audit log's head when the log closes. Keep it elsewhere, so that a shortened log can be noticed. */
  onAuditHead?: (head: AuditHead) => void
  /** Gets each entry of the log. Default: a line of JSON on standard error. */
  onLog?: (entry: LogEntry) => void
  /** Gets each line of a server's standard error, with its name if it has one. Default: they go to this process's. */
  onServerOutput?: ((line: string, server: string) => void) | undefined
  /** Gets the errors that no caller would otherwise see. Without it, they go to the log. */
  onError?: (error: unknown) => void
}

/** A gateway that is listening, from `startGateway`. */
export interface Gateway {
  readonly id: string
  /** Where MCP is served, with the actual port. */
  readonly url: string
  /** Settles when everything is closed. It rejects if the audit log could not store its last entries. */
  readonly closed: Promise<void>
  /** Puts these callers, keys and rules in force. Gives `false` if they are bad: that is logged, and the old ones stay. */
  reload(config: GatewayConfig | Promise<GatewayConfig>): Promise<boolean>
  /** Takes no more calls, gives open ones `drainMs`, and stops the servers. Gives `closed`. */
  close(): Promise<void>
}

/**
 * What one caller may do. A member is missing if nothing is set for it. Without `allowedResources` or
 * `allowedPrompts`, it may use none.
 */
export interface CallerSummary extends Omit<CallerSettings, 'toolRules'> {
  id: string
  allowedTools: AllowedTools
  /** The tools whose arguments have a rule. */
  toolRules?: string[]
  /** For a delegate: the roots. */
  needsGrantFrom?: string[]
}

/** Who may call what at a gateway, as `checkGateway` reports it. */
export interface GatewaySummary extends Pick<
  GatewayConfig,
  'host' | 'port' | 'isolation' | 'allowedMethods' | 'rateLimit'
> {
  id: string
  callers: CallerSummary[]
  /** What the servers offer, if there were any to ask. */
  tools?: string[]
  /** With `tools`: names that no server has, and tools that are withheld. */
  warnings?: string[]
}

/** How the approved tools differ from those that were approved before. */
export interface ApprovedTools {
  file: string
  added: string[]
  changed: string[]
  removed: string[]
}

/** What `connectToGateway` takes. */
export interface ConnectOptions {
  /** This caller's id. */
  id: string
  key: SigningKey
  /** The gateway's key, or up to four, with the gateway's id as `sender`. A function is asked again every few seconds. */
  peerKey: TrustedKey | TrustedKey[] | (() => Promise<TrustedKey[]>)
  /** A grant whose subject is this caller. A function is asked again every few seconds. */
  grant?: string | (() => string | Promise<string>) | undefined
  /** Ends the session, as the end of standard input does. */
  signal?: AbortSignal
  /** Gets the errors of both connections. Default `console.error`. */
  onError?: (error: unknown) => void
}

/** What `serveMcpTools` takes. */
export interface McpToolsOptions {
  /** Gets the connection's errors. Default `console.error`. */
  onError?: (error: unknown) => void
}

/**
 * Answers one request for `serveFetch`. `remoteAddress` is the other end of the socket, so behind a proxy it is the
 * proxy's.
 */
export type FetchHandler = (
  request: Request,
  connection: { remoteAddress: string | undefined },
) => Response | Promise<Response>

/** Where and how `serveFetch` listens. */
export interface ListenOptions {
  host: string
  /** 0 takes a free one. */
  port: number
  /** A certificate chain and its private key, in PEM. With them it serves HTTPS. */
  tls?: { cert: string; key: string }
  /** Replaces the global `Request` and `Response` with faster ones, for the whole process. Default `false`. */
  overrideGlobalObjects?: boolean
}

/** A server that is listening, from `serveFetch`. */
export interface Listener {
  /** The scheme, the host and the actual port. */
  readonly origin: string
  /** Takes no more requests, gives open ones five seconds, and then drops their connections. */
  close(): Promise<void>
}

/** One entry of a gateway's or a proxy's log. */
export interface LogEntry {
  /** In ISO 8601. */
  time: string
  level: 'info' | 'warn' | 'error'
  event:
    | 'refused'
    | 'forward_failed'
    | 'reloaded'
    | 'reload_failed'
    | 'restart_needed'
    | 'tool_withheld'
    | 'check_settings'
    | 'previous_key'
    | 'error'
  message: string
  code?: string
  /** For a request that failed verification, only what it claimed. */
  sender?: string
  /** How many entries of this kind were left out since the last one. */
  skipped?: number
}

/** Where a proxy listens, if not where its file says. */
export interface ProxyAddress {
  /** Default: the file's. */
  host?: string
  /** Default: the file's. 0 takes a free one. */
  port?: number
}

/** What `startProxy` takes. */
export interface StartProxyOptions extends ProxyAddress, Pick<StartGatewayOptions, 'onAuditHead' | 'onLog'> {
  /** Closes the proxy. */
  signal?: AbortSignal
}

/** A proxy that is listening, from `startProxy`. */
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

/** One path that a proxy lets through, and for whom. */
export interface ProxyRoute {
  path: string
  /** Default: all. */
  methods?: string[]
  /** Default: every caller. */
  senders?: string[]
  /** Counted for each sender. */
  rateLimit?: { limit: number; windowMs: number }
}

/** Who may call what at a proxy, as `checkProxy` reports it. */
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
