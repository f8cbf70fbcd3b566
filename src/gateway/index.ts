// `sealwire/gateway`, for Node. Each function loads its code when it is first called, so that a program pays only
// for the part that it uses.
import { type OptionNames, optionChecker } from '../internal/option-names.js'
import {
  invalidArgument,
  isBlank,
  optionalFunction,
  requireErrorHook,
  requireFunction,
  requireId,
} from '../internal/options.js'
import { type GatewayConfig, checkConfig, requireAddress } from './config.js'
import type {
  ApprovedTools,
  ConnectOptions,
  FetchHandler,
  Gateway,
  GatewayCommand,
  GatewaySummary,
  ListenOptions,
  Listener,
  LogEntry,
  McpToolsOptions,
  ProxyAddress,
  ProxySummary,
  RunningProxy,
  StartGatewayOptions,
  StartProxyOptions,
} from './types.js'

export type {
  AllowedTools,
  CallerSettings,
  CommandServer,
  GatewayCaller,
  GatewayConfig,
  GatewayParty,
  ReplayStoreLocation,
  UrlServer,
} from './config.js'
export type * from './types.js'

const COMMAND_OPTIONS: OptionNames<GatewayCommand> = { command: ['cmd', 'server'] }
const checkCommandOptions = /* @__PURE__ */ optionChecker(COMMAND_OPTIONS)
const checkStartOptions = /* @__PURE__ */ optionChecker<StartGatewayOptions>({
  ...COMMAND_OPTIONS,
  onLog: ['logger'],
  signal: ['abortSignal'],
  onAuditHead: [],
  onServerOutput: [],
  onError: [],
})
const checkConnectOptions = /* @__PURE__ */ optionChecker<ConnectOptions>({
  id: ['sender'],
  key: ['privateKey', 'secret'],
  peerKey: ['gatewayKey', 'peer'],
  grant: ['capability'],
  signal: ['abortSignal'],
  onError: [],
})
const checkToolsOptions = /* @__PURE__ */ optionChecker<McpToolsOptions>({ onError: [] })
const checkListenOptions = /* @__PURE__ */ optionChecker<ListenOptions>({
  host: ['hostname', 'address'],
  port: [],
  tls: ['ssl', 'https', 'cert'],
  overrideGlobalObjects: [],
})
const ADDRESS_OPTIONS: OptionNames<ProxyAddress> = { host: ['hostname', 'address'], port: [] }
const checkAddressOptions = /* @__PURE__ */ optionChecker(ADDRESS_OPTIONS)
const checkProxyOptions = /* @__PURE__ */ optionChecker<StartProxyOptions>({
  ...ADDRESS_OPTIONS,
  signal: ['abortSignal'],
  onAuditHead: [],
  onLog: ['onError', 'logger'],
})

function commandIn({ command }: GatewayCommand): readonly string[] | undefined {
  const isProgram =
    Array.isArray(command) && command.length > 0 && command.every((part) => typeof part === 'string')
  if (isProgram || command === undefined) return command
  throw invalidArgument("command must be a program and its arguments, such as ['node', 'server.js']")
}

const logHookIn = ({ onLog }: Pick<StartGatewayOptions, 'onLog'>): ((entry: LogEntry) => void) =>
  optionalFunction('onLog', onLog) ?? ((entry) => console.error(JSON.stringify(entry)))

function requireConfigPath(path: unknown): void {
  if (isBlank(path)) throw invalidArgument("path must be the name of the proxy's JSON file")
}

/** Reads and checks a gateway's JSON file, and fills in the defaults. File names in it are relative to the file. */
export async function readGatewayConfig(path: string): Promise<GatewayConfig> {
  const { readConfigFile } = await import('./config-file.js')
  return readConfigFile(path)
}

/** Loads the keys, checks the policy, and says who may call what. It starts any servers only to read their tools. */
export async function checkGateway(
  config: GatewayConfig,
  options: GatewayCommand = {},
): Promise<GatewaySummary> {
  checkConfig(config)
  checkCommandOptions(options)
  const { summarise } = await import('./mcp/review.js')
  return summarise(config, commandIn(options))
}

/** Writes the servers' tools, as they are now, to the file that `pinnedTools` names. */
export async function approveTools(
  config: GatewayConfig,
  options: GatewayCommand = {},
): Promise<ApprovedTools> {
  checkConfig(config)
  checkCommandOptions(options)
  const { approve } = await import('./mcp/review.js')
  return approve(config, commandIn(options))
}

/**
 * Starts the MCP servers, and serves them over HTTP to the configured callers. It resolves once it is listening.
 * If a step fails, it closes what it has opened.
 *
 * @example
 * ```ts
 * import { readGatewayConfig, startGateway } from 'sealwire/gateway'
 *
 * const config = await readGatewayConfig('gateway.json')
 * const gateway = await startGateway(config, { command: ['node', 'server.js'] })
 * process.once('SIGTERM', () => void gateway.close())
 * await gateway.closed
 * ```
 */
export async function startGateway(
  config: GatewayConfig,
  options: StartGatewayOptions = {},
): Promise<Gateway> {
  checkConfig(config)
  checkStartOptions(options)
  commandIn(options)
  optionalFunction('onAuditHead', options.onAuditHead)
  optionalFunction('onServerOutput', options.onServerOutput)
  optionalFunction('onError', options.onError)
  const { serve } = await import('./mcp/serve.js')
  return serve(config, { ...options, onLog: logHookIn(options) })
}

/**
 * Signs for the MCP client on this process's standard input and output. It sends the client's messages to the
 * gateway at `url`, and passes back only what the gateway has signed. It resolves when the client leaves.
 *
 * @example
 * ```ts
 * import { connectToGateway } from 'sealwire/gateway'
 * import { loadSigningKey, loadTrustedKey } from 'sealwire/node'
 *
 * await connectToGateway('http://127.0.0.1:8080/mcp', {
 *   id: 'planner',
 *   key: await loadSigningKey({ file: 'planner.key' }),
 *   peerKey: { ...(await loadTrustedKey({ file: 'gateway.pub' })), sender: 'gateway' },
 * })
 * ```
 */
export async function connectToGateway(url: string | URL, options: ConnectOptions): Promise<void> {
  checkConnectOptions(options)
  const address = URL.canParse(url) ? new URL(url) : undefined
  if (!address || !/^https?:$/.test(address.protocol) || address.username || address.password)
    throw invalidArgument('url must be like http://127.0.0.1:8080/mcp, with no user name or password')
  requireId('id', options?.id)
  const onError = requireErrorHook(options.onError)
  const { connect } = await import('./mcp/connect/bridge.js')
  await connect(address, { ...options, onError })
}

/** Offers Sealwire's own tools, such as `aip_sign`, to the MCP client on standard input and output. */
export async function serveMcpTools(options: McpToolsOptions = {}): Promise<void> {
  checkToolsOptions(options)
  const onError = requireErrorHook(options.onError)
  const { serveTools } = await import('./mcp/tool-server.js')
  serveTools(onError)
}

/** Reads a proxy's file and its keys, and says who may call what. It starts nothing and writes nothing. */
export async function checkProxy(path: string, address: ProxyAddress = {}): Promise<ProxySummary> {
  requireConfigPath(path)
  checkAddressOptions(address)
  const { summarise } = await import('./proxy/serve.js')
  return summarise(path, address)
}

/**
 * Runs the proxy that a JSON file describes: in front of a service, or beside a client. It resolves once it is
 * listening. If a step fails, it closes what it has opened.
 *
 * @example
 * ```ts
 * import { startProxy } from 'sealwire/gateway'
 *
 * const proxy = await startProxy('orders.json')
 * process.on('SIGHUP', () => void proxy.reload())
 * await proxy.closed
 * ```
 */
export async function startProxy(path: string, options: StartProxyOptions = {}): Promise<RunningProxy> {
  requireConfigPath(path)
  checkProxyOptions(options)
  optionalFunction('onAuditHead', options.onAuditHead)
  const { serve } = await import('./proxy/serve.js')
  return serve(path, { ...options, onLog: logHookIn(options) })
}

/**
 * Serves a function from `Request` to `Response` over HTTP or HTTPS, with the gateway's orderly shutdown.
 *
 * @example
 * ```ts
 * import { serveFetch } from 'sealwire/gateway'
 *
 * const listener = await serveFetch(() => new Response('hello'), { host: '127.0.0.1', port: 0 })
 * console.log(listener.origin)
 * ```
 */
export async function serveFetch(handler: FetchHandler, options: ListenOptions): Promise<Listener> {
  requireFunction('handler', handler)
  checkListenOptions(options)
  requireAddress(options)
  const { listen } = await import('./fetch-listener.js')
  return listen(handler, options)
}
