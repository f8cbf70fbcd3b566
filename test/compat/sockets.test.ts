// What is new on sockets must not trouble a peer of the old release.
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test, vi } from 'vitest'
import { endedWith, flooder, numbered, socketPair } from '../transports/websocket/rig.js'
import { type Release, current, describeBothWays, old } from './releases.js'
import { TEXT, openFetchproxy } from './support.js'

const OK = [{ ok: true }, { ok: true }]

describeBothWays('sockets', (from, to) => {
  /** Each side gets the options of its release, whichever of them opens. */
  async function connect(forCurrent: object, forOld: object = {}) {
    const side = async (release: Release, id: string, peer: string) => ({
      ...(await release.party(id, peer, 'HS256')),
      peer,
      onMessage() {},
      ...(release === old ? forOld : forCurrent),
    })
    const [client, server] = [await side(from, 'client', 'server'), await side(to, 'server', 'client')]
    const [{ openChannel }, { acceptChannel }] = await Promise.all(
      [from, to].map(({ load }) => load('sealwire/websocket')),
    )
    const { near, far } = await socketPair()
    const [opener, acceptor] = [openChannel(near, client), acceptChannel(far, server)]
    await Promise.all([opener.opened, acceptor.opened])
    return from === current
      ? { ours: opener, theirs: acceptor, theirSocket: far }
      : { ours: acceptor, theirs: opener, theirSocket: near }
  }

  test('an old peer gets no signed ping or pong, and may stay silent', async () => {
    const { ours, theirs } = await connect({ heartbeatMs: 10 })
    await sleep(200)
    await theirs.send('handled after a pong would be due')
    theirs.close()
    expect([await ours.closed, await theirs.closed]).toEqual(OK)
  })

  test('one new side is enough to end the deadlock of two floods', async () => {
    const [near, far] = [flooder(20, 900_000), flooder(20, 900_000)]
    const { ours, theirs } = await connect({ onMessage: near.onMessage }, { onMessage: far.onMessage })
    await Promise.all([near.flood(ours), far.flood(theirs)])
    expect([near.replies, far.replies]).toEqual(Array(2).fill(numbered(20).map(Number)))
  })

  const SMALL = { windowBytes: 16_384, maxBacklogBytes: 65_536 }
  const echo = (data: unknown, _: unknown, channel: any) => channel.send(data)

  test('an old client that stops reading for a while does not make an echo server overflow', async () => {
    const received: unknown[] = []
    const onMessage = (data: unknown) => received.push(data) === 1 && sleep(1500)
    const { ours, theirs } = await connect({ ...SMALL, onMessage: echo }, { ...SMALL, onMessage })
    const messages = numbered(100).map((text, index) => text.padEnd(index % 10 ? 2000 : 20_000))
    for (const text of messages) await theirs.send(text)
    theirs.close()
    expect([await ours.closed, await theirs.closed]).toEqual(OK)
    expect(received).toEqual(messages)
  })

  test('a deadlock with an old peer that the backlog cannot end is reported', async () => {
    const { ours, theirs } = await connect(
      { ...SMALL, timeoutMs: 200, onMessage: echo },
      { windowBytes: 16_384, onMessage: echo },
    )
    for (const text of numbered(100, 4000)) theirs.send(text)
    expect(await ours.closed).toMatchObject({ error: { message: expect.stringContaining('Both sides') } })
  })

  test("an idle old peer gets the socket's own pings, so that a proxy keeps the connection", async () => {
    const { theirSocket } = await connect({ heartbeatMs: 10 })
    let pings = 0
    theirSocket.on('ping', () => pings++)
    await expect.poll(() => pings).toBeGreaterThan(5)
  })

  test('close() waits for an old reader that is slow, but not for one that is gone', async () => {
    const slow = await connect({ timeoutMs: 300 }, { onMessage: () => sleep(10) })
    numbered(80).forEach((text) => slow.ours.send(text))
    slow.ours.close()
    expect([await slow.ours.closed, await slow.theirs.closed]).toEqual(OK)

    const { ours, theirSocket } = await connect({ timeoutMs: 300 })
    theirSocket.pause()
    ours.close()
    expect(await ours.closed).toMatchObject({ error: { message: expect.stringContaining('silent') } })
  })

  test('the largest message is no smaller than it was', async () => {
    const { ours, theirs } = await connect({})
    const limits = [ours, theirs].map((channel) =>
      channel.send(new Uint8Array(2 ** 21)).catch(({ message }: Error) => message),
    )
    expect(await limits[0]).toBe(await limits[1])
    expect(await ours.closed).toMatchObject(endedWith('too_large'))
  })

  test("fetchproxy's idle channel stays open", async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] })
    onTestFinished(() => void vi.useRealTimers())
    const { generateIdentity } = await from.load('sealwire/fetchproxy')
    const side = async () => ({ identity: await generateIdentity(), pins: new Map(), approve: () => true })
    const { echo } = await openFetchproxy(from, to, [await side(), await side()])
    await echo(TEXT)
    for (let round = 0; round < 12; round++) await vi.advanceTimersByTimeAsync(10_000).then(() => sleep(20))
    expect(await echo(TEXT)).toBe(TEXT)
  })
})
