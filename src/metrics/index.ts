export type { MetricsOptions } from './labels.js'
export { type MeterLike, createOpenTelemetryMetrics } from './open-telemetry.js'
export { type PromClientLike, type PrometheusOptions, createPrometheusMetrics } from './prometheus.js'
