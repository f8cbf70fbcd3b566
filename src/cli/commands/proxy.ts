import {
  type LogEntry,
  type ProxyAddress,
  type ProxyRoute,
  type ProxySummary,
  checkProxy,
  startProxy,
} from '../../gateway/index.js'
import { defineCommand } from '../command.js'
import { describeGrant } from '../grant-text.js'
import { SERVER_OPTIONS, addressOf, reportAuditHead } from '../server.js'
import { onReloadSignal, shutdownSignal } from '../signals.js'
import { report, warn } from '../terminal.js'

function describeRoute({ path, methods, senders, rateLimit }: ProxyRoute): string {
  const who = senders ? senders.join(', ') || 'nobody' : 'every caller'
  const rate = rateLimit ? `, ${rateLimit.limit} times in ${rateLimit.windowMs} ms each` : ''
  return `${path}: ${methods ? methods.join(', ') || 'no method' : 'any method'} for ${who}${rate}`
}

const list = (ids: string[]): string => ids.join(', ') || 'none'

function printSummary(summary: ProxySummary, asJson: boolean): void {
  const { mode, id, host, port, forwardsTo, peers, grants, grant, routes, warnings } = summary
  report(
    asJson,
    summary,
    `The configuration is good: ${id} would listen on ${host} port ${port}, and forward to ${forwardsTo}`,
    `${mode === 'service' ? 'Callers' : 'Service'}: ${list(peers)}`,
    ...(grants
      ? [`Roots: ${list(grants.roots)}`, `Delegates, only with a grant: ${list(grants.delegates)}`]
      : []),
    ...(grant ? [`Grant: ${describeGrant(grant)}`] : []),
    ...routes.map(describeRoute),
    ...warnings.map((warning) => `Warning: ${warning}`),
  )
}

function describeEntry({ event, code, sender, message, skipped }: LogEntry): string {
  const subject = [event, code, sender && `from ${sender}`].filter(Boolean).join(' ')
  return `sealwire proxy: ${subject}: ${message}${skipped ? ` (and ${skipped} more before this)` : ''}`
}

async function serveUntilSignal(path: string, address: ProxyAddress, asJson: boolean): Promise<void> {
  const stop = new AbortController()
  void shutdownSignal().then(() => stop.abort())
  const starting = startProxy(path, {
    ...address,
    signal: stop.signal,
    onAuditHead: (head) => reportAuditHead(head, asJson),
    onLog: (entry) => warn(asJson ? JSON.stringify(entry) : describeEntry(entry)),
  })
  // From the start, since the signal would otherwise end the process. A failed start is reported below.
  onReloadSignal(() => void starting.then((proxy) => proxy.reload()).catch(() => {}))
  const { id, url, closed } = await starting
  report(asJson, { url, id }, `${id} is listening on ${url}`)
  await closed
}

export default defineCommand({
  usage: '--config FILE [options]',
  details:
    'In front of a service, it verifies requests, applies routes and signs responses:\n' +
    '  {"key": "orders.key", "upstream": "http://127.0.0.1:3000",\n' +
    '   "callers": [{"key": "shop.pub"}], "routes": [{"path": "/orders/**"}]}\n' +
    'Beside a client, it signs requests and verifies responses:\n' +
    '  {"key": "shop.key", "service": {"url": "https://orders.example", "keys": ["orders.pub"]}}\n' +
    'SIGHUP reloads FILE. With --json, the log is JSON lines too.',
  example: 'sealwire proxy --config orders.json',
  options: SERVER_OPTIONS,
  async run(options) {
    const address = addressOf(options)
    if (options.check) printSummary(await checkProxy(options.config, address), options.json)
    else await serveUntilSignal(options.config, address, options.json)
  },
})
