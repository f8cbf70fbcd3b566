import { acceptChannel } from 'sealwire/websocket'
import { party } from '../../support/parties.js'

declare const WebSocketPair: any

const server = party('server', 'client')

function echo() {
  const [near, far] = Object.values<any>(new WebSocketPair())
  acceptChannel(far, {
    ...server,
    batch: true,
    windowBytes: 65_536,
    heartbeatMs: 200,
    onMessage: (data, _, channel) => channel.send(data),
  })
  far.accept()
  return new Response(null, { status: 101, webSocket: near } as any)
}

export class Echo {
  fetch() {
    return echo()
  }
}

export default {
  fetch: ({ url }: Request, { ECHO }: any) =>
    url.endsWith('/object')
      ? ECHO.get(ECHO.idFromName('one')).fetch(url, { headers: { upgrade: 'websocket' } })
      : echo(),
}
