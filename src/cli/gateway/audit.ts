import { invalidArgument } from '../../internal/options.js'
import type { GatewayAuditEvent } from '../../mcp/index.js'
import { openAuditLog } from '../../platform/node/audit-file.js'
import type { AuditEvent } from '../../protocols/audit/entry.js'
import type { AuditLog } from '../../protocols/audit/log.js'
import { loadSigningKey } from '../keys.js'
import type { GatewayConfig } from './config.js'

export async function openGatewayLog(
  { audit, key: gatewayKey }: GatewayConfig,
  onError: (error: unknown) => void,
): Promise<AuditLog | undefined> {
  if (!audit) return undefined
  const key = await loadSigningKey(audit.key ?? gatewayKey)
  if (key.alg !== 'ED25519') throw invalidArgument('The audit log needs an Ed25519 key: set audit.key')
  return openAuditLog(audit.file, key.privateKey, { onError })
}

/** Denials and outcomes. Verification reaches the log as telemetry, which a flood of junk cannot overrun. */
export function auditEntryFor(event: GatewayAuditEvent): AuditEvent | undefined {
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
