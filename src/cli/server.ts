// What `gateway` and `proxy` share.
import type { AuditHead } from '../protocols/audit/index.js'
import { JSON_OPTION, UsageError, type Values, integerOption } from './command.js'
import { report } from './terminal.js'

export const SERVER_OPTIONS = {
  config: { value: 'FILE', required: true, help: 'Keys, callers and policy, as JSON' },
  host: { value: 'HOST', help: "The address to listen on (default: the file's, else 127.0.0.1)" },
  port: { value: 'PORT', help: "The port, or 0 for any free one (default: the file's, else 8080)" },
  check: { help: 'Check the file and its keys, show who may call what, and stop' },
  json: JSON_OPTION,
} as const

export function addressOf({ host, port }: Values<typeof SERVER_OPTIONS>): { host?: string; port?: number } {
  // To Node, an empty host means every interface.
  if (host?.trim() === '') throw new UsageError('--host is empty')
  return { host, port: port === undefined ? undefined : integerOption('port', port, 0, 65_535) }
}

export function reportAuditHead(auditHead: AuditHead, asJson: boolean): void {
  const line = `Keep this for 'sealwire audit verify --head': ${auditHead.length}:${auditHead.hash}`
  report(asJson, { auditHead }, line)
}
