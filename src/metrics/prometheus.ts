import { optionChecker } from '../internal/option-names.js'
import { invalidArgument } from '../internal/options.js'
import type { Telemetry } from '../messaging/telemetry.js'
import { DESCRIPTION, LABEL_NAMES, type Labels, type MetricsOptions, countVerdicts } from './labels.js'

interface CounterLike {
  inc(labels: Labels): void
}

export interface RegistryLike {
  getSingleMetric(name: string): unknown
}

/** The part of the `prom-client` module that is used, so that the package need not be installed. */
export interface PromClientLike {
  Counter: new (settings: {
    name: string
    help: string
    labelNames: readonly string[]
    registers: never[]
  }) => CounterLike
  register: RegistryLike
}

/** What `createPrometheusMetrics` takes. */
export interface PrometheusOptions extends MetricsOptions {
  /** Default: prom-client's global registry. */
  registry?: RegistryLike
}

const checkPrometheusOptions = /* @__PURE__ */ optionChecker<PrometheusOptions>({
  senders: ['senderIds', 'allowedSenders'],
  registry: ['register', 'registers', 'registries'],
})

const NAME = 'sealwire_messages_total'

/**
 * Makes a receiver's `telemetry` that counts verdicts in the Prometheus counter `sealwire_messages_total`. Receivers
 * can share a registry.
 *
 * @example
 * ```ts
 * import client from 'prom-client'
 * import { createReceiver } from 'sealwire'
 * import { createPrometheusMetrics } from 'sealwire/metrics'
 *
 * const telemetry = createPrometheusMetrics(client, { senders: ['planner'] })
 * const receiver = createReceiver({ id: 'worker', keys, replayCache, telemetry })
 * ```
 */
export function createPrometheusMetrics(client: PromClientLike, options: PrometheusOptions = {}): Telemetry {
  checkPrometheusOptions(options)
  const registry = options.registry ?? client?.register
  if (typeof client?.Counter !== 'function' || typeof registry?.getSingleMetric !== 'function')
    throw invalidArgument(
      "Pass the module, as in import client from 'prom-client', and any registry as { registry }",
    )
  const counter =
    (registry.getSingleMetric(NAME) as CounterLike | undefined) ??
    new client.Counter({
      name: NAME,
      help: DESCRIPTION,
      labelNames: LABEL_NAMES,
      registers: [registry as never],
    })
  return countVerdicts((labels) => counter.inc(labels), options)
}
