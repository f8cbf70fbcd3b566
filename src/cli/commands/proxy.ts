import { type ProxyRoute, type ProxySummary, checkProxy, startProxy } from '../../gateway/index.js'
import { defineCommand } from '../command.js'
import { describeGrant } from '../grant-text.js'
import { SERVER_OPTIONS, addressOf, serveUntilSignal } from '../server.js'
import { report } from '../terminal.js'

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
    else
      await serveUntilSignal('proxy', options.json, (hooks) =>
        startProxy(options.config, { ...address, ...hooks }),
      )
  },
})
