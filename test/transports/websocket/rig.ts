import { once } from 'node:events'
import { type Channel, type ChannelOptions, acceptChannel, openChannel } from 'sealwire/websocket'
import { onTestFinished } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { party } from '../../support/parties.js'

export type Frame = string | Buffer

export async function listen(options: object = {}) {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0, ...options })
  await once(server, 'listening')
  onTestFinished(() => {
    server.clients.forEach((socket) => socket.terminate())
    server.close()
  })
  return { server, url: `ws://127.0.0.1:${(server.address() as any).port}` }
}

/** The two ends of one real connection. */
export async function socketPair() {
  const { server, url } = await listen()
  const near = new WebSocket(url)
  const [[far]] = await Promise.all([once(server, 'connection'), once(near, 'open')])
  return { near, far: far as WebSocket }
}

/** Shows a socket's outgoing frames to `edit`, which gives the frames to send in their place. */
export function tap(socket: WebSocket, edit: (frame: Frame, index: number) => Frame[] = (frame) => [frame]) {
  const frames: Frame[] = []
  const send = socket.send.bind(socket)
  socket.send = (data: any) => {
    const frame = typeof data === 'string' ? data : Buffer.from(data)
    edit(frame, frames.push(frame) - 1).forEach((edited) => send(edited))
  }
  return frames
}

export function inbox() {
  const received: any[] = []
  const envelopes: any[] = []
  let wake = () => {}
  return {
    received,
    envelopes,
    onMessage(data: unknown, envelope: unknown) {
      received.push(data)
      envelopes.push(envelope)
      wake()
    },
    async until(count: number) {
      while (received.length < count) await new Promise<void>((resolve) => (wake = resolve))
    },
  }
}

interface Setup {
  crypto?: object
  client?: Partial<ChannelOptions>
  server?: Partial<ChannelOptions>
  editClient?: Parameters<typeof tap>[1]
}

/** A client's frames 0 and 1 are its challenge and its hello. */
export async function connect({ crypto, client, server, editClient }: Setup = {}) {
  const { near, far } = await socketPair()
  const [atClient, atServer] = [inbox(), inbox()]
  const [clientFrames, serverFrames] = [tap(near, editClient), tap(far)]
  const closeCode = new Promise((resolve) => near.on('close', resolve))
  return {
    near,
    far,
    atClient,
    atServer,
    clientFrames,
    serverFrames,
    closeCode,
    server: acceptChannel(far, {
      ...party('server', 'client', { crypto }, { crypto }),
      onMessage: atServer.onMessage,
      ...server,
    }),
    client: openChannel(near, {
      ...party('client', 'server', { crypto }, { crypto }),
      peer: 'server',
      onMessage: atClient.onMessage,
      ...client,
    }),
  }
}

export const endedWith = (code: string) => ({ ok: false, error: { code } })
export const nextTurn = () => new Promise((resolve) => setImmediate(resolve))

export const numbered = (count: number, padding = 0) =>
  Array.from({ length: count }, (_, index) => `${index}${' '.repeat(padding)}`)

/** Holds up the event loop, as a long computation does. */
export const block = (ms: number) => void Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)

/** One of two sides that both send `count` requests, and await their reply to each of the other's. */
export function flooder(count: number, bytes: number, beforeReply?: () => unknown) {
  const replies: number[] = []
  let finish!: () => void
  const finished = new Promise<void>((resolve) => (finish = resolve))
  return {
    replies,
    async onMessage(data: any, _: unknown, channel: Channel) {
      const number = Number.parseInt(data.slice(1))
      if (data[0] === '!') return void (replies.push(number) === count && finish())
      if (beforeReply) await beforeReply()
      await channel.send(`!${number}`.padEnd(bytes))
    },
    async flood(channel: Channel) {
      for (let number = 0; number < count; number++) await channel.send(`?${number}`.padEnd(bytes))
      await Promise.race([finished, channel.closed])
    },
  }
}
