import { openChannel } from 'sealwire/websocket'
import { party } from '../../support/parties.js'

/** Sends a text and some bytes, and gives what came back. */
export async function talk(url: string) {
  const received: unknown[] = []
  const channel = openChannel(new WebSocket(url), {
    ...party('client', 'server'),
    peer: 'server',
    onMessage: (data) => received.push(typeof data === 'string' ? data : [...data]),
  })
  channel.send('héllo 🙂')
  channel.send(Uint8Array.of(0, 255))
  channel.close()
  const end = await channel.closed
  return { received, end: end.ok ? 'ok' : end.error.code }
}
