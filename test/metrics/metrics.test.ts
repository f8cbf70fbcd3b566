import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics'
import client from 'prom-client'
import { createOpenTelemetryMetrics, createPrometheusMetrics } from 'sealwire/metrics'
import { expect, test } from 'vitest'
import { party } from '../support/parties.js'

const EXPECTED = [
  [1, { outcome: 'accepted', code: 'none', alg: 'HS256', sender: 'planner' }],
  [1, { outcome: 'rejected_replay', code: 'replayed', alg: 'HS256', sender: 'unverified' }],
  [1, { outcome: 'rejected_validation', code: 'malformed', alg: 'none', sender: 'unverified' }],
  [50, { outcome: 'rejected_missing_material', code: 'unknown_key', alg: 'HS256', sender: 'unverified' }],
]

const signAs = (id: string) =>
  party(id, 'worker').sender.sign({ recipient: 'worker', intent: 'TASK', content: 'x' })

async function traffic(telemetry: unknown) {
  const { receiver } = party('worker', 'planner', {}, { telemetry })
  const wire = await signAs('planner')
  const strangers = await Promise.all(Array.from({ length: 50 }, (_, index) => signAs(`stranger ${index}`)))
  for (const message of [wire, wire, 'junk', ...strangers]) await receiver.receive(message)
}

test('OpenTelemetry counts each verdict once, and invented senders add no series', async () => {
  const reader = new (class extends MetricReader {
    async onForceFlush() {}
    async onShutdown() {}
  })()
  await traffic(
    createOpenTelemetryMetrics(new MeterProvider({ readers: [reader] }).getMeter('test'), {
      senders: ['planner'],
    }),
  )
  const [metric] = (await reader.collect()).resourceMetrics.scopeMetrics[0]!.metrics
  expect(metric!.descriptor.name).toBe('sealwire.messages')
  expect(metric!.dataPoints.map(({ value, attributes }) => [value, attributes])).toEqual(EXPECTED)
})

test('so does Prometheus, in the registry that it is given', async () => {
  const registry = new client.Registry()
  await traffic(createPrometheusMetrics(client, { registry, senders: ['planner'] }))
  const { values } = await registry.getSingleMetric('sealwire_messages_total')!.get()
  expect(values.map(({ value, labels }) => [value, labels])).toEqual(EXPECTED)
  expect(client.register.getMetricsAsArray()).toEqual([])
})

test('receivers share a registry, and a sender that is not listed gets no label', async () => {
  await traffic(createPrometheusMetrics(client))
  await traffic(createPrometheusMetrics(client))
  expect(await client.register.metrics()).toContain(
    '{outcome="accepted",code="none",alg="HS256",sender="other"} 2',
  )
  client.register.clear()
})

test('mistakes throw at set-up', () => {
  expect(() => createOpenTelemetryMetrics(new MeterProvider() as any)).toThrow('getMeter')
  expect(() => createPrometheusMetrics(client.register as any)).toThrow('prom-client')
  expect(() =>
    createPrometheusMetrics(client, { registry: new client.Registry(), senders: 'a' as any }),
  ).toThrow('senders')
})
