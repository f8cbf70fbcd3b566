import { optionChecker } from '../../internal/option-names.js'
import { exceedsUtf8Length } from '../../internal/utf8.js'
import { Dispatcher } from './dispatcher.js'
import { serveHttp } from './http.js'
import type { GatewayOptions } from './options.js'

export interface GatewayRuntime {
  /** Serves Streamable HTTP, at whatever path it is mounted. */
  fetch(request: Request): Promise<Response>
  /** Answers one signed JSON-RPC line. Gives `null` for a blank line, a notification or a cancelled call. */
  handleLine(line: string, onProgress?: (line: string) => void): Promise<string | null>
  /** Starts the server now, to learn early that it cannot start. Otherwise the first call does. */
  start(): Promise<void>
  /** Fails the open calls and stops the server. */
  close(): Promise<void>
}

const checkOptions = /* @__PURE__ */ optionChecker<GatewayOptions>({
  sender: ['gatewayAgentId'],
  receiver: ['sharedSecret'],
  server: ['transport'],
  allowedMethods: ['methods', 'allowMethods'],
  allowedTools: ['tools', 'allowTools'],
  authorizeMethod: ['authorize', 'authorise', 'policy'],
  rateLimiter: ['rateLimit'],
  rateLimitKey: [],
  callTimeoutMs: ['timeoutMs', 'timeout'],
  onAuditEvent: ['onAudit', 'audit'],
  onError: [],
})

/** Puts signatures and a policy in front of one MCP server, for many callers. Nothing is allowed until it is named. */
export function createAipMcpGatewayRuntime(options: GatewayOptions): GatewayRuntime {
  checkOptions(options)
  const dispatcher = new Dispatcher(options ?? {})
  return {
    fetch: (request) => serveHttp(dispatcher, request),
    async handleLine(line, onProgress) {
      const text = line.trim()
      if (text === '') return null
      const verdict = exceedsUtf8Length(text, dispatcher.maxCarrierBytes)
        ? dispatcher.refuseOversized()
        : await dispatcher.verify(text)
      if (!verdict.ok) return verdict.answers === 'notification' ? null : JSON.stringify(verdict.response)
      const response = await dispatcher.serve(verdict, {
        onProgress: onProgress && ((carrier) => onProgress(JSON.stringify(carrier))),
      })
      return response ? JSON.stringify(response) : null
    },
    start: async () => void (await dispatcher.server.connection()),
    close: () => dispatcher.server.close(),
  }
}
