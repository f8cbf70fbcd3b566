import type { IncomingMessage, ServerResponse } from 'node:http'
import { linger } from '../../internal/http/node-linger.js'
import { sendAnswer } from '../../internal/http/node-output.js'
import type { Exchange } from '../../mcp/gateway/http.js'

/** A caller that takes none of its answer for this long is cut off. */
const STALL_MS = 60_000

/** `extraHeaders` go on the response. */
export function exchangeOnNode(
  request: IncomingMessage,
  response: ServerResponse,
  extraHeaders: Record<string, string> | undefined,
): Exchange {
  let head!: { status: number; headers: Record<string, string> }
  let isClosed = false
  /** The writes that have yet to reach the socket, oldest first. */
  const unsent: (() => void)[] = []
  const gone = new Promise<void>((resolve) =>
    response.on('close', () => {
      isClosed = true
      for (const done of unsent.splice(0)) done()
      if (!response.writableFinished) resolve()
    }),
  )

  function send(text: string, isLast: boolean): void {
    const { status, headers } = head
    if (status >= 400) {
      linger(request, response)
      return sendAnswer(response, { status, headers, body: text })
    }
    // Node would hold three copies of a string until the caller has read it.
    const isLarge = text.length > response.writableHighWaterMark
    const body = isLarge ? Buffer.from(text) : text
    if (!response.headersSent)
      response.writeHead(status, isLast ? { ...headers, 'content-length': Buffer.byteLength(body) } : headers)
    if (isLast) response.end(body)
    else response.write(body, () => unsent.shift()?.())
    if (isLarge || response.writableNeedDrain) response.setTimeout(STALL_MS)
  }

  return {
    method: request.method!,
    headers: request.headers,
    gone,
    read: (take) =>
      new Promise((resolve) => request.on('data', take).on('end', resolve).on('close', resolve)),
    start: (status, headers) =>
      void (head = { status, headers: extraHeaders ? { ...headers, ...extraHeaders } : headers }),
    write(text, isLast) {
      if (isClosed) return Promise.resolve()
      const sent = new Promise<void>((resolve) => unsent.push(resolve))
      send(text, isLast)
      return sent
    },
  }
}
