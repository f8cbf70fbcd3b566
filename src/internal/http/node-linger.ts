// What linger.ts does, on Node's own request and response.
import { LINGER_MS } from './linger.js'
import { hasLastChunk } from './node-body.js'
import type { NodeRequest, NodeResponse } from './node-types.js'

/** Makes the next `end(body)` send its body at once, and end after `discarded`. */
export function endAfter(response: NodeResponse, discarded: Promise<void>): void {
  const { end } = response
  response.end = (body = '') => {
    if (!response.headersSent) response.setHeader('content-length', Buffer.byteLength(body))
    response.write(Buffer.from(body))
    void discarded.then(() => end.call(response))
    return response
  }
}

/** Call it before answering a request whose body may not have been read. */
export function linger(request: NodeRequest, response: NodeResponse): void {
  if (hasLastChunk(request) || request.destroyed) return
  const discarded = new Promise<void>((resolve) => {
    const timer = setTimeout(resolve, LINGER_MS)
    request.on('close', () => resolve(clearTimeout(timer)))
    request.on('end', () => resolve(clearTimeout(timer)))
    request.resume()
  })
  endAfter(response, discarded)
}
