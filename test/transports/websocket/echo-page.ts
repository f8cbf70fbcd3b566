import { openChannel } from 'sealwire/websocket'
import { party } from '../../support/parties.js'

/** Waits for the server to close, with timers as slow as those of a tab that has long been hidden. */
export async function idle(url: string) {
  const unthrottled = setTimeout
  globalThis.setTimeout = ((task: () => void, ms: number) => unthrottled(task, Math.max(ms, 60_000))) as any
  const options = { ...party('client', 'server'), peer: 'server', onMessage() {} }
  return openChannel(new WebSocket(url), options).closed
}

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
