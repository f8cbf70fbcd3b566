// Each server here has the default `maxPayload` of `ws`, 100 MiB.
import { once } from 'node:events'
import type { Socket } from 'node:net'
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

async function serve(role: keyof typeof ROLES) {
  const { server, url } = await listen()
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
