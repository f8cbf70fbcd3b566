import { type GatewayRuntime, createAipMcpGatewayRuntime, createRateLimiter } from '../../mcp/index.js'
import { createReceiver } from '../../messaging/receiver.js'
import { createSender } from '../../messaging/sender.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import type { AuditLog } from '../../protocols/audit/log.js'
import type { ReplayStore } from '../../replay/store.js'
import { auditEntryFor } from './audit.js'
import type { GatewayConfig } from './config.js'
import type { Parties } from './parties.js'
import { ServerProcess } from './server-process.js'

/** Bounds how long a caller's message stays in the replay store. */
const MAX_TTL_MS = 300_000

export interface GatewayParts {
  command: string[]
  replayCache: ReplayStore
  log?: AuditLog
  onError(error: unknown): void
}

/** Checks what only the library can check. It starts nothing. */
export function assembleGateway(
  config: GatewayConfig,
  { id, key, callerKeys, toolsOf }: Parties,
  { command, replayCache, log, onError }: GatewayParts,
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
