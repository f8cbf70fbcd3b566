import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, isBlank, isRecord, requireInteger } from '../internal/options.js'
import type { KeySource } from '../platform/node/key-files.js'

/** Names of tools, or `'*'` for all. */
export type AllowedTools = '*' | string[]

/** A Redis server, or a SQLite file. */
export type ReplayStoreLocation = { redisUrl: string } | { file: string }

export interface GatewayCaller {
  /** Default: the one in the key file. */
  id?: string
  key: KeySource
  /** Default: the gateway's `allowedTools`. */
  allowedTools?: AllowedTools
}

/** A gateway's file as `readGatewayConfig` gives it: with its defaults filled in, and its file names absolute. */
export interface GatewayConfig {
  /** The gateway's name. Default: the one in the key file. */
  id?: string
  /** Signs the gateway's answers. */
  key: KeySource
  callers: GatewayCaller[]
  /** Default: `tools/list` and `tools/call`. */
  allowedMethods?: string[]
  /** For callers without a list of their own. */
  allowedTools: AllowedTools
  /** Counted for each caller and method. */
  rateLimit?: { limit: number; windowMs: number }
  host: string
  /** 0 takes a free one. */
  port: number
  replayStore: ReplayStoreLocation
  /** The log's key must be Ed25519, and defaults to the gateway's. */
  audit?: { file: string; key?: KeySource }
  /** The environment variables to pass to the server. */
  passEnv: string[]
  /** The largest request. Default 1 MiB. */
  maxBytes?: number
  /** How long the server may be silent on a call. Default five minutes. */
  callTimeoutMs?: number
}

const checkSettingNames = /* @__PURE__ */ optionChecker<GatewayConfig>({
  id: [],
  key: [],
  callers: [],
  allowedMethods: ['methods'],
  allowedTools: ['tools'],
  rateLimit: [],
  host: ['hostname'],
  port: [],
  replayStore: ['replayCache'],
  audit: ['auditLog'],
  passEnv: ['env'],
  maxBytes: [],
  callTimeoutMs: ['timeoutMs'],
})
const checkCallerNames = /* @__PURE__ */ optionChecker<GatewayCaller>({
  id: ['sender'],
  key: [],
  allowedTools: ['tools'],
})

export function requireAddress(address: { host: string; port: number }): void {
  // To Node, an empty host means every interface.
  if (isBlank(address?.host)) throw invalidArgument('host must be an address such as 127.0.0.1')
  requireInteger('port', address.port, { min: 0, max: 65_535 })
}

/** Catches the mistakes of code that changes or builds a configuration. A file has had stricter checks. */
export function checkConfig(config: GatewayConfig): void {
  if (isRecord(config)) checkSettingNames(config)
  if (!isRecord(config?.replayStore) || !Array.isArray(config.callers) || !Array.isArray(config.passEnv))
    throw invalidArgument('config must be what `await readGatewayConfig(path)` gives')
  requireAddress(config)
  for (const caller of config.callers) {
    checkCallerNames(caller)
    const tools = caller.allowedTools ?? config.allowedTools
    // A string in place of the list would allow every tool whose name is part of it.
    if (tools !== '*' && !Array.isArray(tools))
      throw invalidArgument("allowedTools must be a list of names, or '*' for all")
  }
}
