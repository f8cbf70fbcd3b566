import { invalidArgument, isRecord } from '../internal/options.js'

interface WebStreams {
  readable: { getReader(): { read(): Promise<{ value?: Uint8Array }>; cancel(): Promise<void> } }
  writable: {
    getWriter(): { write(bytes: Uint8Array): Promise<void>; close(): Promise<void>; abort(): Promise<void> }
  }
}

interface NodeDuplex extends AsyncIterable<Uint8Array> {
  write(bytes: Uint8Array, done: (error?: Error | null) => void): unknown
  end(): unknown
  destroy(): unknown
}

/** A Node socket or other duplex stream, or a pair of web streams. */
export type ByteStream = NodeDuplex | WebStreams

export interface Channel {
  /** Gives `undefined` at the end. */
  read(): Promise<Uint8Array | undefined>
  write(bytes: Uint8Array): Promise<void>
  end(): unknown
  destroy(): void
}

function webChannel({ readable, writable }: WebStreams): Channel {
  const reader = readable.getReader()
  const writer = writable.getWriter()
  return {
    read: async () => (await reader.read()).value,
    write: (bytes) => writer.write(bytes),
    // Some streams finish closing only once the peer has closed too.
    end: () => writer.close().catch(() => {}),
    destroy: () => void Promise.allSettled([reader.cancel(), writer.abort()]),
  }
}

// `Duplex.toWeb` is no substitute: on Node 20 it hides the end of a half-open socket.
function nodeChannel(duplex: NodeDuplex): Channel {
  const chunks: AsyncIterator<Uint8Array, undefined> = duplex[Symbol.asyncIterator]()
  return {
    read: async () => (await chunks.next()).value,
    write: (bytes) =>
      new Promise((done, fail) => duplex.write(bytes, (error) => (error ? fail(error) : done()))),
    end: () => duplex.end(),
    destroy: () => void duplex.destroy(),
  }
}

export function channelOf(stream: ByteStream): Channel {
  if (isRecord(stream) && 'write' in stream) return nodeChannel(stream as NodeDuplex)
  if (isRecord(stream) && isRecord(stream.readable) && isRecord(stream.writable))
    return webChannel(stream as WebStreams)
  throw invalidArgument('stream must be a Node socket, or { readable, writable } web streams')
}
