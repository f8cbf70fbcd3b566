import type { Envelope } from '../../binding/index.js'
import type { Clock } from '../../internal/options.js'
import { type Call, type Outcome, idOf } from '../json-rpc.js'
import type { GatewayAuditEvent, GatewayOptions } from './options.js'
import { clip } from './policy.js'

export type Audit = (event: Omit<GatewayAuditEvent, 'timestampMs'>) => void

/** The hook only watches: calls neither wait for it nor fail with it. */
export function createAudit(
  hook: GatewayOptions['onAuditEvent'],
  now: Clock,
  onError: (error: unknown) => void,
): Audit {
  if (!hook) return () => {}
  const report = async (event: Parameters<Audit>[0]): Promise<unknown> =>
    hook({ ...event, timestampMs: now() })
  return (event) => void report(event).catch(onError)
}

export function describeCall(
  call: Call,
  { header }: Envelope,
): Omit<GatewayAuditEvent, 'phase' | 'timestampMs'> {
  const id = idOf(call)
  const tool = call.method === 'tools/call' ? call.params?.name : undefined
  return {
    sender: header.sender,
    messageId: header.messageId,
    method: clip(call.method),
    ...(id !== undefined && { id: typeof id === 'string' ? clip(id) : id }),
    ...(typeof tool === 'string' && { tool: clip(tool) }),
  }
}

export function describeOutcome(outcome: Outcome): Parameters<Audit>[0] {
  if ('result' in outcome) return { phase: 'request_success' }
  const { code, message } = outcome.error
  return {
    phase: 'request_error',
    code,
    message: outcome.isRelayed ? 'The MCP server gave an error' : message,
  }
}
