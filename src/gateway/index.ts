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
  ConnectOptions,
  FetchHandler,
  Gateway,
  GatewaySummary,
  ListenOptions,
  Listener,
  McpToolsOptions,
  ProxyAddress,
  ProxySummary,
  RunningProxy,
  StartGatewayOptions,
  StartProxyOptions,
} from './types.js'

export type { AllowedTools, GatewayCaller, GatewayConfig, ReplayStoreLocation } from './config.js'
export type * from './types.js'

const checkStartOptions = /* @__PURE__ */ optionChecker<StartGatewayOptions>({
  command: ['cmd', 'server'],
  signal: ['abortSignal'],
  onAuditHead: [],
  onError: [],
})
const checkConnectOptions = /* @__PURE__ */ optionChecker<ConnectOptions>({
  id: ['sender'],
  key: ['privateKey', 'secret'],
  peerKey: ['gatewayKey', 'peer'],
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

function requireConfigPath(path: unknown): void {
  if (isBlank(path)) throw invalidArgument("path must be the name of the proxy's JSON file")
}

/** Reads and checks a gateway's JSON file, and fills in the defaults. File names in it are relative to the file. */
export async function readGatewayConfig(path: string): Promise<GatewayConfig> {
  const { readConfigFile } = await import('./config-file.js')
  return readConfigFile(path)
}

/** Loads the keys, checks the policy, and says who may call what. It starts nothing and writes nothing. */
export async function checkGateway(config: GatewayConfig): Promise<GatewaySummary> {
  checkConfig(config)
  const { summarise } = await import('./mcp/serve.js')
  return summarise(config)
}

/**
 * Starts a stdio MCP server, and serves it over HTTP to the configured callers. It resolves once it is listening.
 * If a step fails, it closes what it has opened.
 *
 * @example
 * const gateway = await startGateway(await readGatewayConfig('gateway.json'), { command: ['node', 'server.js'] })
 * process.once('SIGTERM', () => void gateway.close())
 * await gateway.closed
 */
export async function startGateway(config: GatewayConfig, options: StartGatewayOptions): Promise<Gateway> {
  checkConfig(config)
  checkStartOptions(options)
  const command: unknown = options?.command
  if (!Array.isArray(command) || command.length === 0 || command.some((part) => typeof part !== 'string'))
    throw invalidArgument("command must be a program and its arguments, such as ['node', 'server.js']")
  if (options.onAuditHead !== undefined) requireFunction('onAuditHead', options.onAuditHead)
  const onError = requireErrorHook(options.onError)
  const { serve } = await import('./mcp/serve.js')
  return serve(config, { ...options, onError })
}

/**
 * Signs for the MCP client on this process's standard input and output. It sends the client's messages to the
 * gateway at `url`, and passes back only what the gateway has signed. It resolves when the client leaves.
 */
export async function connectToGateway(url: string | URL, options: ConnectOptions): Promise<void> {
  checkConnectOptions(options)
  const address = URL.canParse(url) ? new URL(url) : undefined
  if (!address || !/^https?:$/.test(address.protocol) || address.username || address.password)
    throw invalidArgument('url must be like http://127.0.0.1:8080/mcp, with no user name or password')
  if (requireId('id', options?.id) === requireId('peerKey.sender', options.peerKey?.sender))
    throw invalidArgument("peerKey.sender must be the gateway's id, not this caller's")
  const onError = requireErrorHook(options.onError)
  const { connect } = await import('./mcp/connect.js')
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
 * const proxy = await startProxy('orders.json')
 * process.on('SIGHUP', () => void proxy.reload())
 * await proxy.closed
 */
export async function startProxy(path: string, options: StartProxyOptions = {}): Promise<RunningProxy> {
  requireConfigPath(path)
  checkProxyOptions(options)
  optionalFunction('onAuditHead', options.onAuditHead)
  const onLog = optionalFunction('onLog', options.onLog) ?? ((entry) => console.error(JSON.stringify(entry)))
  const { serve } = await import('./proxy/serve.js')
  return serve(path, { ...options, onLog })
}

/**
 * Serves a function from `Request` to `Response` over HTTP or HTTPS, with the gateway's orderly shutdown.
 *
 * @example
 * const listener = await serveFetch(() => new Response('hello'), { host: '127.0.0.1', port: 0 })
 */
export async function serveFetch(handler: FetchHandler, options: ListenOptions): Promise<Listener> {
  requireFunction('handler', handler)
  checkListenOptions(options)
  requireAddress(options)
  const { listen } = await import('./listener.js')
  return listen(handler, options)
}
