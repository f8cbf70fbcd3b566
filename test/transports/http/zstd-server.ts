// A handler that uses zstd whenever the request allows it, and a proxy that always does. It needs Node 24.
import { createServer } from 'node:http'
import zlib from 'node:zlib'
import { nodeHandler } from 'sealwire/http'
import { party } from '../../support/parties.js'

const compress = (zlib as any).zstdCompressSync

const signed = nodeHandler(party('api', 'client'), (request: any, response: any) => {
  const text = 'squeezed'.repeat(request.url.endsWith('large') ? 100_000 : 1)
  if (!request.headers['accept-encoding'].includes('zstd')) return response.end(text)
  response.setHeader('content-encoding', 'zstd').write(compress(text))
  // Chromium cannot undo zstd inside a stream's records, so the server does.
  if (request.url.endsWith('slow')) setTimeout(() => response.end(), 30)
  else response.end()
})

const server = createServer(async (request, response) => {
  if (request.url === '/') return response.setHeader('content-type', 'text/html').end('<p>')
  if (!request.url!.startsWith('/proxy') || request.headers.via) return signed(request, response)
  const headers = { 'x-7h3-envelope': request.headers['x-7h3-envelope'] as string, via: 'proxy' }
  const answer = await fetch(`http://${request.headers.host}${request.url}`, {
    headers: { ...headers, 'accept-encoding': 'identity' },
  })
  response.writeHead(answer.status, {
    'x-7h3-response': answer.headers.get('x-7h3-response')!,
    'content-encoding': 'zstd',
  })
  return response.end(compress(await answer.arrayBuffer()))
})
server.listen(0, '127.0.0.1', () => process.send!((server.address() as any).port))
