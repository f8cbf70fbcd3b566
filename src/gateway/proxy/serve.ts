// The proxy: one of its two sides behind the shared listener, status pages and reload.
import type { RequestListener } from 'node:http'
import { sendAnswer } from '../../internal/http/node-output.js'
import { splitAt } from '../../internal/http/path.js'
import { invalidArgument } from '../../internal/options.js'
import { auditOf, openCallAudit } from '../audit.js'
import { listenOnNode } from '../listener.js'
import { Log } from '../log.js'
import type { ServerMetrics } from '../metrics.js'
import { OpenCalls } from '../open-calls.js'
import { createReloader } from '../reload.js'
import { Shutdown } from '../shutdown.js'
import { statusPages } from '../status-pages.js'
import { openReplayStore } from '../stores.js'
import type { LogEntry, ProxyAddress, ProxySummary, RunningProxy, StartProxyOptions } from '../types.js'
import { ClientSide } from './client-side.js'
import { loadSigner, summariseClient } from './client-signer.js'
import { type ProxyConfig, type ServiceConfig, readProxyConfig } from './config.js'
import { loadServiceParties } from '../delegation.js'
import { summariseService } from './service-guard.js'
import { ServiceSide } from './service-side.js'
import type { Operation, Side } from './side.js'

const NEED_RESTART = ['host', 'port', 'replayStore', 'audit', 'metrics', 'statusPrefix', 'drainMs']

type ServeOptions = StartProxyOptions & { onLog: (entry: LogEntry) => void }

export async function summarise(path: string, address: ProxyAddress): Promise<ProxySummary> {
  const config = await readProxyConfig(path, address)
  const { mode, host, port } = config
  const summary = await (mode === 'service' ? summariseService(config) : summariseClient(config))
  return { mode, host, port, ...summary }
}

async function openServiceSide(
  config: ServiceConfig,
  operation: Operation,
  shutdown: Shutdown,
  { onAuditHead }: ServeOptions,
): Promise<ServiceSide> {
  const onError = operation.log.error
  const parties = await loadServiceParties(config)
  const replay = await openReplayStore(config.replayStore, shutdown, onError)
  const auditSettings = auditOf(config)
  const audit = auditSettings && (await openCallAudit({ ...auditSettings, onAuditHead, onError }))
  shutdown.add(() => audit?.close())
  const side = new ServiceSide(config, parties, { ...operation, replay, audit })
  shutdown.add(() => side.close())
  return side
}

function routeTo(
  side: Side<ProxyConfig>,
  config: ProxyConfig,
  metrics: ServerMetrics | undefined,
): RequestListener {
  const pages = statusPages(config.statusPrefix, side.checks, metrics)
  return (request, response) => {
    const isRead = request.method === 'GET' || request.method === 'HEAD'
    const page = isRead && pages.get(splitAt('?', request.url!)[0])
    if (page && side.mayGetStatus(request)) return void page().then((answer) => sendAnswer(response, answer))
    if (metrics)
      response.on('close', () => response.headersSent && metrics.countResponse(response.statusCode))
    side.handle(request, response)
  }
}

async function open(
  path: string,
  options: ServeOptions,
  log: Log,
  shutdown: Shutdown,
): Promise<Pick<RunningProxy, 'id' | 'url' | 'reload'>> {
  const first = await readProxyConfig(path, options)
  const calls = new OpenCalls()
  const metrics = first.metrics ? (await import('../metrics.js')).createServerMetrics(calls) : undefined
  const operation = { log, calls, telemetry: metrics?.telemetry }
  const side: Side<ProxyConfig> =
    first.mode === 'service'
      ? await openServiceSide(first, operation, shutdown, options)
      : new ClientSide(await loadSigner(first, operation.telemetry), operation)
  const { host, port, drainMs } = first
  const failOpenRequests = (): void => calls.cutAll()
  const listener = await listenOnNode(routeTo(side, first, metrics), {
    host,
    port,
    drainMs,
    isBehindBalancer: true,
    failOpenRequests,
  })
  shutdown.add(listener.close)

  async function load(): Promise<ProxyConfig> {
    const config = await readProxyConfig(path, options)
    if (config.mode !== first.mode) throw invalidArgument('Restart to change between upstream and service')
    await side.reload(config)
    calls.cutForbidden()
    return config
  }
  const reload = createReloader({ first, fixed: NEED_RESTART, load, log })
  return { id: side.id, url: listener.origin, reload }
}

export async function serve(path: string, options: ServeOptions): Promise<RunningProxy> {
  const log = new Log(options.onLog)
  const shutdown = new Shutdown(options.signal, log.error)
  const opened = await shutdown.closeOnFailure(open(path, options, log, shutdown))
  return { ...opened, ...shutdown.controls() }
}
