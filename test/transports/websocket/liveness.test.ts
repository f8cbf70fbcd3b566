import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'
import { block, connect, endedWith, numbered } from './rig.js'

const OK = [{ ok: true }, { ok: true }]

function useFakeTimers() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
}

describe('the heartbeat', () => {
  test('by default, both sides notice a dead path after 30 to 45 seconds', async () => {
    useFakeTimers()
    const { client, server, near, far } = await connect()
    await Promise.all([client.opened, server.opened])
    const ends: unknown[] = []
    for (const channel of [client, server]) channel.closed.then((end) => ends.push(end))
    for (const socket of [near, far]) socket.pause()
    await vi.advanceTimersByTimeAsync(30_000)
    expect(ends).toEqual([])
    await vi.advanceTimersByTimeAsync(15_000)
    expect(ends).toMatchObject([endedWith('timeout'), endedWith('timeout')])
  })

  test("the socket's own pings and pongs are no sign of life, since anyone can send them", async () => {
    const { client, server, near, far } = await connect({
      server: { heartbeatMs: 20 },
      editClient: (frame, index) => (index < 2 ? [frame] : (near.ping(), near.pong(), [])),
    })
    expect(await client.opened).toBe(true)
    expect(await server.closed).toMatchObject(endedWith('timeout'))
    expect(far.readyState).not.toBe(far.OPEN)
  })

  test('outlasts a slow handler, a paused event loop, and a peer whose timers never fire', async () => {
    const { client, server } = await connect({
      client: { heartbeatMs: 3_600_000, onMessage: () => sleep(600) },
      server: { heartbeatMs: 100 },
    })
    await server.send('slow')
    await sleep(600)
    block(600)
    await sleep(200)
    client.close()
    expect([await client.closed, await server.closed]).toEqual(OK)
  })

  test.each(PROVIDERS)('goes out between handlers that never yield, on $name', async ({ crypto }) => {
    const framesSent: number[] = []
    const { client, serverFrames } = await connect({
      crypto,
      client: { heartbeatMs: 100, batch: true },
      server: { onMessage: () => (framesSent.push(serverFrames.length), block(110)) },
    })
    numbered(4).forEach((text) => client.send(text))
    client.close()
    expect(await client.closed).toEqual({ ok: true })
    expect(new Set(framesSent).size).toBe(4)
  })

  test('starts no timer that keeps the process alive', async () => {
    const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length
    const before = timers()
    const { client, server } = await connect()
    await Promise.all([client.opened, server.opened])
    expect(timers()).toBeLessThanOrEqual(before)
  })
})

describe('close()', () => {
  test.each([false, true])('waits for a slow reader, with batch: %s', async (batch) => {
    const received: unknown[] = []
    const { client, server } = await connect({
      client: { timeoutMs: 150, batch },
      server: { onMessage: (data) => sleep(20).then(() => received.push(data)) },
    })
    numbered(100).forEach((text) => client.send(text))
    client.close()
    expect([await client.closed, await server.closed]).toEqual(OK)
    expect(received).toEqual(numbered(100))
  })

  test('waits for one handler that takes longer than timeoutMs, on either side', async () => {
    const { client, server } = await connect({
      client: { timeoutMs: 200, windowBytes: 1024, onMessage: (data) => data === '0' && sleep(500) },
      server: {
        onMessage: (_, __, channel) => sleep(500).then(() => numbered(20).map((text) => channel.send(text))),
      },
    })
    await client.send('slow')
    client.close()
    expect([await client.closed, await server.closed]).toEqual(OK)
  })

  test('gives up on a silent peer', async () => {
    const { client, far } = await connect({ client: { timeoutMs: 300 } })
    await client.opened
    far.pause()
    client.close()
    expect(await client.closed).toMatchObject({
      error: { code: 'timeout', message: 'Closing the channel failed: the peer was silent for 300 ms' },
    })
  })

  test('gives up on a peer that answers but handles nothing', async () => {
    const { client } = await connect({
      client: { timeoutMs: 200 },
      server: { onMessage: () => new Promise(() => {}) },
    })
    await client.send('stuck')
    client.close()
    expect(await client.closed).toMatchObject({
      error: { code: 'timeout', message: 'Closing the channel failed: no message was handled for 2000 ms' },
    })
  })
})
