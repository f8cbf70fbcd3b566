import { AckPolicy, jetstream, jetstreamManager } from '@nats-io/jetstream'
import { connect, nanos } from '@nats-io/transport-node'
import { type ChildProcess, fork, spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest'
import { exampleFolder } from '../../support/example-folder.js'
import { party } from '../../support/parties.js'
import { findProgram, freePort, temporaryFolder } from '../../support/programs.js'
import { recordingHooks } from './recording-hooks.js'
import { publishSamples } from './samples.js'

const natsServer = findProgram('nats-server')
const PATIENCE = { timeout: 60_000 }

describe.skipIf(!natsServer)('on NATS JetStream', () => {
  let folder: ReturnType<typeof temporaryFolder>
  let server: ChildProcess
  let servers: string

  beforeAll(async () => {
    folder = temporaryFolder()
    const port = await freePort()
    servers = `127.0.0.1:${port}`
    server = spawn(natsServer!, ['-js', '-a', '127.0.0.1', '-p', String(port), '-sd', folder.path], {
      stdio: 'ignore',
    })
    await vi.waitFor(async () => (await connect({ servers })).close(), PATIENCE)
  })

  afterAll(async () => {
    server.kill('SIGKILL')
    await once(server, 'exit')
    folder.remove()
  })

  function startConsumer(nowMs: number, stallOn = '') {
    const args = [servers, join(folder.path, 'replay.db'), String(nowMs), stallOn]
    const child = fork(join(import.meta.dirname, 'nats-worker.ts'), args, { execArgv: ['--import', 'tsx'] })
    onTestFinished(() => void child.kill('SIGKILL'))
    const events: string[] = []
    child.on('message', (event: string) => events.push(event))
    return {
      child,
      events,
      saw: (event: string) => vi.waitFor(() => expect(events).toContain(event), PATIENCE),
    }
  }

  test('a consumer killed in mid-message loses nothing, and what it finished is not handled again', async () => {
    const connection = await connect({ servers })
    onTestFinished(() => connection.close())
    const manager = await jetstreamManager(connection)
    await manager.streams.add({ name: 'jobs', subjects: ['jobs'] })
    await manager.consumers.add('jobs', {
      durable_name: 'workers',
      ack_policy: AckPolicy.Explicit,
      ack_wait: nanos(500),
    })
    const publish = (body: Uint8Array) => jetstream(connection).publish('jobs', body)
    const { sender } = party('planner', 'worker')
    const sign = (content: string, ttlMs?: number) =>
      signQueueMessage(sender, { recipient: 'worker', content, ttlMs })
    const [finished, interrupted, shortLived] = [
      await sign('one'),
      await sign('two'),
      await sign('three', 1000),
    ]
    await publish(finished)
    await publish(interrupted)

    const startMs = Date.now()
    const first = startConsumer(startMs, 'two')
    await first.saw('started two')
    first.child.kill('SIGKILL')
    await once(first.child, 'exit')
    expect(first.events).toContain('handled #1')

    // The dead consumer's lease holds until the clock moves on.
    const second = startConsumer(startMs)
    await second.saw('retry #2')
    second.child.send(startMs + 61_000)
    await second.saw('handled #2')

    for (const body of [finished, interrupted, shortLived]) await publish(body)
    for (const event of ['duplicate #3', 'duplicate #4', 'dead expired', 'dead_letter #5'])
      await second.saw(event)
    expect(second.events.filter((event) => event.startsWith('started'))).toEqual(['started two'])
    expect(await manager.consumers.info('jobs', 'workers')).toMatchObject({
      num_pending: 0,
      num_ack_pending: 0,
    })
  })

  test('on default settings, a delayed job and one from a fast clock wait in the broker', async () => {
    const connection = await connect({ servers })
    onTestFinished(() => connection.close())
    const manager = await jetstreamManager(connection)
    await manager.streams.add({ name: 'later', subjects: ['later'] })
    await manager.consumers.add('later', { durable_name: 'workers', ack_policy: AckPolicy.Explicit })
    const broker = jetstream(connection)
    const { seen, hooks } = recordingHooks()
    const statuses: string[] = []
    const consume = createQueueConsumer(party('worker', 'planner').receiver, hooks)
    const messages = await (
      await broker.consumers.get('later', 'workers')
    ).consume({
      callback: (message) =>
        void consume(message.data).then((outcome) => {
          statuses.push(outcome.status)
          if (outcome.ack) message.ack()
          else message.nak(outcome.status === 'retry' ? outcome.retryAfterMs : 100)
        }),
    })
    onTestFinished(() => void messages.stop())
    const expectOutcomes = await publishSamples((body) => broker.publish('later', body))
    await expectOutcomes(() => seen)
    // A wait of 30 days that the broker misread would bring its job back without end.
    expect(statuses.length).toBeLessThan(20)
  })

  test('the worker of examples/queue runs a job once across a restart, and keeps what it refuses', async () => {
    const { path, start } = await exampleFolder(['planner'], { NATS_URL: servers })
    const connection = await connect({ servers })
    onTestFinished(() => connection.close())
    const manager = await jetstreamManager(connection)
    // The example's stream may have the name or the subject of an earlier test's.
    for (const name of await manager.streams.names().next()) await manager.streams.delete(name)

    const worker = start('queue/worker')
    await worker.prints('waiting for jobs')
    expect(await start('queue/planner').ended).toBe('')
    await worker.prints('planner: summarise report 7')
    await expect
      .poll(async () => (await manager.consumers.info('jobs', 'workers')).num_ack_pending, PATIENCE)
      .toBe(0)
    await worker.stop()

    const restarted = start('queue/worker')
    const job = await manager.streams.getMessage('jobs', { seq: 1 })
    for (const body of [job!.data, 'not signed']) await jetstream(connection).publish('jobs', body)
    await restarted.prints('refused: malformed')
    expect(await restarted.stop()).not.toContain('summarise')
    const letters = readdirSync(path).filter((name) => name.endsWith('.dead'))
    expect(letters.map((name) => readFileSync(join(path, name), 'utf8'))).toEqual(['not signed'])
  })
})
