import type { Transport } from './sdk-types.js'
import type { SignedTransport } from './signed-transport.js'

/**
 * Makes a server's handlers get the verified sender as `authInfo`, and returns the same server. Use it with the SDK's
 * `serveStdio`, which otherwise drops `authInfo`.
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
