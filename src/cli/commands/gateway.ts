import {
  type GatewayConfig,
  type GatewaySummary,
  checkGateway,
  readGatewayConfig,
  startGateway,
} from '../../gateway/index.js'
import { UsageError, defineCommand } from '../command.js'
import { SERVER_OPTIONS, addressOf, reportAuditHead } from '../server.js'
import { shutdownSignal } from '../signals.js'
import { report, warn } from '../terminal.js'

function printSummary(summary: GatewaySummary, asJson: boolean): void {
  const { id, host, port, callers, rateLimit } = summary
  report(
    asJson,
    summary,
    `The configuration is good: ${id} would listen on ${host} port ${port}`,
    ...callers.map(
      ({ id, allowedTools }) => `${id} may call: ${[allowedTools].flat().join(', ') || 'no tools'}`,
    ),
    rateLimit
      ? `Each may call a method ${rateLimit.limit} times in ${rateLimit.windowMs} ms`
      : 'No rateLimit is set',
  )
}

async function serveUntilSignal(config: GatewayConfig, command: string[], asJson: boolean): Promise<void> {
  const stop = new AbortController()
  void shutdownSignal().then(() => stop.abort())
  try {
    const { id, url, closed } = await startGateway(config, {
      command,
      signal: stop.signal,
      onAuditHead: (head) => reportAuditHead(head, asJson),
      onError: (error) => warn(`sealwire gateway: ${(error as Error).message}`),
    })
    report(asJson, { url, id }, `${id} is listening on ${url}`)
    await closed
  } catch (error) {
    // A signal during the start is no failure.
    if (error !== stop.signal.reason) throw error
  }
}

export default defineCommand({
  usage: '--config FILE [options] -- COMMAND...',
  details:
    'Runs COMMAND, a stdio MCP server, and serves it at /mcp to the callers that FILE names.\n' +
    'A small FILE: {"key": "gateway.key", "callers": [{"key": "planner.pub"}], "allowedTools": ["search"]}',
  example: 'sealwire gateway --config gateway.json -- node server.js',
  operands: [0, Infinity],
  options: SERVER_OPTIONS,
  async run(options, command) {
    if (command.length === 0 && !options.check) throw new UsageError("Give the server's command after --")
    const { host, port } = addressOf(options)
    const config = await readGatewayConfig(options.config)
    config.host = host ?? config.host
    config.port = port ?? config.port
    if (options.check) printSummary(await checkGateway(config), options.json)
    else await serveUntilSignal(config, command, options.json)
  },
})
