import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { defineBinding } from 'sealwire/binding'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { createWebhookSigner, createWebhookVerifier, generateWebhookSecret } from 'sealwire/webhook'
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest'
import { party } from '../support/parties.js'
import { ROOT } from '../support/programs.js'
import { renewingStore } from '../support/renewing-store.js'

beforeEach(() => void vi.useFakeTimers())
afterEach(() => void vi.useRealTimers())

const pass = vi.advanceTimersByTimeAsync
const binding = defineBinding({ name: 'acme.test' })
const { sender } = party('planner', 'worker', { ttlMs: 86_400_000 })
const task = { recipient: 'worker', intent: 'TASK', content: 'job' } as const
const receiverOn = (replayCache: object) => party('worker', 'planner', {}, { replayCache }).receiver

/** Delivers one and the same message to a handler, and gives whether it may be acknowledged. */
type Deliver = (handler: (lease: any) => unknown) => Promise<boolean>

const USERS: Record<string, (store: any, terms: any) => Promise<Deliver>> = {
  async binding(store, { leaseMs, maxLeaseMs }) {
    const [receiver, wire] = [receiverOn(store), await binding.sign(sender, task)]
    return async (handler) => {
      const held = await binding.lease(receiver, wire, { leaseMs })
      return held.ok
        ? (await held.run(handler, { maxLeaseMs })).status !== 'failed'
        : held.code === 'replayed'
    }
  },
  async queue(store, terms) {
    const body = await signQueueMessage(sender, task)
    const consume = createQueueConsumer<(lease: unknown) => unknown>(receiverOn(store), {
      onMessage: (_content, _envelope, handler, lease) => handler(lease),
      onDeadLetter: () => expect.unreachable(),
      ...terms,
    })
    return async (handler) => (await consume(body, handler)).ack
  },
  async webhook(replayCache, terms) {
    const secret = generateWebhookSecret()
    const verifier = createWebhookVerifier({ name: 'orders', secret, replayCache, onError() {}, ...terms })
    return async (handler) => {
      const headers = await createWebhookSigner({ secret }).sign({ id: 'evt_1', body: '' })
      return (await verifier.handle('', headers, handler)).status === 204
    }
  },
}

describe.each(Object.entries(USERS))('the handler of a %s', (_, start) => {
  /** Starts a handler that runs until `finish` is called. */
  async function slow(store: object, terms: object = {}) {
    const deliver = await start(store, { leaseMs: 3000, ...terms })
    let done!: Promise<boolean>
    const running = await new Promise<{ lease: any; end(): void }>((started) => {
      done = deliver((lease) => new Promise<void>((end) => started({ lease, end })))
    })
    await pass(0)
    return { deliver, lease: running.lease, finish: () => (running.end(), done) }
  }

  test('never runs beside itself, however many leases it outlasts', async () => {
    const { deliver, lease, finish } = await slow(renewingStore())
    const second = vi.fn()
    for (let round = 0; round < 10; round++) {
      await pass(2900)
      expect(await deliver(second)).toBe(false)
    }
    expect([await finish(), await deliver(second), lease.signal.aborted]).toEqual([true, true, false])
    expect([second.mock.calls.length, vi.getTimerCount()]).toEqual([0, 0])
  })

  test.each([
    [{ maxLeaseMs: 10_000 }, 10_000],
    [{ leaseMs: 60_000 }, 3_600_000],
    [{ leaseMs: 7_200_000 }, 7_200_000],
  ])('with %j loses its lease after %i ms', async (terms, limitMs) => {
    const { deliver, lease } = await slow(renewingStore(), terms)
    const { signal } = lease
    await pass(limitMs - 1)
    expect([signal.aborted, await deliver(() => {})]).toEqual([false, false])
    await pass(2)
    expect(signal.reason).toMatchObject({ code: 'timeout' })
    expect([vi.getTimerCount(), await deliver(() => {})]).toEqual([0, true])
  })

  test('hears at once that the store gave its lease away, even if it asks only later', async () => {
    const { lease, finish } = await slow({ ...renewingStore(), renew: () => false })
    await pass(1000)
    expect([lease.signal.aborted, await finish()]).toEqual([true, true])
  })

  test.each([
    ['has no renew', undefined],
    ['is down', () => Promise.reject(new Error('down'))],
    ['throws', () => expect.unreachable()],
    ['hangs', () => new Promise(() => {})],
  ])('hears that its lease lapsed, if the store %s', async (_, renew) => {
    const { lease, finish } = await slow({ ...renewingStore(), renew })
    await pass(2999)
    expect(lease.signal.aborted).toBe(false)
    await pass(1)
    expect([lease.signal.aborted, await finish()]).toEqual([true, true])
  })

  test('keeps its lease through one failed renewal', async () => {
    const store = renewingStore()
    vi.spyOn(store, 'renew').mockRejectedValueOnce(new Error('down'))
    const { lease, deliver } = await slow(store)
    await pass(9000)
    expect([lease.signal.aborted, await deliver(() => {})]).toEqual([false, false])
  })

  test('starts no timer if it returns at once', async () => {
    const timers = vi.spyOn(globalThis, 'setTimeout')
    for (const handler of [() => {}, async () => {}, () => Promise.reject(new Error('no'))])
      await (
        await start(renewingStore(), { leaseMs: 3000 })
      )(handler)
    expect(timers).not.toHaveBeenCalled()
    timers.mockRestore()
  })

  test.each([
    ['claimed', false],
    ['claimed_uncertain', true],
  ])('is told whether this may be a repeat, when the store says %s', async (status, mayBeRepeat) => {
    const { lease, finish } = await slow({ ...renewingStore(), claim: () => status })
    expect([lease.mayBeRepeat, await finish()]).toEqual([mayBeRepeat, true])
  })

  test('needs a limit no shorter than its lease', async () => {
    await expect(async () =>
      (await start(renewingStore(), { leaseMs: 3000, maxLeaseMs: 2999 }))(() => {}),
    ).rejects.toThrow('maxLeaseMs')
  })
})

test('a bare lease is not renewed', async () => {
  const [receiver, wire] = [receiverOn(renewingStore()), await binding.sign(sender, task)]
  await binding.lease(receiver, wire, { leaseMs: 3000 })
  await pass(3001)
  expect((await binding.lease(receiver, wire, { leaseMs: 3000 })).ok).toBe(true)
})

test('a lease that is being renewed keeps no process alive', async () => {
  vi.useRealTimers()
  const program = `
    import { createReplayGuard } from 'sealwire/binding'
    const guard = createReplayGuard({ replayCache: { claim: () => 'claimed', renew: () => true } })
    const held = await guard.lease({ expiresAtMs: Date.now() + 3_000_000 }, Date.now(), 3_000_000)
    held.run(() => new Promise(() => console.log('started')))`
  const options = { cwd: ROOT, timeout: 60_000 }
  const run = promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], options)
  expect((await run).stdout).toBe('started\n')
})
