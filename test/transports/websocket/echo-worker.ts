import { acceptChannel } from 'sealwire/websocket'
import { party } from '../../support/parties.js'

declare const WebSocketPair: any

const server = party('server', 'client')

export default {
  fetch() {
    const [near, far] = Object.values<any>(new WebSocketPair())
    acceptChannel(far, {
      ...server,
      batch: true,
      windowBytes: 65_536,
      onMessage: (data, _, channel) => channel.send(data),
    })
    far.accept()
    return new Response(null, { status: 101, webSocket: near } as any)
  },
}
