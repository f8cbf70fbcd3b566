import type { Transport } from './sdk-types.js'
import type { SignedTransport } from './signed-transport.js'

/**
 * For the SDK's `serveStdio`, which puts a channel of its own between transport and server and drops `authInfo`
 * on the way. Returns the same server, whose handlers now get the verified sender.
 */
export function withAuthInfo<Server extends { connect(channel: Transport): Promise<void> }>(
  server: Server,
  transport: SignedTransport,
): Server {
  const connect = server.connect.bind(server)
  server.connect = async (channel) => {
    await connect(channel)
    const deliver = channel.onmessage
    channel.onmessage = (message, extra) => deliver?.(message, { ...extra, authInfo: transport.authInfo })
  }
  return server
}
