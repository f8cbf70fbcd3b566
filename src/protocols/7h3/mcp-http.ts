// 7h3's MCP wrapper over HTTP: the body of a POST is the request's envelope, and the response's is the reply's.
import { SealwireError } from '../../errors.js'
import type { Bytes } from '../../internal/bytes.js'
import { Fault, tooLarge } from '../../internal/fault.js'
import { requireBodyLimit } from '../../internal/http/body.js'
import { peekNodeBody } from '../../internal/http/node-body.js'
import { linger } from '../../internal/http/node-linger.js'
import type { NodeRequest, NodeResponse } from '../../internal/http/node-types.js'
import { DEFAULT_MAX_BYTES } from '../../internal/limits.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  type ErrorHook,
  invalidArgument,
  optionalFunction,
  requireBoolean,
  requireErrorHook,
  requireFunction,
} from '../../internal/options.js'
import { discard, readAtMost } from '../../internal/read-stream.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import { type McpHandle, type McpSend, type McpWire, internalErrorText } from './mcp-wire.js'

interface BodyOptions {
  /** Set it with `wireFormat: 'binary'`. */
  binary?: boolean
  /** The largest body to read. Default 1 MiB. */
  maxBytes?: number
}

/** What `createHttpMcpHandler` takes. */
export interface HttpMcpHandlerOptions extends BodyOptions {
  /** Gets the errors that no client is told of. Default `console.error`. */
  onError?: ErrorHook
}

/** What `createHttpMcpClient` takes. */
export interface HttpMcpClientOptions extends BodyOptions {
  url: string | URL
  /** Sends the requests. Default: the global `fetch`. */
  fetchImpl?: (url: string, init: RequestInit) => Promise<Response>
  headers?: Record<string, string>
}

const BODY_OPTIONS = { binary: [], maxBytes: ['maxBodyBytes'] }
const checkHandlerOptions = /* @__PURE__ */ optionChecker<HttpMcpHandlerOptions>({
  ...BODY_OPTIONS,
  onError: [],
})
const checkClientOptions = /* @__PURE__ */ optionChecker<HttpMcpClientOptions>({
  ...BODY_OPTIONS,
  url: ['baseUrl', 'endpoint'],
  fetchImpl: ['fetch'],
  headers: [],
})

const typeOf = (wire: McpWire): string =>
  typeof wire === 'string' ? 'application/json' : 'application/octet-stream'

function bodyRules({ binary = false, maxBytes = DEFAULT_MAX_BYTES }: BodyOptions): {
  maxBytes: number
  toWire(body: Bytes): McpWire
} {
  requireBoolean('binary', binary)
  return {
    maxBytes: requireBodyLimit('maxBytes', maxBytes),
    toWire: (body) => (binary ? body : (decodeUtf8(body) ?? body)),
  }
}

/** Serves `wrapMcpServer`'s function as a listener for `node:http` or Express. A refusal has status 200, as in 7h3. */
export function createHttpMcpHandler(
  handle: McpHandle,
  options: HttpMcpHandlerOptions = {},
): (request: NodeRequest, response: NodeResponse) => void {
  requireFunction('handle', handle)
  checkHandlerOptions(options)
  const { maxBytes, toWire } = bodyRules(options)
  const onError = requireErrorHook(options.onError)

  async function answer(
    request: NodeRequest,
    response: NodeResponse,
  ): Promise<[status: number, body?: McpWire]> {
    if (request.method !== 'POST') return [405]
    try {
      const body = await peekNodeBody(request, response, maxBytes)
      if (body instanceof Fault) return [body.code === 'too_large' ? 413 : 400]
      const reply = await handle(toWire(body))
      return [reply === undefined ? 202 : 200, reply]
    } catch (error) {
      onError(error)
      return [500, internalErrorText()]
    }
  }

  return (request, response) =>
    void answer(request, response)
      .then(([status, body]) => {
        linger(request, response)
        response.statusCode = status
        if (status === 405) response.setHeader('allow', 'POST')
        if (body) response.setHeader('content-type', typeOf(body))
        response.end(body)
      })
      .catch(onError)
}

/** Makes a `send` for `wrapMcpClient` that posts each message to a URL. It follows no redirect. */
export function createHttpMcpClient(options: HttpMcpClientOptions): { send: McpSend } {
  checkClientOptions(options)
  const url = String(options?.url)
  if (!URL.canParse(url)) throw invalidArgument("url must be a whole URL, such as 'https://example.com/mcp'")
  const { maxBytes, toWire } = bodyRules(options)
  const post = optionalFunction('fetchImpl', options.fetchImpl) ?? fetch

  const send: McpSend = async (wire, call) => {
    const headers = new Headers(options.headers)
    if (!headers.has('content-type')) headers.set('content-type', typeOf(wire))
    const init = {
      method: 'POST',
      headers,
      body: wire as string | Bytes,
      redirect: 'manual',
      signal: call?.signal,
    } as const
    const { ok, status, body } = await post(url, init)
    if (!ok) {
      discard(body)
      throw new SealwireError(
        status === 413 ? 'too_large' : 'request_failed',
        `The MCP server answered with HTTP status ${status}`,
      )
    }
    const reply = await readAtMost(body, maxBytes)
    if (!reply) throw tooLarge(maxBytes).toError()
    return toWire(reply)
  }
  return { send }
}
