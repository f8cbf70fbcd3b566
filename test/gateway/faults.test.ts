import { createConnection } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, describe, expect, onTestFinished, test } from 'vitest'
import { MIB, createRig, ended, eventually, hasExited, isRunning, rawServer, textOf } from './rig.js'

const rig = await createRig(onTestFinished)
afterAll(rig.remove)

const LARGE = { text: 'x'.repeat(900_000) }
/** The 64 MiB that may be in flight, and garbage that is not yet collected. */
const MAX_GROWTH_MIB = 250
const AN_ERROR = { error: { code: expect.any(Number) } }

async function start(settings = {}) {
  const gateway = await rig.startGateway(settings, rawServer())
  const [alice, bob] = [gateway.caller('alice'), gateway.caller('bob')]
  return { gateway, alice, bob, pid: textOf(await bob.call('pid')) }
}

/** Gives a function that waits until resident memory has stopped rising, and says how far it rose. */
function watchMemory({ residentMib }: { residentMib(): number }) {
  const before = residentMib()
  let [peak, roseAt] = [before, Date.now()]
  const timer = setInterval(() => {
    const now = residentMib()
    if (now > peak + 1) [peak, roseAt] = [now, Date.now()]
  }, 10)
  onTestFinished(() => clearInterval(timer))
  return async () => {
    roseAt = Date.now()
    await eventually('steady memory', () => Date.now() - roseAt > 500)
    return peak - before
  }
}

describe.skipIf(process.platform !== 'linux')('memory', () => {
  test('900 KB calls, ten at a time, fit in a heap of 256 MiB', async () => {
    const { gateway, alice } = await start()
    let left = 320
    async function keepCalling() {
      while (left-- > 0) expect(textOf(await alice.call('length', LARGE))).toBe('900000')
    }
    const outcomes = await Promise.allSettled(Array.from({ length: 10 }, keepCalling))
    expect(gateway.output.stderr).not.toContain('out of memory')
    expect(outcomes.filter(({ status }) => status === 'rejected')).toEqual([])
  })

  test('calls to a server that has stopped reading do not pile up', async () => {
    const { gateway, alice } = await start()
    await alice.call('freeze')
    onTestFinished(async () => void (await gateway.stop('SIGKILL')))
    const denials: unknown[] = []
    // A caller's 32 MiB hold 37 of them.
    for (let count = 0; count < 60; count++) {
      const { sent, answer } = await alice.open('length', LARGE)
      answer().then((message) => denials.push(message?.error?.data?.denied), String)
      await sent
    }
    await eventually('20 denials', () => denials.length >= 20)
    expect(new Set(denials)).toEqual(new Set(['busy']))
  })

  test('nor do calls that are abandoned on the way to it', async () => {
    const { gateway, alice, bob } = await start()
    await alice.call('freeze')
    onTestFinished(async () => void (await gateway.stop('SIGKILL')))
    const growth = watchMemory(gateway)
    for (let count = 0; count < 400 && !hasExited(gateway.child); count++) {
      const { sent, hangUp } = await alice.open('length', LARGE)
      await sent
      // A round trip, in which the gateway takes the call in.
      await bob.post('').response.then((response) => response.resume(), String)
      setTimeout(hangUp, 50)
    }
    expect(await growth()).toBeLessThan(MAX_GROWTH_MIB)
    expect(hasExited(gateway.child)).toBe(false)
  })

  test('300 strangers with unfinished bodies hold little, and keep no caller out', async () => {
    const { gateway, alice } = await start()
    const growth = watchMemory(gateway)
    const { port, host } = new URL(gateway.url)
    const body = Buffer.alloc(2 * MIB, ' ')
    const head = `POST /mcp HTTP/1.1\r\nhost: ${host}\r\ncontent-type: application/json\r\ncontent-length: ${body.length + 1}\r\n\r\n`
    const written = Array.from({ length: 300 }, () => {
      const socket = createConnection(Number(port), '127.0.0.1').on('error', () => {})
      onTestFinished(() => void socket.destroy())
      socket.resume().write(head)
      return new Promise((resolve) => socket.write(body, resolve))
    })
    // The gateway may leave their bytes unread.
    await Promise.race([Promise.all(written), sleep(3000)])
    expect.soft(await growth()).toBeLessThan(MAX_GROWTH_MIB)
    expect(textOf(await alice.call('length', LARGE))).toBe('900000')
  })

  test('a caller that never reads its large results holds little, and holds up no other', async () => {
    const { gateway, alice, bob, pid } = await start()
    for (let count = 0; count < 40; count++) await (await alice.open('big', { bytes: 12 * MIB })).sent
    expect(textOf(await bob.call('pid'))).toBe(pid)
    expect(await gateway.heldMib()).toBeLessThan(MAX_GROWTH_MIB)
    expect(textOf(await bob.call('big', { bytes: 4 * MIB })).length).toBe(4 * MIB)
  })
})

describe('one bad call fails alone', () => {
  test.each([
    ['by default', {}, 65 * MIB, MIB],
    ['with maxResultBytes', { maxResultBytes: 100_000 }, 101_000, 90_000],
  ])('an oversized result, %s', async (_, settings, tooMany, fewEnough) => {
    const { alice, bob, pid } = await start(settings)
    const held = await bob.begin('hold')
    for (const idFirst of [false, true])
      expect(await alice.call('big', { bytes: tooMany, idFirst })).toMatchObject(AN_ERROR)
    expect(textOf(await alice.call('pid'))).toBe(pid)
    expect(textOf(await alice.call('big', { bytes: fewEnough })).length).toBe(fewEnough)
    await alice.call('release')
    expect(textOf(await held.answer())).toBe('released')
  })

  test('an answer of result: null', async () => {
    const { alice, pid } = await start()
    expect(await alice.call('null')).toMatchObject(AN_ERROR)
    expect(textOf(await alice.call('pid'))).toBe(pid)
  })

  test('a line of 11 MiB to connect', async () => {
    const { gateway, bob } = await start()
    const client = await rig.lineClient(gateway.connect())
    const held = client.call('hold', {}, 'held').catch((error) => error)
    await client.progressOf('held')
    expect(await client.call('length', { text: 'x'.repeat(11 * MIB) })).toMatchObject(AN_ERROR)
    await bob.call('release')
    expect(textOf(await held)).toBe('released')
    expect(textOf(await client.call('echo', { text: 'still here' }))).toBe('still here')
  })

  test('a batch to connect', async () => {
    const client = await rig.lineClient((await start()).gateway.connect())
    client.write('[{"jsonrpc":"2.0","id":9,"method":"ping"}]')
    expect(await client.answerTo(null)).toContain('batches')
  })

  test('a call that makes progress for ever', async () => {
    const { alice, pid } = await start({ maxCallMs: 2000 })
    expect(await (await alice.begin('drip')).answer()).toMatchObject(AN_ERROR)
    await eventually('its cancellation', async () => textOf(await alice.call('drips')) === '0')
    expect(textOf(await alice.call('pid'))).toBe(pid)
  })

  test('a call that a live server never answers', async () => {
    const { alice, pid } = await start({ callTimeoutMs: 2000 })
    expect(await alice.call('hang')).toMatchObject({ error: { code: -32603 } })
    expect(textOf(await alice.call('pid'))).toBe(pid)
  })
})

test("what a server logs to standard output does not swell the gateway's log", async () => {
  const { gateway, alice } = await start()
  const text = 'Listening\n{"level":30,"msg":"Handled a request"}\n'.repeat(500)
  expect(textOf(await alice.call('chatter', { text }))).toBe('done')
  await gateway.stop()
  await eventually('the end of its log', () => gateway.child.stderr.closed)
  expect(gateway.output.stderr.length).toBeLessThan(2 * text.length)
})

describe.skipIf(process.platform !== 'linux')("the server's processes", () => {
  async function startWithChild(settings = {}) {
    const started = await start(settings)
    const child = Number(textOf(await started.alice.call('spawn')))
    onTestFinished(() => void (isRunning(child) && process.kill(child)))
    expect(isRunning(child)).toBe(true)
    return { ...started, child }
  }

  test('one that stops reading is replaced, and its child ends', async () => {
    const { alice, pid, child } = await startWithChild({ callTimeoutMs: 2000 })
    await alice.call('freeze')
    expect(await alice.call('pid')).toMatchObject(AN_ERROR)
    await eventually('a new server', async () => (await alice.call('pid')).result)
    await Promise.all([ended(pid), ended(child)])
  })

  test('when it crashes, its child ends', async () => {
    const { alice, child } = await startWithChild()
    expect(await alice.call('die')).toMatchObject({ error: { code: -32000 } })
    await ended(child)
  })

  test('on SIGTERM, all of them end', async () => {
    const { gateway, pid, child } = await startWithChild()
    expect(await gateway.stop()).toBe(0)
    await Promise.all([ended(pid), ended(child)])
  })
})
