import { setTimeout as sleep } from 'node:timers/promises'
import type { Channel } from 'sealwire/websocket'
import { expect, test } from 'vitest'
import { connect, flooder, nextTurn, numbered } from './rig.js'

const SMALL = { windowBytes: 16_384, maxBacklogBytes: 262_144 }
const never = () => new Promise(() => {})

test.each<[string, number, number, object, (() => unknown)?]>([
  ['five messages of 900 KB', 5, 900_000, {}],
  ['many times the backlog', 1000, 1000, SMALL],
  ['in batches', 1000, 1000, { ...SMALL, batch: true }],
  ['with handlers that wait before they reply', 150, 4000, SMALL, () => sleep(2)],
  ['for long, with handlers that wait', 1500, 1000, SMALL, () => sleep(1)],
])('two sides that flood and await their replies finish: %s', async (_, count, bytes, options, pause) => {
  const [near, far] = [flooder(count, bytes, pause), flooder(count, bytes, pause)]
  const { client, server } = await connect({
    client: { ...options, onMessage: near.onMessage },
    server: { ...options, onMessage: far.onMessage },
  })
  await Promise.all([near.flood(client), far.flood(server)])
  client.close()
  expect([await client.closed, await server.closed]).toEqual([{ ok: true }, { ok: true }])
  expect([near.replies, far.replies]).toEqual(Array(2).fill(numbered(count).map(Number)))
})

test('two bursts that nearly fill the backlog finish', async () => {
  const [near, far] = [flooder(55, 900_000), flooder(55, 900_000)]
  const { client, server } = await connect({
    client: { onMessage: near.onMessage },
    server: { onMessage: far.onMessage },
  })
  for (const channel of [client, server]) for (const text of numbered(55, 900_000)) channel.send(`?${text}`)
  await expect.poll(() => near.replies.length + far.replies.length, { timeout: 20_000 }).toBe(110)
})

test.each([
  ['without a pause', () => {}],
  ['with pauses', nextTurn],
])('a loop that floods %s stays close to the handlers that answer it', async (_, pause) => {
  const sides = [flooder(600, 1000, () => sleep(1)), flooder(600, 1000, () => sleep(1))] as const
  const { client, server } = await connect({
    client: { windowBytes: 16_384, onMessage: sides[0].onMessage },
    server: { windowBytes: 16_384, onMessage: sides[1].onMessage },
  })
  let lead = 0
  await Promise.all(
    [client, server].map(async (channel, side) => {
      for (let number = 0; number < 600; number++) {
        await channel.send(`?${number}`.padEnd(1000))
        await pause()
        lead = Math.max(lead, number - sides[side]!.replies.length)
      }
    }),
  )
  expect(lead).toBeLessThan(150)
})

test('handlers that pause and then send many replies finish', async () => {
  let replies = 0
  async function onMessage(data: unknown, _: unknown, channel: Channel) {
    if (typeof data !== 'string') return void replies++
    await sleep(1)
    for (let count = 0; count < 10; count++) await channel.send(new Uint8Array(1000))
  }
  const { client, server } = await connect({
    client: { ...SMALL, onMessage },
    server: { ...SMALL, onMessage },
  })
  for (const text of numbered(4, 4000)) for (const channel of [client, server]) channel.send(text)
  await expect.poll(() => replies, { timeout: 20_000 }).toBe(80)
})

test('handlers that await several sends at once finish', async () => {
  let replies = 0
  function onMessage(data: unknown, _: unknown, channel: Channel) {
    if (typeof data !== 'string') return replies++
    return Promise.all([1, 2, 3].map(() => channel.send(new Uint8Array(1000))))
  }
  const { client, server } = await connect({
    client: { ...SMALL, onMessage },
    server: { ...SMALL, onMessage },
  })
  for (const text of numbered(12, 4000)) for (const channel of [client, server]) channel.send(text)
  await expect.poll(() => replies, { timeout: 5000 }).toBe(72)
})

test('handlers that wait for a send of an earlier call finish too', async () => {
  let replies = 0
  const side = () => {
    let previous: Promise<void> | undefined
    async function onMessage(data: unknown, _: unknown, channel: Channel) {
      if (typeof data !== 'string') return void replies++
      await previous
      previous = channel.send(new Uint8Array(4000))
    }
    return { ...SMALL, onMessage }
  }
  const { client, server } = await connect({ client: side(), server: side() })
  for (const text of numbered(6, 4000)) for (const channel of [client, server]) channel.send(text)
  await expect.poll(() => replies, { timeout: 30_000 }).toBe(12)
})

test('a loop that floods is still held back while both handlers are busy', async () => {
  const options = { ...SMALL, onMessage: never }
  const { client, server } = await connect({ client: options, server: options })
  await client.opened
  let sent = 0
  for (const channel of [client, server]) {
    const pour = async () => {
      for (; ; sent++) await channel.send(new Uint8Array(4000))
    }
    pour().catch(() => {})
  }
  await sleep(300)
  expect(sent).toBeLessThan(20)
})

test('a slow reader of many times the backlog does not make an echo server overflow', async () => {
  const received: unknown[] = []
  const { client } = await connect({
    client: { ...SMALL, onMessage: (data) => sleep(3).then(() => received.push(data)) },
    server: { ...SMALL, onMessage: (data, _, channel) => channel.send(data) },
  })
  const messages = numbered(300, 4000)
  for (const text of messages) await client.send(text)
  client.close()
  expect(await client.closed).toEqual({ ok: true })
  expect(received).toEqual(messages)
})

test.each([
  ['without a pause', () => {}],
  ['with pauses', () => sleep(1)],
])('an echo server waits for a client whose handler is stuck, and whose loop sends %s', async (_, pause) => {
  let echoed = 0
  const { client } = await connect({
    client: { ...SMALL, onMessage: never },
    server: { ...SMALL, onMessage: (data, _, channel) => channel.send(data).then(() => echoed++) },
  })
  const pour = async () => {
    for (; ; await pause()) await client.send(new Uint8Array(4000))
  }
  expect(await Promise.race([pour(), sleep(1500, 'waiting')])).toBe('waiting')
  expect(echoed).toBeLessThan(12)
})

test.each([
  ['one handler never stops', 1, Infinity],
  ['each reply is many times its request', 100, 1],
])(
  'replies that cannot fit end both sides at once, and the error says why: %s',
  async (_, count, replies) => {
    async function onMessage(_: unknown, __: unknown, channel: Channel) {
      for (let sent = 0; sent < replies; sent++) await channel.send(new Uint8Array(16_000))
    }
    const options = { ...SMALL, onMessage }
    const { client, server } = await connect({ client: options, server: options })
    for (const text of numbered(count)) for (const channel of [client, server]) channel.send(text)
    const error = { code: 'too_large', message: expect.stringContaining('Both sides') }
    const ends = Promise.all([client.closed, server.closed])
    expect(await Promise.race([ends, sleep(5000)])).toMatchObject([{ error }, { error }])
  },
)
