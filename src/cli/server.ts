// What `gateway` and `proxy` share.
import { setFlagsFromString } from 'node:v8'
import type { LogEntry, RunningProxy, StartProxyOptions } from '../gateway/index.js'
import type { AuditHead } from '../protocols/audit/index.js'
import { JSON_OPTION, UsageError, type Values, integerOption } from './command.js'
import { onReloadSignal, shutdownSignal } from './signals.js'
import { report, warn } from './terminal.js'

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

function reportAuditHead(auditHead: AuditHead, asJson: boolean): void {
  const line = `Keep this for 'sealwire audit verify --head': ${auditHead.length}:${auditHead.hash}`
  report(asJson, { auditHead }, line)
}

function describeEntry({ event, code, sender, message, skipped }: LogEntry): string {
  const subject = [event, code, sender && `from ${sender}`].filter(Boolean).join(' ')
  return `${subject}: ${message}${skipped ? ` (and ${skipped} more before this)` : ''}`
}

type Hooks = Pick<StartProxyOptions, 'signal' | 'onAuditHead' | 'onLog'>

/** SIGHUP reloads the server, and SIGINT or SIGTERM closes it. */
export async function serveUntilSignal(
  command: string,
  asJson: boolean,
  start: (hooks: Hooks) => Promise<RunningProxy>,
): Promise<void> {
  // From its first, small heap V8 concludes that a request's objects live long. That costs a fifth of the time on Node 20.
  setFlagsFromString('--no-allocation-site-pretenuring')
  const stop = new AbortController()
  void shutdownSignal().then(() => stop.abort())
  const starting = start({
    signal: stop.signal,
    onAuditHead: (head) => reportAuditHead(head, asJson),
    onLog: (entry) => warn(asJson ? JSON.stringify(entry) : `sealwire ${command}: ${describeEntry(entry)}`),
  })
  // From the start, since the signal would otherwise end the process. A failed start is reported below.
  onReloadSignal(() => void starting.then((server) => server.reload()).catch(() => {}))
  try {
    const { id, url, closed } = await starting
    report(
      asJson,
      { url, id },
      `${id} is listening on ${url}`,
      `To reload its settings: kill -HUP ${process.pid}`,
    )
    await closed
  } catch (error) {
    // A signal during the start is no failure.
    if (error !== stop.signal.reason) throw error
  }
}
