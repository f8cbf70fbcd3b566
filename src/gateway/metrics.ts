import { Counter, Gauge, Registry } from 'prom-client'
import type { Telemetry } from '../messaging/telemetry.js'
import { createPrometheusMetrics } from '../metrics/index.js'

export interface ServerMetrics {
  telemetry: Telemetry
  countResponse(status: number): void
  contentType: string
  text(): Promise<string>
}

/** No label names a caller or a path, since anyone who reaches the port can read the metrics. */
export function createServerMetrics(calls: { readonly size: number }): ServerMetrics {
  const register = new Registry()
  const responses = new Counter({
    name: 'sealwire_responses_total',
    help: 'Responses, by HTTP status',
    labelNames: ['status'],
    registers: [register],
  })
  const open: Gauge = new Gauge({
    name: 'sealwire_open_calls',
    help: 'Calls that were admitted and have not ended',
    registers: [register],
    collect: () => open.set(calls.size),
  })
  return {
    telemetry: createPrometheusMetrics({ Counter, register }),
    countResponse: (status) => responses.inc({ status }),
    contentType: register.contentType,
    text: () => register.metrics(),
  }
}
