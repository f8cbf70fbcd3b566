// A Worker in the server's role: it makes one request, then closes with the answer as its reason.
import { generateIdentity, openServerSession } from 'sealwire/fetchproxy'
import { FETCH } from './samples.js'

export default {
  async fetch() {
    const identity = await generateIdentity()
    const [client, socket] = Object.values(new WebSocketPair())
    socket.accept()
    openServerSession(socket, {
      identity,
      pins: new Map(),
      approve: () => true,
      serverName: 'worker',
      version: '1',
      scope: { domains: ['example.com'] },
    })
      .then((session) => session.request('fetch', FETCH))
      .then(
        ({ body }) => socket.close(1000, body),
        (error) => socket.close(1011, error.code),
      )
    return new Response(null, { status: 101, webSocket: client })
  },
}
