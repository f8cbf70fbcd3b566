// Serves streams in a process of its own: /bytes/COUNT is 64 KiB chunks, and /events/COUNT is events of 50 bytes.
import { hash } from 'node:crypto'
import { once } from 'node:events'
import { type IncomingMessage, type ServerResponse, createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { type Backend, useBackend } from 'sealwire'
import { nodeHandler } from 'sealwire/http'
import { CHUNK_BYTES, type StreamSetup, eventAt, eventSigner, streamParty } from './streams.js'

const [setupText, chosenBackend] = process.argv.slice(2) as [string, Backend]
const setup = JSON.parse(setupText) as StreamSetup
useBackend(chosenBackend)

const chunk = crypto.getRandomValues(Buffer.alloc(CHUNK_BYTES))
const protect = setup.protection === 'fast-jwt' ? eventSigner(setup) : (event: string) => event

async function serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
  const [, kind, count] = request.url!.split('/')
  response.writeHead(200, {
    'content-type': kind === 'bytes' ? 'application/octet-stream' : 'text/event-stream',
  })
  for (let index = 0; index < Number(count); index++) {
    if (setup.protection === 'hash') hash('sha256', chunk)
    const hasRoom = response.write(kind === 'bytes' ? chunk : `${protect(eventAt(index))}\n`)
    if (!hasRoom) await once(response, 'drain')
  }
  response.end()
}

const listener =
  setup.protection === 'sealwire' ? nodeHandler(streamParty('api', 'client', setup), serve) : serve
const server = createServer({ keepAliveTimeout: 0 }, listener)
server.listen(0, '127.0.0.1', () => process.send!((server.address() as AddressInfo).port))
process.on('disconnect', () => process.exit())
