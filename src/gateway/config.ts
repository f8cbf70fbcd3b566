import { type OptionNames, optionChecker } from '../internal/option-names.js'
import { invalidArgument, isBlank, isRecord, requireInteger } from '../internal/options.js'
import { type Isolation, LIMIT_OPTIONS, type Limits } from '../mcp/gateway/options.js'
import type { KeySource } from '../platform/node/key-files.js'

/** Names of tools, or `'*'` for all. */
export type AllowedTools = '*' | string[]

/** A Redis server, or a SQLite file. */
export type ReplayStoreLocation = { redisUrl: string } | { file: string }

/** Below the longest line that the SDK's stdio servers take. */
export const LARGEST_REQUEST_BYTES = 8 * 1_048_576

/** What a caller may do. Each is the gateway's setting of that name, unless the caller has its own. */
export interface CallerSettings {
  /** Default: what tools need, and resources and prompts if their allowlist is given. */
  allowedMethods?: string[] | '*'
  allowedTools?: AllowedTools
  /** URIs. One that ends with `*` covers all that start with the rest. */
  allowedResources?: string[] | '*'
  allowedPrompts?: string[] | '*'
  /** Whether the caller may tell a server its roots. Default `true`. */
  allowRoots?: boolean
  /** A JSON Schema for the arguments of each tool that is named. A caller's rules add to the gateway's. */
  toolRules?: Record<string, unknown>
  /** Counted for each caller and method. */
  rateLimit?: { limit: number; windowMs: number }
}

/** Someone whose key a gateway knows: a caller, a root or a delegate. */
export interface GatewayParty {
  /** The party's name. Default: the one in the key file. */
  id?: string
  key: KeySource
  revoked?: boolean
}

/** A caller of a gateway, with any settings of its own. */
export interface GatewayCaller extends GatewayParty, CallerSettings {}

/** An MCP server that the gateway starts as a program, and talks to over stdio. */
export interface CommandServer {
  /** No shell reads it, or its arguments. */
  command: string
  args?: string[]
  cwd?: string
  env?: Record<string, string>
  /** More variables of the gateway's to pass to this server. */
  passEnv?: string[]
}

/** An MCP server that the gateway reaches over HTTP. */
export interface UrlServer {
  url: string
  /** Headers for each request. `{ env }` takes a value from that environment variable. */
  headers?: Record<string, string | { env: string }>
}

/** A gateway's file as `readGatewayConfig` gives it: with its defaults filled in, and its file names absolute. */
export interface GatewayConfig extends CallerSettings, Partial<Limits> {
  /** The gateway's name. Default: the one in the key file. */
  id?: string
  /** Signs the gateway's answers. */
  key: KeySource
  /** They go on signing for the clients that lack `key`. The newest comes first. */
  previousKeys?: KeySource[]
  callers: GatewayCaller[]
  /** Who may issue grants for tools, and who is admitted only with one. */
  grants?: { roots: GatewayParty[]; delegates: GatewayParty[] }
  allowedTools: AllowedTools
  /** The file of approved tools. With it, any other tool is withheld. */
  pinnedTools?: string
  /** In place of a command. */
  servers?: Record<string, CommandServer | UrlServer>
  /** Whether callers share the servers, or each session gets its own. Default `'shared'`. */
  isolation?: Isolation
  host: string
  /** 0 takes a free one. */
  port: number
  /** The web pages that may call. */
  allowedOrigins?: string[]
  /** Where accepted messages are remembered. */
  replayStore: ReplayStoreLocation
  /** The log's key must be Ed25519, and defaults to the gateway's. */
  audit?: { file: string; key?: KeySource; rotateBytes?: number }
  /** Serves `/metrics`. */
  metrics?: boolean
  /** How long open calls may go on after a shutdown begins. Default five seconds. */
  drainMs?: number
  /** The environment variables to pass to every server. */
  passEnv: string[]
  /** The largest request. Default 1 MiB. */
  maxBytes?: number
  /** The largest message from a server. Default 16 MiB. */
  maxResultBytes?: number
}

const CALLER_SETTINGS: OptionNames<CallerSettings> = {
  allowedMethods: ['methods'],
  allowedTools: ['tools'],
  allowedResources: ['resources'],
  allowedPrompts: ['prompts'],
  allowRoots: ['roots'],
  toolRules: ['rules', 'argumentRules'],
  rateLimit: [],
}

const checkSettingNames = /* @__PURE__ */ optionChecker<GatewayConfig>({
  ...CALLER_SETTINGS,
  ...LIMIT_OPTIONS,
  id: [],
  key: [],
  previousKeys: ['oldKeys'],
  callers: [],
  grants: [],
  pinnedTools: ['pins'],
  servers: ['mcpServers'],
  isolation: [],
  host: ['hostname'],
  port: [],
  allowedOrigins: ['origins'],
  replayStore: ['replayCache'],
  audit: ['auditLog'],
  metrics: [],
  drainMs: [],
  passEnv: ['env'],
  maxBytes: [],
  maxResultBytes: [],
})
const checkCallerNames = /* @__PURE__ */ optionChecker<GatewayCaller>({
  ...CALLER_SETTINGS,
  id: ['sender'],
  key: [],
  revoked: [],
})

export function requireAddress(address: { host: string; port: number }): void {
  // To Node, an empty host means every interface.
  if (isBlank(address?.host)) throw invalidArgument('host must be an address such as 127.0.0.1')
  requireInteger('port', address.port, { min: 0, max: 65_535 })
}

/** The variables that at least one server gets. */
export const passedVariables = ({
  passEnv,
  servers = {},
}: Pick<GatewayConfig, 'passEnv' | 'servers'>): Set<string> =>
  new Set([
    ...passEnv,
    ...Object.values(servers).flatMap((server) => ('url' in server ? [] : (server.passEnv ?? []))),
  ])

/** Catches the mistakes of code that changes or builds a configuration. A file has had stricter checks. */
export function checkConfig(config: GatewayConfig): void {
  if (isRecord(config)) checkSettingNames(config)
  if (!isRecord(config?.replayStore) || !Array.isArray(config.callers) || !Array.isArray(config.passEnv))
    throw invalidArgument('config must be what `await readGatewayConfig(path)` gives')
  requireAddress(config)
  config.callers.forEach(checkCallerNames)
  // A string in place of the list would allow every origin that is part of it.
  if (!Array.isArray(config.allowedOrigins ?? [])) throw invalidArgument('allowedOrigins must be a list')
}
