import { receiverSettings, refuseOneWayEncryption } from '../../binding/index.js'
import { tooLarge } from '../../internal/fault.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, isRecord, requireErrorHook } from '../../internal/options.js'
import { exceedsUtf8Length } from '../../internal/utf8.js'
import { createAudit } from './audit.js'
import { Dispatcher } from './dispatcher.js'
import { HttpServer } from './http.js'
import { type GatewayOptions, LIMIT_OPTIONS, hasSessions, readLimits, requireServerName } from './options.js'
import { Policy } from './policy.js'
import { type TextTransport, fromSdkTransport } from './text-transport.js'
import { refuseUnread, verify } from './verify.js'
import { exchangeOnWeb } from './web-exchange.js'

/** An MCP gateway that you mount in a server of your own. */
export interface GatewayRuntime {
  /** Serves Streamable HTTP, at whatever path it is mounted. */
  fetch(request: Request): Promise<Response>
  /** Answers one signed JSON-RPC line. Gives `null` for a blank line, a notification or a cancelled call. */
  handleLine(line: string, onProgress?: (line: string) => void): Promise<string | null>
  /** Starts the shared servers now, to learn early that one cannot start. Otherwise the first call does. */
  start(): Promise<void>
  /** Fails the open calls and stops the servers. */
  close(): Promise<void>
}

const checkOptions = /* @__PURE__ */ optionChecker<GatewayOptions>({
  sender: ['gatewayAgentId'],
  receiver: ['sharedSecret'],
  server: ['transport'],
  servers: ['mcpServers'],
  isolation: ['isolate'],
  allowedMethods: ['methods', 'allowMethods'],
  allowedTools: ['tools', 'allowTools'],
  allowedResources: ['resources'],
  allowedPrompts: ['prompts'],
  allowRoots: ['roots'],
  authorizeMethod: ['authorize', 'authorise', 'policy'],
  rateLimiter: ['rateLimit'],
  rateLimitKey: [],
  ...LIMIT_OPTIONS,
  onAuditEvent: ['onAudit', 'audit'],
  onError: [],
})

function serversOf({ server, servers }: GatewayOptions): Map<string, () => TextTransport> {
  const named = isRecord(servers) ? Object.entries(servers) : []
  for (const [name] of named) requireServerName(name)
  if (server !== undefined && servers !== undefined) throw invalidArgument('Give server or servers, not both')
  const factories = named.length > 0 ? named : [['', server] as const]
  return new Map(
    factories.map(([name, create]) => {
      if (typeof create === 'function') return [name, () => fromSdkTransport(create())]
      throw invalidArgument(
        'server must be a function that makes a transport: () => new StdioClientTransport(...)',
      )
    }),
  )
}

function createDispatcher(options: GatewayOptions): Dispatcher {
  const { sender, receiver } = options
  const onError = requireErrorHook(options.onError)
  refuseOneWayEncryption('MCP', options)
  const { now } = receiverSettings(receiver)
  const sessions = hasSessions(options.isolation)
  const rights = { policy: new Policy(options, sessions) }
  return new Dispatcher({
    authority: { receiver, senderFor: () => sender, rightsOf: () => rights },
    servers: serversOf(options),
    hasSessions: sessions,
    limits: readLimits(options),
    audit: createAudit(options.onAuditEvent, now, onError),
    onError,
  })
}

/**
 * Puts signatures and a policy in front of MCP servers, for many callers. Nothing is allowed until it is named.
 *
 * @example
 * ```ts
 * import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
 * import { createAipMcpGatewayRuntime } from 'sealwire/mcp'
 *
 * const gateway = createAipMcpGatewayRuntime({
 *   sender,
 *   receiver,
 *   server: () => new StdioClientTransport({ command: 'node', args: ['server.js'] }),
 *   allowedTools: ['search'],
 * })
 * const response = await gateway.fetch(request)
 * ```
 */
export function createAipMcpGatewayRuntime(options: GatewayOptions): GatewayRuntime {
  checkOptions(options)
  const dispatcher = createDispatcher(options ?? {})
  const http = new HttpServer(dispatcher)
  return {
    fetch: (request) => exchangeOnWeb(request, (exchange) => http.serve(exchange)),
    async handleLine(line, onProgress) {
      const text = line.trim()
      if (text === '') return null
      const { maxCarrierBytes } = dispatcher
      const verdict = exceedsUtf8Length(text, maxCarrierBytes)
        ? refuseUnread(dispatcher, tooLarge(maxCarrierBytes))
        : await verify(dispatcher, text)
      if (!verdict.ok) return verdict.answers === 'notification' ? null : JSON.stringify(verdict.response)
      let response: string | null = null
      await dispatcher.serve(verdict, {
        async send(carrier, answer) {
          if (answer) response = carrier
          else onProgress?.(carrier)
        },
      })
      return response
    },
    async start() {
      for (const error of (await dispatcher.sharedHub?.start())?.values() ?? []) throw error
    },
    close: () => dispatcher.close(),
  }
}
