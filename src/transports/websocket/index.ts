import { requireId } from '../../internal/options.js'
import { type WebSocketLike, adoptSocket } from '../../internal/socket.js'
import { SignedChannel } from './channel.js'
import { type Channel, type ChannelOptions, channelSettings } from './options.js'

export type { Channel, ChannelEnd, ChannelOptions } from './options.js'
export type { WebSocketLike } from '../../internal/socket.js'

/**
 * Starts a signed, ordered channel to `peer`, on a socket that is open or still connecting.
 *
 * @example
 * ```ts
 * import { openChannel } from 'sealwire/websocket'
 *
 * const channel = openChannel(socket, { sender, receiver, peer: 'worker', onMessage: (data) => console.log(data) })
 * await channel.send('hello')
 * ```
 */
export function openChannel(socket: WebSocketLike, options: ChannelOptions & { peer: string }): Channel {
  const settings = channelSettings(options)
  requireId('peer', settings.peer)
  return new SignedChannel(adoptSocket(socket), 'opener', settings)
}

/**
 * Answers `openChannel`, from `peer` or else from any sender that the receiver trusts. Call it as soon as the
 * socket exists: a WebSocket drops messages that nobody listens for.
 *
 * @example
 * ```ts
 * import { acceptChannel } from 'sealwire/websocket'
 * import { WebSocketServer } from 'ws'
 *
 * new WebSocketServer({ port: 8080 }).on('connection', (socket) => {
 *   acceptChannel(socket, { sender, receiver, onMessage: (data, _envelope, channel) => channel.send(data) })
 * })
 * ```
 */
export function acceptChannel(socket: WebSocketLike, options: ChannelOptions): Channel {
  const settings = channelSettings(options)
  return new SignedChannel(adoptSocket(socket), 'acceptor', settings)
}
