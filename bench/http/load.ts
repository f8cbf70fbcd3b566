// The load is prepared bytes on bare sockets, which costs far less than answering it.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { type Socket, connect } from 'node:net'
import { backend } from 'sealwire'
import type { ServerKind } from './server.js'

export interface RunningServer {
  port: number
  stop(): void
}

export const startServer = (kind: ServerKind): Promise<RunningServer> => startChild('server.ts', kind)

/** Runs a server of this folder on the current backend. */
export async function startChild(file: string, argument: string): Promise<RunningServer> {
  const child = fork(new URL(file, import.meta.url), [argument, backend()], {
    execArgv: ['--import', 'tsx'],
  })
  const [port] = (await once(child, 'message')) as [number]
  return { port, stop: () => child.disconnect() }
}

export async function openSocket(port: number): Promise<Socket> {
  const socket = connect({ host: '127.0.0.1', port, noDelay: true })
  await once(socket, 'connect')
  return socket
}

export function serialise(url: URL, headers: Iterable<[string, string]>, body: string): Buffer {
  const lines = [...headers].map(([name, value]) => `${name}: ${value}\r\n`).join('')
  const start = `POST ${url.pathname}${url.search} HTTP/1.1\r\nhost: ${url.host}\r\n`
  return Buffer.from(`${start}${lines}content-length: ${Buffer.byteLength(body)}\r\n\r\n${body}`)
}

/** Sends requests from the shared queue one at a time. Each must be answered 200, with a body of this size. */
export function sendAll(socket: Socket, queue: Buffer[], bodyBytes: number): Promise<void> {
  return new Promise((resolve, reject) => {
    let awaitedBytes = 0
    function sendNext(): void {
      const request = queue.pop()
      if (request) return void socket.write(request)
      socket.off('data', onData)
      resolve()
    }
    function onData(chunk: Buffer): void {
      if (awaitedBytes === 0) {
        const statusLine = chunk.toString('latin1', 0, 12)
        if (statusLine !== 'HTTP/1.1 200') return reject(new Error(`The server answered ${statusLine}`))
        awaitedBytes = chunk.indexOf('\r\n\r\n') + 4 + bodyBytes
      }
      awaitedBytes -= chunk.length
      if (awaitedBytes < 0) reject(new Error('The server sent a body of another size'))
      if (awaitedBytes === 0) sendNext()
    }
    socket.on('data', onData)
    sendNext()
  })
}
