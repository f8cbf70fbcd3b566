// Limits what peers can make a process hold before they have proved who they are. `ws` gathers a message of up to
// 100 MiB and raises no event until it is whole, so the bytes are counted on the connection beneath it.
import { SealwireError } from '../errors.js'
import { type WebSocketLike, isOpen } from './socket.js'

interface Connection {
  on(type: 'data', listener: (chunk: Uint8Array) => void): void
  off(type: 'data', listener: (chunk: Uint8Array) => void): void
  destroy(): void
}

interface WsSocket extends WebSocketLike {
  /** Only on a socket that this process dialled. */
  url?: string
  /** Private to `ws`, which has no public way to it. A test fails if that changes. */
  _socket?: Connection | null
}

interface Stranger {
  heldBytes: number
  drop(error: SealwireError): void
}

/** For all the sockets that this process has accepted. */
const MAX_HELD_BYTES = 32 * 1_048_576
/** What a socket, and each piece that arrives on it, is taken to cost in memory besides its bytes. */
const SOCKET_BYTES = 2048
const CHUNK_BYTES = 256

/** Oldest first. */
const strangers = /* @__PURE__ */ new Set<Stranger>()
let heldBytes = 0

/** Drops the oldest to make room, since a genuine peer proves itself quickly. */
function charge(stranger: Stranger, bytes: number): void {
  if (!strangers.has(stranger)) return
  stranger.heldBytes += bytes
  heldBytes += bytes
  for (const oldest of strangers) {
    if (heldBytes <= MAX_HELD_BYTES) return
    oldest.drop(new SealwireError('busy', 'Too many peers have yet to prove who they are'))
  }
}

/**
 * Cuts a `ws` socket that receives more than `maxBytes`, after telling `onDrop` why. Call the result once the peer is
 * proved. Until then the limit holds, even while the socket is closing. Other sockets show no unfinished message.
 */
export function limitUntilProved(
  socket: WsSocket,
  maxBytes: number,
  onDrop: (error: SealwireError) => void,
): () => void {
  let receivedBytes = 0
  const stranger: Stranger = { heldBytes: 0, drop }

  function start(): void {
    if (typeof socket._socket?.off !== 'function') return
    socket._socket.on('data', count)
    socket.addEventListener('close', lift)
    if (!socket.url) strangers.add(stranger)
    charge(stranger, SOCKET_BYTES)
  }

  function count({ length }: Uint8Array): void {
    receivedBytes += length
    if (receivedBytes <= maxBytes) return charge(stranger, length + CHUNK_BYTES)
    drop(new SealwireError('too_large', `The peer sent over ${maxBytes} bytes before it proved who it is`))
  }

  function drop(error: SealwireError): void {
    lift()
    onDrop(error)
    socket._socket!.destroy()
  }

  function lift(): void {
    // `count` still gets the chunk that proved the peer.
    maxBytes = Infinity
    socket._socket?.off?.('data', count)
    if (strangers.delete(stranger)) heldBytes -= stranger.heldBytes
  }

  if (isOpen(socket)) start()
  else socket.addEventListener('open', start)
  return lift
}
