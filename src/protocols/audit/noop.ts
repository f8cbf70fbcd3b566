import type { Telemetry } from '../../messaging/telemetry.js'
import type { AuditEntry, AuditEvent } from './entry.js'
import type { AuditLog } from './log.js'

/** What code needs of a log that may be switched off. */
export interface AuditLogger extends Pick<AuditLog, 'telemetry' | 'query' | 'verify' | 'size'> {
  log(event: AuditEvent): Promise<AuditEntry | undefined>
}

/** A log that records nothing. Its `verify` always gives false. */
export class NoopAuditLog implements AuditLogger {
  readonly telemetry: Telemetry = () => {}
  readonly log: AuditLogger['log'] = async () => undefined
  readonly query: AuditLogger['query'] = async () => []
  readonly verify: AuditLogger['verify'] = async () => false
  readonly size: AuditLogger['size'] = async () => 0
}
