import { type Envelope, senderSettings, unbound } from '../../binding/index.js'
import { createMessageId } from '../../envelope/create.js'
import { SealwireError } from '../../errors.js'
import { requireDuration, withDeadline } from '../../internal/deadline.js'
import { Fault, malformed, mismatch } from '../../internal/fault.js'
import { parseJson } from '../../internal/json.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, isRecord, requireFunction, requireId } from '../../internal/options.js'
import {
  type JsonRpcId,
  type JsonRpcRequest,
  type JsonRpcResponse,
  MCP_OPTIONS,
  type McpOptions,
  type McpSend,
  isRequest,
  mcpSigner,
} from './mcp-wire.js'
import { originFault } from './plain.js'

/** What `wrapMcpClient` takes. */
export interface McpClientOptions extends McpOptions {
  /** The server's id. */
  peerAgentId: string
  /** How long to wait for a reply. Default one minute. */
  timeoutMs?: number
}

/**
 * Sends one signed JSON-RPC request, and gives the response. It rejects unless the reply is the peer's answer to this
 * request. A notification gives nothing.
 */
export interface McpClient {
  (request: JsonRpcRequest & { id: JsonRpcId }): Promise<JsonRpcResponse>
  (request: JsonRpcRequest): Promise<JsonRpcResponse | undefined>
}

/** Made once, since the default reason for an abort takes a tenth of a call to make. */
const OVER = /* @__PURE__ */ new SealwireError('closed', 'The call is over')

const checkOptions = /* @__PURE__ */ optionChecker<McpClientOptions>({ ...MCP_OPTIONS, timeoutMs: [] })

function readReply(envelope: Envelope, peer: string, messageId: string): JsonRpcResponse | Fault {
  const { intent, content, correlationId } = envelope.body
  const fault = originFault(envelope, intent === 'ERROR' ? intent : 'RESULT', peer)
  if (fault) return fault
  const response = parseJson(content) as JsonRpcResponse | undefined
  if (!isRecord(response)) return malformed('The reply is not a JSON-RPC response')
  if (correlationId === messageId) return response
  const said: unknown = response.error?.message
  if (intent !== 'ERROR' || typeof said !== 'string')
    return mismatch('The reply was signed for another request')
  return new Fault(
    said === '7h3: too_large' ? 'too_large' : 'binding_mismatch',
    `The server refused a request, without saying which: ${said.slice(0, 200)}`,
  )
}

/**
 * Gives a function from a JSON-RPC request to its verified response. `send` carries the signed messages.
 *
 * @example
 * ```ts
 * import { createHttpMcpClient, wrapMcpClient } from 'sealwire/7h3'
 *
 * const { send } = createHttpMcpClient({ url: 'https://tools.example/mcp' })
 * const call = wrapMcpClient(send, { sender, receiver, peerAgentId: 'tools' })
 * const { result } = await call({ jsonrpc: '2.0', id: 1, method: 'tools/list' })
 * ```
 */
export function wrapMcpClient(send: McpSend, options: McpClientOptions): McpClient {
  requireFunction('send', send)
  checkOptions(options)
  const sign = mcpSigner(options)
  const { sender, receiver } = options
  const peer = requireId('peerAgentId', options.peerAgentId)
  const timeoutMs = requireDuration('timeoutMs', options.timeoutMs ?? 60_000)

  async function call(request: JsonRpcRequest): Promise<JsonRpcResponse | undefined> {
    if (!isRequest(request)) throw invalidArgument("A request needs jsonrpc: '2.0' and a method")
    const isNotification = request.id === undefined
    const messageId = createMessageId(senderSettings(sender).now())
    const wire = await sign({ intent: 'TASK', content: JSON.stringify(request), recipient: peer, messageId })
    const waiting = new AbortController()
    const sent = Promise.resolve(send(wire, { isNotification, signal: waiting.signal }))
    const reply = await withDeadline(sent, timeoutMs, 'The MCP call').finally(() => waiting.abort(OVER))
    if (isNotification) return undefined

    let response!: JsonRpcResponse | Fault
    const check = (envelope: Envelope): true | Fault =>
      (response = readReply(envelope, peer, messageId)) instanceof Fault ? response : true
    const result = await unbound.receive(receiver, reply ?? '', { check })
    if (result.ok) return response as JsonRpcResponse
    throw new SealwireError(result.code, result.message)
  }
  return call as McpClient
}
