// Each server here has the default `maxPayload` of `ws`, 100 MiB.
import { once } from 'node:events'
import type { Socket } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { openExtensionSession, openServerSession } from 'sealwire/fetchproxy'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { expect, onTestFinished, test } from 'vitest'
import { WebSocket } from 'ws'
import { extensionOptions, serverOptions } from '../protocols/fetchproxy/peers.js'
import { party } from '../support/parties.js'
import { connect, listen } from '../transports/websocket/rig.js'

const MIB = 2 ** 20
const onMessage = () => {}
const [forServer, forExtension] = [await serverOptions(), await extensionOptions()]
const forOpener = { ...party('client', 'server'), peer: 'server', onMessage }

/** Each gives the error that ends it. */
const ROLES = {
  acceptChannel: (socket: WebSocket) =>
    acceptChannel(socket, { ...party('server', 'client'), onMessage }).closed.then((end: any) => end.error),
  openChannel: (socket: WebSocket) => openChannel(socket, forOpener).closed.then((end: any) => end.error),
  openServerSession: (socket: WebSocket) => openServerSession(socket, forServer).catch((error) => error),
  openExtensionSession: (socket: WebSocket) =>
    openExtensionSession(socket, forExtension).catch((error) => error),
}

async function serve(role: keyof typeof ROLES, options = {}) {
  const { server, url } = await listen(options)
  const visits: { tcp: Socket; ended: Promise<{ code: string }> }[] = []
  server.on('connection', (socket, request) =>
    visits.push({ tcp: request.socket, ended: ROLES[role](socket) }),
  )
  async function dial() {
    const socket = new WebSocket(url).on('error', () => {})
    onTestFinished(() => socket.terminate())
    await once(socket, 'open')
    return socket
  }
  return { url, visits, dial }
}

const closed = (tcp: Socket) => tcp.destroyed || once(tcp, 'close')

test.each<[keyof typeof ROLES, number]>([
  ['acceptChannel', 0.2],
  ['openChannel', 5.3],
  ['openServerSession', 0.4],
  ['openExtensionSession', 0.4],
])('%s reads less than %d MiB of a message that a stranger never finishes', async (role, mebibytes) => {
  const { visits, dial } = await serve(role)
  ;(await dial()).send(Buffer.alloc(8 * MIB), { fin: false })
  const { tcp, ended } = visits[0]!
  expect((await ended).code).toBe('too_large')
  await closed(tcp)
  expect(tcp.bytesRead).toBeLessThan(mebibytes * MIB)
})

test('a stranger that was refused cannot go on sending while the socket closes', async () => {
  const { visits, dial } = await serve('acceptChannel')
  const stranger = await dial()
  stranger.pause()
  stranger.send('no challenge')
  const { tcp, ended } = visits[0]!
  expect((await ended).code).toBe('malformed')
  stranger.send(Buffer.alloc(8 * MIB), { fin: false })
  await closed(tcp)
  expect(tcp.bytesRead).toBeLessThan(0.2 * MIB)
})

test('many strangers hold 32 MiB between them, and keep no genuine peer out', async () => {
  const earlier = await connect()
  await earlier.client.opened
  const { visits, dial } = await serve('openServerSession')
  for (let count = 0; count < 200; count++) (await dial()).send(Buffer.alloc(250_000), { fin: false })
  await expect.poll(() => visits.at(-1)!.tcp.bytesRead).toBeGreaterThan(250_000)
  const held = visits.reduce((sum, { tcp }) => sum + (tcp.destroyed ? 0 : tcp.bytesRead), 0)
  expect(held).toBeLessThan(32 * MIB)
  expect((await visits[0]!.ended).code).toBe('busy')

  for (const { client } of [earlier, await connect()]) {
    await client.send(new Uint8Array(1_000_000))
    client.close()
    expect(await client.closed).toEqual({ ok: true })
  }
})

function sendInFragments(send: WebSocket['send'], bytes: Buffer, options: object) {
  bytes.forEach((byte, at) => send(Buffer.of(byte), { fin: at === bytes.length - 1, ...options }, () => {}))
}

test.each(Object.keys(ROLES) as (keyof typeof ROLES)[])(
  '%s cuts a stranger that sends tiny fragments',
  async (role) => {
    const { visits, dial } = await serve(role, { maxFragments: 0 })
    const stranger = await dial()
    sendInFragments(stranger.send.bind(stranger), Buffer.alloc(role === 'openChannel' ? 30_000 : 4000), {
      fin: false,
    })
    expect(await Promise.race([visits[0]!.ended, sleep(5000)])).toMatchObject({ code: 'too_large' })
  },
)

test('fragments count towards the limit on all strangers', async () => {
  const { visits, dial } = await serve('acceptChannel')
  const first = Buffer.of(2, 0x81, 0, 0, 0, 0, 65)
  const fragments = Buffer.concat([first, ...Array(999).fill(Buffer.of(0, ...first.subarray(1)))])
  for (let count = 0; count < 100; count++) ((await dial()) as any)._socket.write(fragments)
  expect(await Promise.race([visits[0]!.ended, sleep(5000)])).toMatchObject({ code: 'busy' })
})

test('a hello may come a byte at a time', async () => {
  const { url } = await serve('acceptChannel')
  const socket = new WebSocket(url)
  const send = socket.send.bind(socket)
  socket.send = (data: any) => sendInFragments(send, Buffer.from(data), { binary: typeof data !== 'string' })
  expect(await openChannel(socket, forOpener).opened).toBe(true)
})

test("a stranger's message cannot inflate past the limit, and a proved peer's can", async () => {
  const { url, visits, dial } = await serve('acceptChannel', { perMessageDeflate: true })
  const stranger = await dial()
  stranger.send(Buffer.alloc(8 * MIB), { fin: false })
  expect(await Promise.race([once(stranger, 'close'), sleep(5000, [])])).toContain(1009)

  const channel = openChannel(new WebSocket(url), forOpener)
  await channel.send(new Uint8Array(1_000_000))
  channel.close()
  expect([await channel.closed, await visits[1]!.ended]).toEqual([{ ok: true }, undefined])
})

test('the longest ids fit in a hello, and a whole window may follow the answer at once', async () => {
  const [near, far] = ['報'.repeat(1024), '告'.repeat(1024)] as const
  const { client, server, atClient } = await connect({
    client: { ...party(near, far), peer: far },
    server: party(far, near),
  })
  for (let count = 0; count < 6; count++) server.send(new Uint8Array(1_000_000))
  server.close()
  expect(await client.closed).toEqual({ ok: true })
  expect(atClient.received).toHaveLength(6)
})
