import { type Envelope, refuse, senderSettings, unbound } from '../../binding/index.js'
import { Fault, malformed } from '../../internal/fault.js'
import { parseJson } from '../../internal/json.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  type ErrorHook,
  invalidArgument,
  isRecord,
  requireBoolean,
  requireErrorHook,
  requireFunction,
} from '../../internal/options.js'
import { RejectionError, requestStatus } from '../../transports/grpc/status.js'
import {
  type JsonRpcRequest,
  type JsonRpcResponse,
  MCP_OPTIONS,
  type McpHandle,
  type McpOptions,
  OVERSIZED,
  errorText,
  internalErrorText,
  isRequest,
  mcpSigner,
} from './mcp-wire.js'
import { optionalId, taskFault } from './plain.js'

/** Answers one verified JSON-RPC request. What it gives for a notification is dropped. */
export type McpHandler = (
  request: JsonRpcRequest,
  envelope: Envelope,
) => MaybePromise<JsonRpcResponse | undefined>

/** What `wrapMcpServer` takes. */
export interface McpServerOptions extends McpOptions {
  /** Gets what the handler throws. Default `console.error`. */
  onError?: ErrorHook
  /** Answers a notification with an empty result, because 7h3's own client waits for one. Default `false`. */
  answerNotifications?: boolean
}

const NOT_JSON = /* @__PURE__ */ malformed('Parse error: the content is not JSON')
const NOT_REQUEST = /* @__PURE__ */ malformed('The content is not a JSON-RPC request')
const TOO_LONG = /* @__PURE__ */ new Fault('too_large', 'The line exceeds the maxBytes of serveMcpOverStdio')
const NO_RECIPIENT = /* @__PURE__ */ new Fault('wrong_recipient', 'A request must name its recipient')

const checkOptions = /* @__PURE__ */ optionChecker<McpServerOptions>({
  ...MCP_OPTIONS,
  onError: [],
  answerNotifications: [],
})

function readRequest(envelope: Envelope, peer: string | undefined): JsonRpcRequest | Fault {
  const fault = envelope.header.recipient === undefined ? NO_RECIPIENT : taskFault(envelope, peer)
  if (fault) return fault
  const request = parseJson(envelope.body.content)
  if (request === undefined) return NOT_JSON
  return isRequest(request) ? request : NOT_REQUEST
}

/**
 * Gives a function from a signed request to its signed reply. The handler sees only verified requests, each once.
 *
 * @example
 * ```ts
 * import { serveMcpOverStdio, wrapMcpServer } from 'sealwire/7h3'
 *
 * const handle = wrapMcpServer(({ id = null }) => ({ jsonrpc: '2.0', id, result: {} }), { sender, receiver })
 * serveMcpOverStdio(handle)
 * ```
 */
export function wrapMcpServer(handler: McpHandler, options: McpServerOptions): McpHandle {
  requireFunction('handler', handler)
  checkOptions(options)
  const sign = mcpSigner(options)
  const { receiver, answerNotifications = false } = options
  requireBoolean('answerNotifications', answerNotifications)
  const peer = optionalId('peerAgentId', options.peerAgentId)
  if (peer === undefined && senderSettings(options.sender).encrypts)
    throw invalidArgument(
      'A server that encrypts needs peerAgentId, since its refusals must have a recipient too',
    )
  const onError = requireErrorHook(options.onError)

  async function run(request: JsonRpcRequest, envelope: Envelope): Promise<string> {
    try {
      const response = await handler(request, envelope)
      if (request.id === undefined) return '{"jsonrpc":"2.0","id":null,"result":{}}'
      if (!isRecord(response))
        throw invalidArgument('The handler must give a JSON-RPC response for a request')
      return JSON.stringify(response)
    } catch (error) {
      onError(error)
      return internalErrorText(request.id)
    }
  }

  return async (wire) => {
    let header: Envelope['header'] | undefined
    let request: JsonRpcRequest | Fault | undefined
    function check(envelope: Envelope): true | Fault {
      header = envelope.header
      request = readRequest(envelope, peer)
      return request instanceof Fault ? request : true
    }
    const result =
      wire === OVERSIZED ? refuse(receiver, TOO_LONG) : await unbound.receive(receiver, wire, { check })
    const recipient = peer ?? header?.sender
    if (result.ok) {
      const isAnswered = answerNotifications || (request as JsonRpcRequest).id !== undefined
      const content = await run(request as JsonRpcRequest, result.envelope)
      return isAnswered
        ? sign({ intent: 'RESULT', content, recipient, correlationId: header!.messageId })
        : undefined
    }
    // A stranger does not learn which keys exist.
    const message = header ? result.message : requestStatus(new RejectionError(result)).details
    const content = errorText(null, request === NOT_JSON ? -32700 : -32600, message)
    // Only a request that can never run is named. Else a copy would earn a signed refusal of one that has run.
    return sign({
      intent: 'ERROR',
      content,
      recipient,
      correlationId: request instanceof Fault ? header!.messageId : undefined,
    })
  }
}
