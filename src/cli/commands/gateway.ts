import {
  type ApprovedTools,
  type CallerSummary,
  type GatewayConfig,
  type GatewaySummary,
  approveTools,
  checkGateway,
  readGatewayConfig,
  startGateway,
} from '../../gateway/index.js'
import { UsageError, defineCommand } from '../command.js'
import { SERVER_OPTIONS, addressOf, serveUntilSignal } from '../server.js'
import { report, warn } from '../terminal.js'

const list = (names: string[] | '*', none = 'none'): string =>
  names === '*' ? 'all' : names.join(', ') || none

function describeCaller(caller: CallerSummary): string[] {
  const { id, allowedTools, allowedMethods, allowedResources = [], allowedPrompts = [] } = caller
  const { toolRules, rateLimit, needsGrantFrom } = caller
  const details = [
    needsGrantFrom && `only what a grant covers, from: ${list(needsGrantFrom)}`,
    toolRules && `with rules on the arguments of: ${list(toolRules)}`,
    `resources: ${list(allowedResources)}`,
    `prompts: ${list(allowedPrompts)}`,
    `methods: ${allowedMethods ? list(allowedMethods) : 'those that the above need'}`,
    `roots: ${caller.allowRoots === false ? 'withheld' : 'passed to a server that asks'}`,
    `rate: ${rateLimit ? `each method ${rateLimit.limit} times in ${rateLimit.windowMs} ms` : 'no limit'}`,
  ]
  return [
    `${id} may call: ${allowedTools === '*' ? 'all tools' : list(allowedTools, 'no tools')}`,
    ...details.flatMap((line) => (line ? `  ${line}` : [])),
  ]
}

function printSummary(summary: GatewaySummary, asJson: boolean): void {
  const { id, host, port, isolation, callers, tools, warnings = [] } = summary
  report(
    asJson,
    summary,
    `The configuration is good: ${id} would listen on ${host} port ${port}`,
    isolation === 'session' ? 'Each client gets servers of its own' : 'All callers share the servers',
    tools
      ? `Tools on offer: ${list(tools)}`
      : "To check the tools' names too, give the server's command after --",
    ...callers.flatMap(describeCaller),
    ...warnings.map((warning) => `Warning: ${warning}`),
  )
}

function printApproved(approved: ApprovedTools, asJson: boolean): void {
  const { file, added, changed, removed } = approved
  const lines = [`Added: ${list(added)}`, `Changed: ${list(changed)}`, `Removed: ${list(removed)}`]
  report(asJson, approved, ...lines, `Wrote ${file}. Read it, and then start or reload the gateway`)
}

function logOutput(message: string, server: string): void {
  const entry = { time: new Date().toISOString(), level: 'info', event: 'server_output', message }
  warn(JSON.stringify({ ...entry, server: server || undefined }))
}

export default defineCommand({
  usage: '--config FILE [options] [-- COMMAND...]',
  details:
    'Runs COMMAND, a stdio MCP server, or the servers in FILE, and serves them at /mcp to the callers in FILE.\n' +
    'A small FILE: {"key": "gateway.key", "callers": [{"key": "planner.pub"}], "allowedTools": ["search"]}\n' +
    'SIGHUP reloads FILE. With --json, the log is JSON lines too.',
  example: 'sealwire gateway --config gateway.json -- node server.js',
  operands: [0, Infinity],
  runsProgram: true,
  options: {
    ...SERVER_OPTIONS,
    approve: { help: "Write the servers' tools to the file in pinnedTools, and stop" },
  },
  async run(options, operands) {
    if (options.check && options.approve) throw new UsageError('Give --check or --approve, not both')
    const { host, port } = addressOf(options)
    const read = (): Promise<GatewayConfig> =>
      readGatewayConfig(options.config).then((file) => ({
        ...file,
        host: host ?? file.host,
        port: port ?? file.port,
      }))
    const config = await read()
    const command = operands.length > 0 ? operands : undefined
    if (options.check) return printSummary(await checkGateway(config, { command }), options.json)
    if (!command && !config.servers)
      throw new UsageError("Give the server's command after --, or set servers")
    if (options.approve) return printApproved(await approveTools(config, { command }), options.json)
    await serveUntilSignal('gateway', options.json, async (hooks) => {
      const gateway = await startGateway(config, {
        command,
        ...hooks,
        onServerOutput: options.json ? logOutput : undefined,
      })
      return { ...gateway, reload: () => gateway.reload(read()) }
    })
  },
})
