// The MCP gateway: one server process behind the shared listener, keys and stores.
import { type ErrorHook, invalidArgument } from '../../internal/options.js'
import {
  type GatewayAuditEvent,
  type GatewayRuntime,
  createAipMcpGatewayRuntime,
  createRateLimiter,
} from '../../mcp/index.js'
import { createReceiver } from '../../messaging/receiver.js'
import { createSender } from '../../messaging/sender.js'
import { systemReason } from '../../internal/node-files.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import type { AuditEvent } from '../../protocols/audit/entry.js'
import type { AuditLog } from '../../protocols/audit/log.js'
import { createMemoryReplayStore } from '../../replay/memory-store.js'
import type { ReplayStore } from '../../replay/store.js'
import type { GatewayConfig } from '../config.js'
import { listen } from '../listener.js'
import { MAX_TTL_MS } from '../parties.js'
import { Shutdown } from '../shutdown.js'
import { openLog, openReplayStore } from '../stores.js'
import type { FetchHandler, Gateway, GatewaySummary, StartGatewayOptions } from '../types.js'
import { type McpParties, loadMcpParties } from './parties.js'
import { ServerProcess } from './server-process.js'

const PATH = '/mcp'

type ServeOptions = StartGatewayOptions & { onError: ErrorHook }

interface RuntimeParts {
  command: readonly string[]
  replayCache: ReplayStore
  log?: AuditLog
  onError?: ErrorHook
}

/** Logs denials and outcomes. Verifications are logged through telemetry instead, which limits a flood of junk. */
function auditEntryFor(event: GatewayAuditEvent): AuditEvent | undefined {
  const { phase, sender, method, policy } = event
  const call = { sender, method, path: event.tool, envelopeId: event.messageId }
  if (policy?.decision === 'deny')
    return {
      type: policy.stage === 'rateLimit' ? 'rate-limited' : 'sender-denied',
      ...call,
      failReason: policy.reason,
    }
  if (event.id === undefined || (phase !== 'request_success' && phase !== 'request_error')) return undefined
  return { type: 'response-signed', ...call, failReason: event.message, responseStatus: event.code }
}

/** Throws on a bad policy or key. It starts nothing. */
function createRuntime(
  config: GatewayConfig,
  { id, key, callerKeys, toolsOf }: McpParties,
  { command, replayCache, log, onError }: RuntimeParts,
): GatewayRuntime {
  const { allowedMethods, callTimeoutMs, maxBytes, rateLimit } = config
  return createAipMcpGatewayRuntime({
    sender: createSender({ id, key, crypto: nodeCrypto }),
    receiver: createReceiver({
      id,
      keys: callerKeys,
      replayCache,
      maxBytes,
      maxTtlMs: MAX_TTL_MS,
      crypto: nodeCrypto,
      telemetry: log?.telemetry,
    }),
    server: () => new ServerProcess(command, config.passEnv),
    allowedMethods,
    allowedTools(tool, { sender }) {
      const tools = toolsOf.get(sender)!
      return tools === '*' || tools.includes(tool)
    },
    rateLimiter: rateLimit && createRateLimiter(rateLimit),
    callTimeoutMs,
    onAuditEvent:
      log &&
      ((event) => {
        const entry = auditEntryFor(event)
        return entry && log.log(entry)
      }),
    onError,
  })
}

function routeTo(runtime: GatewayRuntime): FetchHandler {
  return (request) => {
    if (new URL(request.url).pathname !== PATH)
      return new Response(`MCP is served at ${PATH}\n`, { status: 404 })
    // MCP's rule against DNS rebinding. Only web pages send this header.
    if (request.headers.has('origin'))
      return new Response('Web pages may not call this gateway\n', { status: 403 })
    return runtime.fetch(request)
  }
}

export async function summarise(config: GatewayConfig): Promise<GatewaySummary> {
  const parties = await loadMcpParties(config)
  // Only for its checks.
  createRuntime(config, parties, { command: [], replayCache: createMemoryReplayStore() })
  const { host, port, allowedMethods, rateLimit } = config
  const callers = [...parties.toolsOf].map(([id, allowedTools]) => ({ id, allowedTools }))
  return { id: parties.id, host, port, callers, allowedMethods, rateLimit }
}

/** Gives the URL that it listens on, or nothing if a shutdown is requested before the server has started. */
async function open(
  config: GatewayConfig,
  parties: McpParties,
  { command, onAuditHead, onError }: ServeOptions,
  shutdown: Shutdown,
): Promise<string | undefined> {
  const { store: replayCache } = await openReplayStore(config.replayStore, shutdown, onError)
  const log = await openLog(config, shutdown, onAuditHead)
  const runtime = createRuntime(config, parties, { command, replayCache, log, onError })
  shutdown.add(runtime.close)
  const started = runtime.start().then(
    () => true,
    (error: unknown) => {
      throw invalidArgument(`Cannot start ${command[0]}: ${systemReason(error)}`)
    },
  )
  if (!(await Promise.race([started, shutdown.requested.then(() => false)]))) return undefined
  const listener = await listen(routeTo(runtime), { host: config.host, port: config.port }, runtime.close)
  shutdown.add(listener.close)
  return listener.origin + PATH
}

export async function serve(config: GatewayConfig, options: ServeOptions): Promise<Gateway> {
  const parties = await loadMcpParties(config)
  options.signal?.throwIfAborted()
  const shutdown = new Shutdown(options.signal, options.onError)
  const url = await shutdown.closeOnFailure(open(config, parties, options, shutdown))
  const controls = shutdown.controls()
  if (url === undefined) {
    await controls.closed
    throw await shutdown.requested
  }
  return { id: parties.id, url, ...controls }
}
