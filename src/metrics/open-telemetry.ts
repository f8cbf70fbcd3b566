import { optionChecker } from '../internal/option-names.js'
import { invalidArgument } from '../internal/options.js'
import type { Telemetry } from '../messaging/telemetry.js'
import { DESCRIPTION, type Labels, type MetricsOptions, countVerdicts } from './labels.js'

/** The part of an `@opentelemetry/api` `Meter` that is used, so that the package need not be installed. */
export interface MeterLike {
  createCounter(
    name: string,
    options: { description: string; unit: string },
  ): { add(value: number, attributes: Labels): void }
}

const checkMetricsOptions = /* @__PURE__ */ optionChecker<MetricsOptions>({
  senders: ['senderIds', 'allowedSenders'],
})

/**
 * Makes a receiver's `telemetry` that counts verdicts in the OpenTelemetry counter `sealwire.messages`.
 *
 * @example
 * ```ts
 * import { metrics } from '@opentelemetry/api'
 * import { createReceiver } from 'sealwire'
 * import { createOpenTelemetryMetrics } from 'sealwire/metrics'
 *
 * const telemetry = createOpenTelemetryMetrics(metrics.getMeter('sealwire'))
 * const receiver = createReceiver({ id: 'worker', keys, replayCache, telemetry })
 * ```
 */
export function createOpenTelemetryMetrics(meter: MeterLike, options: MetricsOptions = {}): Telemetry {
  checkMetricsOptions(options)
  if (typeof meter?.createCounter !== 'function')
    throw invalidArgument("Pass a meter, such as metrics.getMeter('sealwire')")
  const counter = meter.createCounter('sealwire.messages', { description: DESCRIPTION, unit: '{message}' })
  return countVerdicts((labels) => counter.add(1, labels), options)
}
