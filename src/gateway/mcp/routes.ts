// What the gateway's port serves: MCP, and the status pages.
import type { RequestListener } from 'node:http'
import type { Answer } from '../../internal/http/answer.js'
import { linger } from '../../internal/http/node-linger.js'
import { sendAnswer } from '../../internal/http/node-output.js'
import { splitAt } from '../../internal/http/path.js'
import type { ErrorHook } from '../../internal/options.js'
import type { HttpServer } from '../../mcp/gateway/http.js'
import type { ServerMetrics } from '../metrics.js'
import { exchangeOnNode } from './node-exchange.js'

export const PATH = '/mcp'

export interface RouteParts {
  mcp: HttpServer
  pages: Map<string, () => Promise<Answer>>
  metrics: ServerMetrics | undefined
  allowsOrigin(origin: string): boolean
  onError: ErrorHook
}

const text = (status: number, body: string): Answer => ({
  status,
  headers: { 'content-type': 'text/plain' },
  body,
})

export function routeTo({ mcp, pages, metrics, allowsOrigin, onError }: RouteParts): RequestListener {
  return (request, response) => {
    const { method, headers } = request
    const { origin } = headers
    const [path] = splitAt('?', request.url!)
    const answer = (given: Answer): void => {
      linger(request, response)
      sendAnswer(response, given)
    }
    // MCP's rule against DNS rebinding. Only web pages send this header.
    if (origin !== undefined && !allowsOrigin(origin))
      return answer(text(403, 'A web page may call this gateway only if its origin is in allowedOrigins\n'))
    const page = (method === 'GET' || method === 'HEAD') && pages.get(path)
    if (page) return void page().then(answer)
    if (metrics)
      response.on('close', () => response.headersSent && metrics.countResponse(response.statusCode))
    if (path !== PATH) return answer(text(404, `MCP is served at ${PATH}\n`))
    const cors = origin === undefined ? undefined : { 'access-control-allow-origin': origin, vary: 'origin' }
    if (cors && method === 'OPTIONS') {
      const allowed = { 'access-control-allow-headers': headers['access-control-request-headers'] ?? '' }
      return answer({ status: 204, headers: { ...cors, ...allowed }, body: '' })
    }
    mcp.serve(exchangeOnNode(request, response, cors)).catch((error: unknown) => {
      onError(error)
      response.destroy()
    })
  }
}
