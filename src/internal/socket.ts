// What `ws` and the standard WebSocket (browsers, workerd, Deno, Bun) have in common.
import { SealwireError } from '../errors.js'
import type { Bytes } from './bytes.js'
import { invalidArgument } from './options.js'
import { decodeUtf8, encodeUtf8Into } from './utf8.js'

export interface SocketClosure {
  readonly code: number
  readonly reason: string
}

/** A `ws` socket or a standard `WebSocket`, described by shape. */
export interface WebSocketLike {
  readonly readyState: number
  /** workerd has none. */
  readonly bufferedAmount?: number
  binaryType?: string
  send(data: string | Bytes): void
  close(code?: number, reason?: string): void
  addEventListener(type: 'open' | 'error', listener: () => void): void
  addEventListener(type: 'message', listener: (event: { readonly data: unknown }) => void): void
  addEventListener(type: 'close', listener: (event: SocketClosure) => void): void
}

const CONNECTING = 0
const OPEN = 1
const CLOSED = 3
const MAX_REASON_BYTES = 123

export const isOpen = (socket: WebSocketLike): boolean => socket.readyState === OPEN

export const socketClosed = (): SealwireError => new SealwireError('closed', 'The WebSocket is closed')

/** Checks a user's socket, and makes its binary messages arrive as bytes, which a `Blob` would only promise. */
export function adoptSocket(socket: WebSocketLike): WebSocketLike {
  if (typeof socket?.addEventListener !== 'function' || typeof socket.send !== 'function')
    throw invalidArgument("socket must be a standard WebSocket or one from the 'ws' package")
  // The default of `ws` is already bytes, and saves a copy.
  if (socket.binaryType !== 'nodebuffer') socket.binaryType = 'arraybuffer'
  // `ws` throws an error that nobody listens for, so one bad frame would end the process. A close event follows.
  socket.addEventListener('error', () => {})
  return socket
}

/** Rejects with `closed` if the socket closes first, or has closed. */
export function whenOpen(socket: WebSocketLike): Promise<void> {
  return new Promise((resolve, reject) => {
    if (socket.readyState !== CONNECTING) return isOpen(socket) ? resolve() : reject(socketClosed())
    socket.addEventListener('open', () => resolve())
    socket.addEventListener('error', () => reject(socketClosed()))
    socket.addEventListener('close', () => reject(socketClosed()))
  })
}

/**
 * Closes with a reason cut to fit the frame. Browsers refuse to send RFC 6455's own codes, other than 1000, so
 * there 1008 goes out as 4008, and so on.
 */
export function closeSocket(socket: WebSocketLike, code: number, reason: string): void {
  // workerd stays in CLOSING until this side answers the peer's close.
  if (socket.readyState === CLOSED) return
  const room = new Uint8Array(MAX_REASON_BYTES)
  const fitted = decodeUtf8(room.subarray(0, encodeUtf8Into(reason, room)))
  try {
    socket.close(code, fitted)
  } catch {
    socket.close(4000 + (code % 1000), fitted)
  }
}
