import { invalidArgument } from '../../internal/options.js'
import { createMemoryReplayStore } from '../../replay/memory-store.js'
import { EXIT, type ExitCode, JSON_OPTION, UsageError, defineCommand, integerOption } from '../command.js'
import { systemReason } from '../files.js'
import { assembleGateway } from '../gateway/assemble.js'
import { openGatewayLog } from '../gateway/audit.js'
import { type GatewayConfig, readConfig } from '../gateway/config.js'
import { listen } from '../gateway/listener.js'
import { type Parties, loadParties } from '../gateway/parties.js'
import { openReplayStore } from '../gateway/replay-store.js'
import { shutdownSignal } from '../signals.js'
import { report, warn } from '../terminal.js'

const onError = (error: unknown): void => warn(`sealwire gateway: ${(error as Error).message}`)

function describe(config: GatewayConfig, parties: Parties, asJson: boolean): void {
  assembleGateway(config, parties, { command: [], replayCache: createMemoryReplayStore(), onError })
  const { host, port, allowedMethods, rateLimit } = config
  const callers = [...parties.toolsOf].map(([id, allowedTools]) => ({ id, allowedTools }))
  report(
    asJson,
    { id: parties.id, host, port, callers, allowedMethods, rateLimit },
    `The configuration is good: ${parties.id} would listen on ${host} port ${port}`,
    ...callers.map(
      ({ id, allowedTools }) => `${id} may call: ${[allowedTools].flat().join(', ') || 'no tools'}`,
    ),
    rateLimit
      ? `Each may call a method ${rateLimit.limit} times in ${rateLimit.windowMs} ms`
      : 'No rateLimit is set',
  )
}

type Closer = () => unknown

/** Adds to `closers` whatever it opens. Ends at a signal, or when the audit log fails. */
async function serve(
  config: GatewayConfig,
  parties: Parties,
  { command, asJson, closers }: { command: string[]; asJson: boolean; closers: Closer[] },
): Promise<void> {
  let stop!: () => void
  const stopped = new Promise<'stopped'>((resolve) => (stop = () => resolve('stopped')))
  void shutdownSignal().then(stop)

  const replay = await openReplayStore(config.replayStore, onError)
  closers.push(replay.close)
  const log = await openGatewayLog(config, stop)
  if (log) {
    // If the log has failed, this throws the reason.
    closers.push(async () => {
      const auditHead = await log.close()
      report(
        asJson,
        { auditHead },
        `Keep this for 'sealwire audit verify --head': ${auditHead.length}:${auditHead.hash}`,
      )
    })
  }
  const gateway = assembleGateway(config, parties, { command, replayCache: replay.store, log, onError })
  closers.push(gateway.close)
  const started = gateway.start().catch((error: unknown) => {
    throw invalidArgument(`Cannot start ${command[0]}: ${systemReason(error)}`)
  })
  if ((await Promise.race([started, stopped])) === 'stopped') return
  const { url, close } = await listen(gateway, config.host, config.port)
  closers.push(close)
  report(asJson, { url, id: parties.id }, `${parties.id} is listening on ${url}`)
  await stopped
}

/** Closes everything, newest first, whatever fails. */
async function closeAll(closers: Closer[]): Promise<ExitCode> {
  let code: ExitCode = EXIT.good
  for (const close of closers.reverse()) {
    try {
      await close()
    } catch (error) {
      onError(error)
      code = EXIT.wrongUse
    }
  }
  return code
}

export default defineCommand({
  usage: '--config FILE [options] -- COMMAND...',
  details:
    'Runs COMMAND, a stdio MCP server, and serves it at /mcp to the callers that FILE names.\n' +
    'A small FILE: {"key": "gateway.key", "callers": [{"key": "planner.pub"}], "allowedTools": ["search"]}',
  example: 'sealwire gateway --config gateway.json -- node server.js',
  operands: [0, Infinity],
  options: {
    config: { value: 'FILE', required: true, help: 'Keys, callers and policy, as JSON' },
    host: { value: 'HOST', help: "The address to listen on (default: the file's, else 127.0.0.1)" },
    port: { value: 'PORT', help: "The port, or 0 for any free one (default: the file's, else 8080)" },
    check: { help: 'Check the file and its keys, show who may call what, and stop' },
    json: JSON_OPTION,
  },
  async run(options, command) {
    if (command.length === 0 && !options.check) throw new UsageError("Give the server's command after --")
    // To Node, an empty host means every interface.
    if (options.host?.trim() === '') throw new UsageError('--host is empty')
    const config = await readConfig(options.config)
    config.host = options.host ?? config.host
    if (options.port !== undefined) config.port = integerOption('port', options.port, 0, 65_535)
    const parties = await loadParties(config)
    if (options.check) return void describe(config, parties, options.json)
    const closers: Closer[] = []
    try {
      await serve(config, parties, { command, asJson: options.json, closers })
    } catch (error) {
      await closeAll(closers)
      throw error
    }
    return closeAll(closers)
  },
})
