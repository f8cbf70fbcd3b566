// As in ../http/load.ts, the load is prepared bytes on bare sockets. Here an answer may be chunked, and of any size.
import type { Socket } from 'node:net'
import type { Contender } from '../comparison.js'
import { openSocket, serialise } from '../http/load.js'

export interface RunningGateway {
  url: URL
  /** Gives what goes on the wire for a message. */
  wrap(message: object): object | Promise<object>
  stop(): Promise<void>
}

interface Call {
  request: Buffer
  /** What the tool must echo. */
  text: string
}

const IN_FLIGHT = 32
const CALLS_PER_RUN = 1000
const VERSION = '2025-11-25'

/** Shakes hands, and gives the headers for the calls that follow. */
async function openSession({ url, wrap }: RunningGateway): Promise<[string, string][]> {
  const headers = new Headers({
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
  })
  async function post(message: object): Promise<void> {
    const body = JSON.stringify(await wrap({ jsonrpc: '2.0', ...message }))
    const response = await fetch(url, { method: 'POST', headers, body })
    const answer = await response.text()
    if (!response.ok) throw new Error(`The handshake failed: ${answer}`)
    const session = response.headers.get('mcp-session-id')
    if (session) headers.set('mcp-session-id', session)
  }
  const params = { protocolVersion: VERSION, capabilities: {}, clientInfo: { name: 'bench', version: '1' } }
  await post({ id: 0, method: 'initialize', params })
  headers.set('mcp-protocol-version', VERSION)
  await post({ method: 'notifications/initialized' })
  return [...headers]
}

function isComplete(response: string): boolean {
  if (response.endsWith('\r\n0\r\n\r\n')) return true
  const headEnd = response.indexOf('\r\n\r\n')
  const length = headEnd > 0 && /^content-length: (\d+)/im.exec(response.slice(0, headEnd))?.[1]
  return Boolean(length) && response.length >= headEnd + 4 + Number(length)
}

const isEcho = (response: string, text: string): boolean =>
  response.startsWith('HTTP/1.1 200') && response.includes('"result"') && response.includes(text)

/** Sends calls from the shared queue one at a time. */
function sendAll(socket: Socket, queue: Call[]): Promise<void> {
  return new Promise((resolve, reject) => {
    let call: Call | undefined
    let response = ''
    function sendNext(): void {
      response = ''
      call = queue.pop()
      if (call) socket.write(call.request)
      else resolve()
    }
    socket.on('error', reject).on('close', () => reject(new Error('The gateway hung up')))
    socket.on('data', (chunk: Buffer) => {
      response += chunk.toString('latin1')
      if (!isComplete(response)) return
      if (isEcho(response, call!.text)) sendNext()
      else reject(new Error(`A wrong answer: ${response}`))
    })
    sendNext()
  })
}

/** Requests are signed before the clock starts, so the time is the gateway's and its server's. */
export function underLoad(start: () => Promise<RunningGateway>): Contender {
  return async () => {
    const gateway = await start()
    const headers = await openSession(gateway)
    let ids = 0
    let queue: Call[] = []
    let sockets: Socket[] = []

    async function newCall(): Promise<Call> {
      const id = ++ids
      const text = `This is call ${id} of the benchmark.`
      const message = {
        jsonrpc: '2.0',
        id,
        method: 'tools/call',
        params: { name: 'echo', arguments: { text } },
      }
      return { request: serialise(gateway.url, headers, JSON.stringify(await gateway.wrap(message))), text }
    }
    return {
      operations: CALLS_PER_RUN,
      async prepare() {
        queue = []
        while (queue.length < CALLS_PER_RUN) queue.push(await newCall())
        globalThis.gc?.()
        // New ones, because a server closes those that wait through the other contenders' turns.
        const port = Number(gateway.url.port)
        sockets = await Promise.all(Array.from({ length: IN_FLIGHT }, () => openSocket(port)))
      },
      async run() {
        await Promise.all(sockets.map((socket) => sendAll(socket, queue)))
        for (const socket of sockets) socket.destroy()
      },
      close: gateway.stop,
    }
  }
}
