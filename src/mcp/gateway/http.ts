// Streamable HTTP without sessions: each POST stands on its own signature.
import { encodeBase64 } from '../../internal/base64.js'
import { mismatch } from '../../internal/fault.js'
import { readAtMost } from '../../internal/read-stream.js'
import { decodeUtf8, encodeUtf8 } from '../../internal/utf8.js'
import { type Call, HEADER_MISMATCH, claimedVersion, failure, idOf, isRequest, respond } from '../json-rpc.js'
import type { JSONRPCMessage } from '../sdk-types.js'
import type { Dispatcher, Verified } from './dispatcher.js'

const KEEP_ALIVE_MS = 15_000
const MAX_UNREAD_BYTES = 1_048_576
const NAMED_BY: Record<string, string> = {
  'tools/call': 'name',
  'prompts/get': 'name',
  'resources/read': 'uri',
}

/** From 2026-07-28, proxies may route by these headers, so they must say what was signed. */
function headersAgree(headers: Headers, call: Call): boolean {
  const version = claimedVersion(call)
  if (version === undefined || !isRequest(call)) return true
  if (headers.get('mcp-protocol-version') !== version || headers.get('mcp-method') !== call.method)
    return false
  const name = Object.hasOwn(NAMED_BY, call.method) ? call.params![NAMED_BY[call.method]!] : undefined
  if (typeof name !== 'string') return true
  const header = headers.get('mcp-name')
  return header === name || header === `=?base64?${encodeBase64(encodeUtf8(name))}?=`
}

function streamCall(dispatcher: Dispatcher, verified: Verified, disconnected: AbortSignal): Response {
  const unread = new AbortController()
  const signal = AbortSignal.any([disconnected, unread.signal])
  async function pump(stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const write = (text: string): void => void (signal.aborted || stream.enqueue(encodeUtf8(text)))
    const send = (carrier: JSONRPCMessage): void =>
      write(`event: message\ndata: ${JSON.stringify(carrier)}\n\n`)
    const keepAlive = setInterval(() => write(':\n\n'), KEEP_ALIVE_MS)
    const response = await dispatcher.serve(verified, {
      signal,
      // A caller that does not read loses progress, never its result.
      onProgress: (carrier) => void (stream.desiredSize! > 0 && send(carrier)),
    })
    clearInterval(keepAlive)
    if (response) send(response)
    if (!unread.signal.aborted) stream.close()
  }
  const body = new ReadableStream<Uint8Array>(
    { start: pump, cancel: () => unread.abort() },
    new ByteLengthQueuingStrategy({ highWaterMark: MAX_UNREAD_BYTES }),
  )
  return new Response(body, {
    headers: { 'content-type': 'text/event-stream', 'cache-control': 'no-cache, no-transform' },
  })
}

export async function serveHttp(dispatcher: Dispatcher, request: Request): Promise<Response> {
  if (request.method !== 'POST') return new Response(null, { status: 405, headers: { allow: 'POST' } })
  const limit = dispatcher.maxCarrierBytes
  const isOversized = Number(request.headers.get('content-length')) > limit
  // A body that breaks off reads as empty, which is a parse error.
  const bytes = isOversized ? undefined : await readAtMost(request.body, limit).catch(() => new Uint8Array())
  if (!bytes) return Response.json(dispatcher.refuseOversized().response, { status: 413 })

  const disagreement = mismatch('The MCP headers differ from the signed request')
  let disagreeing: Call | undefined
  const verdict = await dispatcher.verify(decodeUtf8(bytes), (call) => {
    if (!headersAgree(request.headers, call)) disagreeing = call
    return disagreeing && disagreement
  })
  if (disagreeing)
    return Response.json(respond(idOf(disagreeing), failure(HEADER_MISMATCH, disagreement.message)), {
      status: 400,
    })
  // MCP clients take a 401 as a call to start OAuth, and show a JSON-RPC error only if it comes with a 200.
  if (!verdict.ok)
    return Response.json(verdict.response, { status: verdict.answers === 'request' ? 200 : 400 })
  if (isRequest(verdict.call)) return streamCall(dispatcher, verdict, request.signal)
  await dispatcher.serve(verdict, {})
  return new Response(null, { status: 202 })
}
