// What a load balancer and a monitor ask of a server: /healthz, /readyz and /metrics.
import type { Answer } from '../internal/http/answer.js'
import type { ServerMetrics } from './metrics.js'

/** The parts that a server cannot work without, by name. */
export type ReadinessChecks = Record<string, () => boolean>

const page = (status: number, body: string, type = 'text/plain'): Answer => ({
  status,
  headers: { 'content-type': type, 'cache-control': 'no-store' },
  body,
})

function readiness(checks: ReadinessChecks): Answer {
  const failing = Object.keys(checks).filter((name) => !checks[name]!())
  return failing.length === 0 ? page(200, 'ready\n') : page(503, `not ready: ${failing.join(', ')}\n`)
}

/** Gives each page by its path. */
export function statusPages(
  prefix: string,
  checks: ReadinessChecks,
  metrics: ServerMetrics | undefined,
): Map<string, () => Promise<Answer>> {
  const pages = new Map([
    [`${prefix}/healthz`, async () => page(200, 'ok\n')],
    [`${prefix}/readyz`, async () => readiness(checks)],
  ])
  if (metrics)
    pages.set(`${prefix}/metrics`, async () => page(200, await metrics.text(), metrics.contentType))
  return pages
}
