import { setTimeout as sleep } from 'node:timers/promises'
import { nodeCrypto } from 'sealwire/node'
import type { Channel } from 'sealwire/websocket'
import { expect, test } from 'vitest'
import { connect, endedWith, flooder, numbered } from './rig.js'

const SMALL = { windowBytes: 16_384, maxBacklogBytes: 262_144 }
const never = () => new Promise(() => {})

test.each<[string, number, number, object, (() => unknown)?]>([
  ['five messages of 900 KB', 5, 900_000, {}],
  ['many times the backlog', 1000, 1000, SMALL],
  ['in batches', 1000, 1000, { ...SMALL, batch: true }],
  ['with handlers that wait before they reply', 150, 4000, SMALL, () => sleep(2)],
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

test('replies that no backlog could hold end the channel, and do not hang it', async () => {
  async function onMessage(_: unknown, __: unknown, channel: Channel) {
    for (;;) await channel.send(new Uint8Array(4000))
  }
  const options = { ...SMALL, timeoutMs: 200, onMessage }
  const { client, server } = await connect({
    crypto: nodeCrypto,
    client: options,
    server: { ...options, timeoutMs: 30_000 },
  })
  for (const channel of [client, server]) channel.send('start')
  expect(await client.closed).toMatchObject(endedWith('too_large'))
})
