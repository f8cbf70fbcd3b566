// A planner and a worker talk over one WebSocket. Run with: node --import tsx examples/websocket.ts
import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { WebSocket, WebSocketServer } from 'ws'
import { planner, worker } from './planner-and-worker.js'

const server = new WebSocketServer({ host: '127.0.0.1', port: 0, maxPayload: 3 * 1_048_576 })
await once(server, 'listening')
const url = `ws://127.0.0.1:${(server.address() as AddressInfo).port}`

server.on('connection', (socket) => {
  acceptChannel(socket, {
    sender: worker.sender,
    receiver: worker.receiver,
    onMessage(data, { header }, channel) {
      const news = typeof data === 'string' ? `asked: ${data}` : `sent ${data.length} bytes`
      return channel.send(`${header.sender} ${news}`)
    },
  })
})

const channel = openChannel(new WebSocket(url), {
  sender: planner.sender,
  receiver: planner.receiver,
  peer: 'worker',
  onMessage: (data) => console.log(data),
})
await channel.send('summarise report 7')
await channel.send(Uint8Array.of(1, 2, 3))
channel.close()
console.log(await channel.closed) // { ok: true }

server.close()
