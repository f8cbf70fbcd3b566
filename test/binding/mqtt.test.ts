import { type MqttClient, connectAsync } from 'mqtt'
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createTestPair } from 'sealwire/testing'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { publish, subscribe } from '../../examples/mqtt/binding.js'
import { findProgram, freePort } from '../support/programs.js'
import { runExample } from '../support/run-example.js'

const mosquitto = findProgram('mosquitto')
const WAIT = { timeout: 20_000 }

describe.skipIf(!mosquitto)('the MQTT example, on Mosquitto', () => {
  let url: string
  let stop: () => unknown

  beforeAll(async () => {
    const port = await freePort()
    // Without a configuration file, it listens on loopback only.
    const broker = spawn(mosquitto!, ['-p', String(port)], { stdio: 'ignore' })
    stop = () => (broker.kill(), once(broker, 'exit'))
    url = `mqtt://127.0.0.1:${port}`
    await vi.waitFor(async () => (await connectAsync(url, { reconnectPeriod: 0 }, false)).endAsync(), WAIT)
  })
  afterAll(() => stop())

  async function connect(): Promise<MqttClient> {
    const client = await connectAsync(url)
    onTestFinished(() => client.endAsync())
    return client
  }

  test('prints the message', async () => {
    expect(await runExample('mqtt/main', { MQTT_URL: url })).toBe(
      'planner on jobs/reports: summarise report 7\n',
    )
  })

  test('refuses a moved, forged, plain or repeated message, and runs a failed one again', async () => {
    const { client: planner, server: worker } = await createTestPair()
    const [publisher, subscriber] = [await connect(), await connect()]
    await publisher.subscribeAsync('jobs/a')
    const seen = new Promise<Buffer>((resolve) => publisher.once('message', (_, wire) => resolve(wire)))
    await publish(publisher, planner.sender, { topic: 'jobs/a', recipient: worker.id, content: 'pay 10' })
    const wire = await seen
    expect(await worker.receiver.receive(wire)).toMatchObject({ code: 'wrong_capability' })

    const log: string[] = []
    for (const topic of ['jobs/b', 'jobs/a'])
      await subscribe(subscriber, worker.receiver, {
        topic,
        onMessage({ body }) {
          if (!log.includes('failed')) throw new Error('failed')
          log.push(`${topic} ${body.content}`)
        },
        onRejection: ({ code }) => log.push(code),
        onError: (error: any) => log.push(error.message),
      })
    const plain = await planner.sender.sign({
      recipient: worker.id,
      intent: 'TASK',
      content: '',
      correlationId: 'jobs/a',
    })
    const deliveries: [string, Uint8Array, string][] = [
      ['jobs/b', wire, 'binding_mismatch'],
      ['jobs/a', Buffer.from(wire.toString('latin1').replace('pay 10', 'pay 99'), 'latin1'), 'bad_signature'],
      ['jobs/a', plain, 'wrong_capability'],
      ['jobs/a', wire, 'failed'],
      ['jobs/a', wire, 'jobs/a pay 10'],
      ['jobs/a', wire, 'replayed'],
    ]
    for (const [index, [topic, bytes]] of deliveries.entries()) {
      await publisher.publishAsync(topic, Buffer.from(bytes), { qos: 1 })
      await vi.waitFor(() => expect(log).toHaveLength(index + 1), WAIT)
    }
    expect(log).toEqual(deliveries.map(([, , outcome]) => outcome))
  })
})
