// Limits what peers can make a process hold before they have proved who they are. `ws` gathers a message of up to
// 100 MiB and raises no event until it is whole, so the bytes are counted on the connection beneath it.
import { SealwireError } from '../errors.js'
import { type WebSocketLike, isOpen } from './socket.js'
import { type Stranger, Strangers } from './strangers.js'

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
  /** Private too. `_maxPayload` is how far a message may inflate, or 0 for no limit. */
  _extensions?: { 'permessage-deflate'?: { _maxPayload: number } }
}

/** For all the sockets that this process has accepted. */
const MAX_HELD_BYTES = 32 * 1_048_576
/** What a socket, and each chunk and fragment that arrives on it, is taken to cost in memory besides its bytes. */
const SOCKET_BYTES = 2048
const CHUNK_BYTES = 256
const FRAGMENT_BYTES = 512
/** Enough for a usual hello that comes a byte at a time. One more is allowed for each `CHUNK_BYTES` of the limit. */
const MIN_FRAGMENTS = 1024

/** Follows the frame headers of RFC 6455 through a connection's chunks, for what costs more than its bytes. */
class FrameCounter {
  fragments = 0
  hasCompressed = false
  #header: number[] = []
  #skipBytes = 0

  read(chunk: Uint8Array): void {
    let at = this.#skipBytes
    while (at < chunk.length) {
      this.#header.push(chunk[at++]!)
      at += this.#takeHeader()
    }
    this.#skipBytes = at - chunk.length
  }

  /** Gives the size of the mask and the payload, or 0 until the length is whole. */
  #takeHeader(): number {
    const [flags, second, ...longLength] = this.#header as [number, ...number[]]
    if (second === undefined) return 0
    const length = second & 0x7f
    if (longLength.length < (length === 127 ? 8 : length === 126 ? 2 : 0)) return 0
    this.#header = []
    if (!(flags & 0x80)) this.fragments++
    if (flags & 0x40) this.hasCompressed = true
    return (
      (second & 0x80 ? 4 : 0) + (length < 126 ? length : longLength.reduce((sum, byte) => sum * 256 + byte))
    )
  }
}

const strangers = /* @__PURE__ */ new Strangers(MAX_HELD_BYTES)

/**
 * Cuts a `ws` socket that receives more than `maxBytes`, after telling `onDrop` why. Call the result once the peer is
 * proved. Until then the limit holds, even while the socket is closing. Other sockets show no unfinished message.
 */
export function limitUntilProved(
  socket: WsSocket,
  maxBytes: number,
  onDrop: (error: SealwireError) => void,
): () => void {
  const frames = new FrameCounter()
  const maxFragments = MIN_FRAGMENTS + Math.floor(maxBytes / CHUNK_BYTES)
  let receivedBytes = 0
  let chunks = 0
  let isLifted = false
  let restoreInflation: (() => void) | undefined
  const stranger: Stranger = {
    heldBytes: 0,
    drop: () => drop(new SealwireError('busy', 'Too many peers have yet to prove who they are')),
  }

  function start(): void {
    if (isLifted || typeof socket._socket?.off !== 'function') return
    socket._socket.on('data', count)
    socket.addEventListener('close', lift)
    if (!socket.url) strangers.add(stranger)
    strangers.charge(stranger, SOCKET_BYTES)
    const deflate = socket._extensions?.['permessage-deflate']
    if (!deflate) return
    const maxPayload = deflate._maxPayload
    deflate._maxPayload = Math.min(maxPayload || Infinity, maxBytes)
    restoreInflation = () => (deflate._maxPayload = maxPayload)
  }

  function count(chunk: Uint8Array): void {
    // The chunk that proved the peer still comes here.
    if (isLifted) return
    receivedBytes += chunk.length
    if (receivedBytes > maxBytes) return dropAsOver(`${maxBytes} bytes`)
    frames.read(chunk)
    if (frames.fragments > maxFragments) return dropAsOver(`${maxFragments} fragments`)
    const piecesBytes = ++chunks * CHUNK_BYTES + frames.fragments * FRAGMENT_BYTES
    const inflatedBytes = frames.hasCompressed ? maxBytes : 0
    strangers.charge(
      stranger,
      SOCKET_BYTES + receivedBytes + piecesBytes + inflatedBytes - stranger.heldBytes,
    )
  }

  function dropAsOver(limit: string): void {
    drop(new SealwireError('too_large', `The peer sent over ${limit} before it proved who it is`))
  }

  function drop(error: SealwireError): void {
    lift()
    onDrop(error)
    socket._socket!.destroy()
  }

  function lift(): void {
    isLifted = true
    restoreInflation?.()
    socket._socket?.off?.('data', count)
    strangers.remove(stranger)
  }

  if (isOpen(socket)) start()
  else socket.addEventListener('open', start)
  return lift
}
