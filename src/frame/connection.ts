import { SealwireError } from '../errors.js'
import { type BytesLike, NO_BYTES } from '../internal/bytes.js'
import { requireDuration, withDeadline } from '../internal/deadline.js'
import { optionChecker } from '../internal/option-names.js'
import { type ByteStream, channelOf } from './byte-stream.js'
import { FrameDecoder, type FrameDecoderOptions } from './frame-decoder.js'
import { type Frame, encodeFrame } from './frame.js'
import { Session, type SessionEvent } from './session.js'

/** What `openConnection` takes. */
export interface ConnectionOptions extends FrameDecoderOptions {
  /** How long the peer has to say hello. Default 10 seconds. */
  helloTimeoutMs?: number
}

/**
 * Sends and receives payloads as frames over a byte stream. Iterating gives each payload until the peer says bye, and
 * throws if the stream breaks or just stops.
 */
export interface Connection extends AsyncIterable<Uint8Array> {
  /** Resolves when the stream has taken the frame, so awaiting it respects backpressure. */
  send(payload: BytesLike): Promise<void>
  /** Says bye and ends this side. What the peer still sends can be read. */
  close(): Promise<void>
}

const checkConnectionOptions = /* @__PURE__ */ optionChecker<ConnectionOptions>({
  helloTimeoutMs: ['timeout', 'timeoutMs', 'handshakeTimeoutMs'],
  maxPayloadBytes: [],
})

/** A frame's type is its event's position here, counted from 1. */
const EVENTS: readonly SessionEvent[] = ['Hello', 'Data', 'Bye']

/**
 * Opens an AATP session over a byte stream, and resolves once both sides have said hello. It adds framing, not
 * security: send signed envelopes through it.
 *
 * @example
 * ```ts
 * import { connect } from 'node:net'
 * import { openConnection } from 'sealwire/frame'
 *
 * const connection = await openConnection(connect(7000, '127.0.0.1'))
 * await connection.send(wire)
 * for await (const payload of connection) console.log(await receiver.receive(payload))
 * ```
 */
export async function openConnection(
  stream: ByteStream,
  options: ConnectionOptions = {},
): Promise<Connection> {
  checkConnectionOptions(options)
  const timeoutMs = requireDuration('helloTimeoutMs', options.helloTimeoutMs ?? 10_000)
  const decoder = new FrameDecoder(options)
  const channel = channelOf(stream)
  const [outgoing, incoming] = [new Session(), new Session()]
  let unread: Iterator<Frame, undefined> = [].values()

  async function send(event: SessionEvent, payload: BytesLike): Promise<void> {
    const frame = encodeFrame(EVENTS.indexOf(event) + 1, payload)
    outgoing.apply(event)
    return channel.write(frame)
  }

  async function receive(): Promise<Uint8Array> {
    for (;;) {
      const frame = unread.next().value
      if (frame) {
        incoming.apply(EVENTS[frame.type - 1] ?? (`Type ${frame.type}` as SessionEvent))
        return frame.payload
      }
      const chunk = decoder.error ? undefined : await channel.read()
      if (!chunk) {
        decoder.end()
        throw new SealwireError('closed', 'The stream ended before the peer said bye')
      }
      unread = decoder.push(chunk).values()
    }
  }

  function abandon(error: unknown): never {
    channel.destroy()
    throw error
  }

  await withDeadline(Promise.all([send('Hello', NO_BYTES), receive()]), timeoutMs, 'The handshake').catch(
    abandon,
  )
  let closing: Promise<void> | undefined
  const isActive = (): boolean => incoming.state === 'Active'
  let readers = 0
  let readAhead: Promise<Uint8Array> | undefined

  /**
   * After `close`, reads the peer's bye even if nobody is iterating. A socket is freed only once it has been read
   * to the end.
   */
  function lookForBye(): void {
    if (!closing || readers > 0 || readAhead || !isActive()) return
    readAhead = receive().catch(abandon)
    // Not an unhandled rejection: the next reader gets the error.
    readAhead.catch(() => {})
  }

  return {
    send: (payload) => send('Data', payload),
    close: () =>
      (closing ??= send('Bye', NO_BYTES).then(() => {
        channel.end()
        lookForBye()
      })),
    async *[Symbol.asyncIterator]() {
      readers++
      try {
        while (isActive()) {
          const next = readAhead ?? receive().catch(abandon)
          readAhead = undefined
          const payload = await next
          if (isActive()) yield payload
        }
      } finally {
        readers--
        lookForBye()
      }
    },
  }
}
