// The MCP gateway as a service: its stores, its servers, its port, and its reload.
import { setTimeout as sleep } from 'node:timers/promises'
import { type ErrorHook, invalidArgument } from '../../internal/options.js'
import { Dispatcher } from '../../mcp/gateway/dispatcher.js'
import { HttpServer } from '../../mcp/gateway/http.js'
import { Hub } from '../../mcp/gateway/hub.js'
import { hasSessions, readLimits } from '../../mcp/gateway/options.js'
import { LISTEN } from '../../mcp/sessions.js'
import { auditOf, openCallAudit } from '../audit.js'
import { type GatewayConfig, checkConfig } from '../config.js'
import { listenOnNode } from '../listener.js'
import { Log } from '../log.js'
import { createReloader } from '../reload.js'
import { Shutdown } from '../shutdown.js'
import { statusPages } from '../status-pages.js'
import { openReplayStore } from '../stores.js'
import type { Gateway, GatewayCommand, LogEntry, StartGatewayOptions } from '../types.js'
import { type FileAuthority, loadAuthority } from './authority.js'
import { createJournal, noteStrangers } from './journal.js'
import { PATH, routeTo } from './routes.js'
import { cannotStart, serversOf } from './servers.js'
import { ruleWarnings, rulesOf, settingWarnings, toolsAt } from './warnings.js'

const NEED_RESTART =
  `host port replayStore audit metrics drainMs servers isolation passEnv callTimeoutMs maxCallMs
  maxResultBytes maxBytesInFlight maxSessions sessionIdleMs`.split(/\s+/)
/** How often a server that is down is started again, and open calls are held to their grants' expiry. */
const UPKEEP_MS = 2000
const MAX_LIST_WAIT_MS = 2000

type ServeOptions = StartGatewayOptions & { onLog: (entry: LogEntry) => void }
type Opened = Pick<Gateway, 'id' | 'url' | 'reload'>

/** Without it, a gateway that is not ready would get no call to start its server again. */
function keepUp(
  dispatcher: Dispatcher,
  shutdown: Shutdown,
  { command }: GatewayCommand,
  onError: ErrorHook,
): void {
  let lastProblems = ''
  let isStarting = false
  const timer = setInterval(() => {
    if ((dispatcher.authority as FileAuthority).parties.grants) dispatcher.review().catch(onError)
    for (const session of dispatcher.sessions.all) session.joinLateServers()
    if (isStarting || !dispatcher.sharedHub?.stopped.length) return
    isStarting = true
    void dispatcher.sharedHub.start().then((failures) => {
      const problems = [...failures].map((failure) => cannotStart(failure, command))
      if (lastProblems !== (lastProblems = problems.join())) problems.forEach((problem) => onError(problem))
      isStarting = false
    })
  }, UPKEEP_MS)
  shutdown.add(() => clearInterval(timer))
}

function warn(log: Log, messages: string[]): void {
  for (const message of messages) log.add({ level: 'warn', event: 'check_settings', message })
}

async function warnOfRules(config: GatewayConfig, hub: Hub | undefined, log: Log): Promise<void> {
  const tools = hub && rulesOf(config).length > 0 ? await toolsAt(hub) : undefined
  if (tools) warn(log, ruleWarnings(config, tools))
}

/** Gives nothing if a shutdown is requested before the servers have started. */
async function open(
  first: GatewayConfig,
  options: ServeOptions,
  log: Log,
  shutdown: Shutdown,
): Promise<Opened | undefined> {
  const { command, onAuditHead, onError = log.error } = options
  const settings = {
    servers: serversOf(first, command, options.onServerOutput),
    limits: readLimits(first),
    onError,
  }
  if (settings.servers.size === 0)
    throw invalidArgument('command must be a program and its arguments, unless the configuration has servers')
  const replay = await openReplayStore(first.replayStore, shutdown, onError)
  const auditSettings = auditOf(first)
  const audit = auditSettings && (await openCallAudit({ ...auditSettings, onAuditHead, onError }))
  shutdown.add(() => audit?.close())
  const calls = {
    get size(): number {
      return dispatcher.calls.all.filter(({ method }) => method !== LISTEN).length
    },
  }
  const metrics = first.metrics ? (await import('../metrics.js')).createServerMetrics(calls) : undefined
  const parts = {
    replay,
    log,
    hasSessions: hasSessions(first.isolation),
    telemetry: noteStrangers(log, audit, metrics?.telemetry),
  }
  let authority = await loadAuthority(first, parts)
  // Before the servers start, since a variable that is not set may stop them.
  warn(log, settingWarnings(first, authority.parties))
  const dispatcher: Dispatcher = new Dispatcher({
    ...settings,
    authority,
    hasSessions: parts.hasSessions,
    journal: createJournal(log, audit),
  })
  shutdown.add(() => dispatcher.close())

  // With sessions, one start shows early that a server cannot start.
  const hub = dispatcher.sharedHub ?? new Hub(settings)
  shutdown.add(() => hub.close())
  const failures = await Promise.race([hub.start(), shutdown.requested.then(() => undefined)])
  if (!failures) return undefined
  for (const failure of failures) {
    // A remote server may come up later, but a command that fails is a mistake.
    const mayJoin = failures.size < settings.servers.size && 'url' in first.servers![failure[0]]!
    if (!mayJoin) throw cannotStart(failure, command)
    onError(cannotStart(failure, command))
  }
  const warned = warnOfRules(first, hub, log).catch(onError)
  if (hub !== dispatcher.sharedHub) {
    await Promise.race([warned, sleep(MAX_LIST_WAIT_MS, undefined, { ref: false })])
    await hub.close()
  }

  const checks = {
    replayStore: replay.isReady,
    audit: () => audit?.isHealthy ?? true,
    // While one of several is up, the gateway is of use.
    servers: () => (dispatcher.sharedHub?.stopped.length ?? 0) < settings.servers.size,
  }
  const serve = routeTo({
    mcp: new HttpServer(dispatcher),
    pages: statusPages('', checks, metrics),
    metrics,
    allowsOrigin: (origin) => authority.config.allowedOrigins?.includes(origin) === true,
    onError,
  })
  const { host, port, drainMs } = first
  const listener = await listenOnNode(serve, {
    host,
    port,
    drainMs,
    isBehindBalancer: true,
    failOpenRequests: () => dispatcher.close(),
  })
  shutdown.add(() => (dispatcher.drain(), listener.close()))
  keepUp(dispatcher, shutdown, options, onError)

  async function load(given: GatewayConfig | Promise<GatewayConfig>): Promise<object> {
    const config = await given
    checkConfig(config)
    const next = await loadAuthority(config, parts)
    await audit?.requireSameKey(auditOf(config))
    dispatcher.authority = authority = next
    await dispatcher.review()
    warn(log, settingWarnings(config, next.parties))
    warnOfRules(config, dispatcher.sharedHub, log).catch(onError)
    return { ...config, audit: auditOf(config) }
  }
  return {
    id: authority.parties.id,
    url: listener.origin + PATH,
    reload: createReloader<object, GatewayConfig | Promise<GatewayConfig>>({
      first: { ...first, audit: auditSettings },
      fixed: NEED_RESTART,
      load,
      log,
    }),
  }
}

export async function serve(config: GatewayConfig, options: ServeOptions): Promise<Gateway> {
  options.signal?.throwIfAborted()
  const log = new Log(options.onLog)
  const shutdown = new Shutdown(options.signal, options.onError ?? log.error)
  const opened = await shutdown.closeOnFailure(open(config, options, log, shutdown))
  const controls = shutdown.controls()
  if (opened) return { ...opened, ...controls }
  await controls.closed
  throw await shutdown.requested
}
