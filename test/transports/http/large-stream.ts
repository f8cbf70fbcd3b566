// One end of a stream of 1 GiB, in a process of its own. It reports how far its memory grew.
import { createServer } from 'node:http'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { createSignedFetch, nodeHandler } from 'sealwire/http'
import { nodeCrypto as crypto } from 'sealwire/node'
import { party } from '../../support/parties.js'

const [direction, origin] = process.argv.slice(2)
const CHUNK = Buffer.alloc(2 ** 16, 1)

// What counts is the memory that is held, and not how long V8 lets garbage lie.
setInterval(() => gc!({ type: 'minor' }), 5).unref()

function* chunks(bytes: number) {
  for (let sent = 0; sent < bytes; sent += CHUNK.length) yield CHUNK
}

async function count(body: any): Promise<number> {
  let bytes = 0
  for await (const chunk of body) bytes += chunk.length
  return bytes
}

const peakBytes = () => process.resourceUsage().maxRSS * 1024

if (!origin) {
  const options = { ...party('api', 'client', { crypto }, { crypto }), streamUploads: true }
  const server = createServer(
    nodeHandler(options, async (request: any, response: any) => {
      if (request.url === '/peak') response.end(String(peakBytes()))
      else if (request.method === 'PUT') response.end(String(await count(request)))
      else await pipeline(Readable.from(chunks(Number(request.url.slice(1)))), response)
    }),
  )
  server.listen(0, '127.0.0.1', () => process.send!((server.address() as any).port))
  process.on('disconnect', () => process.exit())
} else {
  const side = party('client', 'api', { crypto }, { crypto })
  const fetch = createSignedFetch({ ...side, recipient: 'api', streamUploads: true })
  async function pass(bytes: number): Promise<number> {
    if (direction === 'down') return count((await fetch(`${origin}/${bytes}`)).body)
    const body = (ReadableStream as any).from(chunks(bytes))
    return (await fetch(origin!, { method: 'PUT', body, duplex: 'half' } as RequestInit)).json()
  }
  const peaks = async () => [peakBytes(), await (await fetch(`${origin}/peak`)).json()]
  // Loads and compiles the code, which is not the stream's memory.
  await pass(2 ** 20)
  const before = await peaks()
  const bytes = await pass(2 ** 30)
  const [client, server] = (await peaks()).map((peak, index) => (peak - before[index]) / 2 ** 20)
  process.send!({ bytes, client, server }, () => process.exit())
}
