// One signed POST to the gateway, and the verified messages that come back on it.
import { Members } from '../../../internal/json-members.js'
import { parseJson } from '../../../internal/json.js'
import { mismatch } from '../../../internal/fault.js'
import { LARGEST_MESSAGE_BYTES } from '../../../internal/limits.js'
import { type ErrorHook, isRecord } from '../../../internal/options.js'
import { type MessageCheck, open, seal } from '../../../mcp/carrier.js'
import { isModern } from '../../../mcp/gateway/eras.js'
import { modernHeaders } from '../../../mcp/gateway/headers.js'
import { type RpcError, idOf, isCall, isMessage, isRequest, respond } from '../../../mcp/json-rpc.js'
import type { JSONRPCErrorResponse, JSONRPCMessage, RequestId } from '../../../mcp/sdk-types.js'
import { GRANT_KEY, LISTENING, TRUSTED_KEYS_HEADER } from '../../../mcp/sessions.js'
import { unverifiedAnswer } from '../../../mcp/unverified-answer.js'
import type { Receiver } from '../../../messaging/receiver.js'
import type { Sender } from '../../../messaging/sender.js'
import { messagesIn, sendHttp } from '../http-client.js'
import { HUNG_UP, connectionProblem, refusalIn, statusProblem, withAdvice } from './advice.js'
import type { Credentials } from './credentials.js'

/** A message, and its text as it was written. */
export interface Written {
  message: JSONRPCMessage
  text: string
}

export interface Post extends Written {
  messageId: string
  correlationId?: string | undefined
  signal: AbortSignal
  /** Gets each verified message. A response comes with the `messageId` of its request. The next one waits for it. */
  onMessage(written: Written, answeredId: string | undefined): unknown
  /** Gets the error for a response that failed verification. */
  onUnverified(id: RequestId | undefined, error: RpcError): void
}

export interface ChannelParts {
  url: URL
  sender: Sender
  sessionId: string
  credentials(maxAgeMs?: number): Promise<Credentials>
  onError: ErrorHook
}

interface Exchange {
  post: Post
  /** It keeps the keys that it began with, until the gateway signs with a newer one. */
  receiver: Receiver
  /** What an unsigned error with a status of its own seems to say. */
  refusal: string | undefined
}

/** The gateway sends a comment four times as often. */
const SILENCE_MS = 60_000

function withGrant({ message, text }: Written, grant: string | undefined): string {
  if (grant === undefined || !isCall(message)) return text
  const members = Members.of(text)
  const params = members.child('params')
  return String(members.put('params', params.put('_meta', params.child('_meta').put(GRANT_KEY, grant))))
}

export class Channel {
  readonly #parts: ChannelParts

  constructor(parts: ChannelParts) {
    this.#parts = parts
  }

  /** Resolves when the exchange is over: with nothing if the gateway said 202, else with why no answer came, if none did. */
  async post(post: Post): Promise<string | undefined> {
    const { url, sender, sessionId, credentials } = this.#parts
    const { message, messageId, correlationId, signal } = post
    const { gatewayId: recipient, trustedKeys, grant, receiver } = await credentials()
    const exchange: Exchange = { post, receiver, refusal: undefined }
    const { carrier } = await seal(sender, message, {
      recipient,
      messageId,
      correlationId,
      content: withGrant(post, grant),
    })
    const headers = {
      ...(isRequest(message) && isModern(message) && modernHeaders(message.method, message.params)),
      [TRUSTED_KEYS_HEADER]: trustedKeys,
      // Only for a load balancer to route by.
      'mcp-session-id': sessionId,
    }
    const call = {
      method: 'POST',
      headers,
      body: JSON.stringify(carrier),
      signal,
      silenceMs: SILENCE_MS,
    } as const
    const response = await sendHttp(url, call).catch(connectionProblem)
    if (typeof response === 'string') return response
    const status = response.statusCode!
    try {
      for await (const text of messagesIn(response, 2 * LARGEST_MESSAGE_BYTES))
        await this.#take(exchange, text, status)
    } catch {
      return HUNG_UP
    }
    return status === 202 ? undefined : status === 200 ? HUNG_UP : (exchange.refusal ?? statusProblem(status))
  }

  async #take(exchange: Exchange, text: string, status: number): Promise<void> {
    const { credentials, onError } = this.#parts
    const { post } = exchange
    const carrier = parseJson(text)
    // The refusal of a response has the id `null`.
    if (isRecord(carrier) && carrier.id === null) delete carrier.id
    if (!isMessage(carrier)) return
    const check: MessageCheck = (message, { body }) =>
      !isCall(message) || body.correlationId === post.messageId
        ? undefined
        : mismatch('It was signed for another stream')
    let opened = await open(exchange.receiver, carrier, check)
    if (!opened.ok && (opened.code === 'bad_signature' || opened.code === 'unknown_key')) {
      const { receiver } = await credentials(100)
      opened = await open(receiver, carrier, check)
      if (opened.ok) exchange.receiver = receiver
    }
    if (opened.ok) {
      const { content, correlationId } = opened.envelope.body
      await post.onMessage(
        { message: opened.message, text: content },
        isCall(carrier) ? undefined : (correlationId ?? ''),
      )
    } else if (isCall(carrier) && carrier.method !== LISTENING) {
      onError(new Error(`Refused a message of the gateway: ${opened.message}`))
    } else if (status === 200 || opened.code !== 'missing_signature') {
      // Without its first notification, a session's stream is of no use.
      const answer = isCall(carrier) ? respond(idOf(post.message), { result: {} }) : carrier
      const { error } = unverifiedAnswer(answer, opened) as JSONRPCErrorResponse
      post.onUnverified(answer.id, withAdvice(error, opened.code))
    } else {
      exchange.refusal = refusalIn(carrier as JSONRPCErrorResponse, opened)
    }
  }
}
