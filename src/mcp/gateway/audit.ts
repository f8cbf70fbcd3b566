import type { Envelope } from '../../binding/index.js'
import type { Grant } from '../../internal/grant.js'
import type { Clock } from '../../internal/options.js'
import { type Call, idOf } from '../json-rpc.js'
import { type Answer, type Denial, clip } from './answer.js'
import type { GatewayAuditEvent, GatewayOptions } from './options.js'
import { targetOf } from './policy.js'

export type Audit = (event: Omit<GatewayAuditEvent, 'timestampMs'>) => void

/** The hook only watches: calls neither wait for it nor fail with it. */
export function createAudit(
  hook: GatewayOptions['onAuditEvent'],
  now: Clock,
  onError: (error: unknown) => void,
): Audit | undefined {
  if (!hook) return undefined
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

export function describeOutcome({ error, isRelayed }: Answer): Parameters<Audit>[0] {
  if (!error) return { phase: 'request_success' }
  return {
    phase: 'request_error',
    code: error.code,
    message: isRelayed ? 'The MCP server gave an error' : error.message,
  }
}

export interface JournalEntry {
  sender: string
  keyId: string
  method: string
  /** The tool, prompt or resource. */
  target: string | undefined
  messageId: string
  grant: Grant | undefined
}

/** A record that calls wait for, unlike the hook above. */
export interface Journal {
  /** The call runs only once this resolves. The function that it gives gets the outcome. */
  begin?: ((entry: JournalEntry) => Promise<(answer: Answer) => void>) | undefined
  noteDenial(entry: JournalEntry, denial: Denial, message: string): void
}

export function journalEntry(
  call: Call,
  { header, signature }: Envelope,
  grant: Grant | undefined,
): JournalEntry {
  const name = targetOf(call)?.name
  const { sender, messageId } = header
  const target = typeof name === 'string' ? name : undefined
  return { sender, keyId: signature!.keyId, method: clip(call.method), target, messageId, grant }
}
