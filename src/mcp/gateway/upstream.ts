// One connection to an MCP server. The server sees none of the callers' ids.
import { SealwireError } from '../../errors.js'
import { type Timer, backgroundTimer } from '../../internal/deadline.js'
import { Members, onOneLine } from '../../internal/json-members.js'
import { parseJson } from '../../internal/json.js'
import { type ErrorHook, isRecord } from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import {
  CANCELLED,
  CONNECTION_CLOSED,
  type Call,
  INTERNAL_ERROR,
  PROGRESS,
  RATE_LIMITED,
  RESERVED_PREFIX,
  type Result,
  isCall,
  isMessage,
  isRequest,
} from '../json-rpc.js'
import type { RequestId } from '../sdk-types.js'
import { type Answer, SERVER_GONE, deny, fail } from './answer.js'
import type { Stop } from './stop.js'
import { type Routing, type TextTransport, Undelivered } from './text-transport.js'

export interface CallLimits {
  /** How long the server may be silent on a call. */
  callTimeoutMs: number
  /** How long a call may last, whatever its progress. */
  maxCallMs: number
}

export interface UpstreamParts {
  limits: CallLimits
  /** Gets the server's requests, and the notifications that belong to no open request. */
  onCall(call: Call, message: Members): void
  /** Called once, when the connection takes no more requests although it was not closed. */
  onLost(reason: string): void
  onError: ErrorHook
}

export interface RequestOptions extends Pick<Routing, 'headers'> {
  stop?: Stop
  /** The token under which the server reports progress. */
  progressToken?: unknown
  /** Gets the request's progress, and whatever else says that it belongs to it. */
  onNotification?(call: Call, params: Members): void
  /** For a subscription, which has no time limit. */
  isEndless?: boolean
}

interface OpenRequest {
  settle(answer: Answer): void
  /** Also tells the server to stop. */
  abandon(answer: Answer): void
  notice(call: Call, params: Members): void
}

export const SUBSCRIPTION_KEY = `${RESERVED_PREFIX}subscriptionId`
/** The request may be sent again. */
export const NOT_DELIVERED = /* @__PURE__ */ fail(CONNECTION_CLOSED, 'The MCP server cannot be reached')
const NOT_PASSED = /* @__PURE__ */ fail(INTERNAL_ERROR, 'The request could not be passed to the MCP server')
const NOT_READING = /* @__PURE__ */ deny('busy', RATE_LIMITED, 'The MCP server is behind with its input')
const BROKEN_OFF = /* @__PURE__ */ fail(CONNECTION_CLOSED, 'The MCP server hung up before it answered')
const INVALID_ANSWER = /* @__PURE__ */ fail(
  INTERNAL_ERROR,
  'The MCP server gave an answer that is not valid MCP',
)

const ignore = (): void => {}

export const callText = (method: string, params: string | undefined, id?: RequestId): string =>
  `{"jsonrpc":"2.0",${id === undefined ? '' : `"id":${JSON.stringify(id)},`}"method":${JSON.stringify(method)}` +
  `${params === undefined ? '' : `,"params":${params}`}}`

export class Upstream {
  readonly transport: TextTransport
  /** Sends a request that any live server answers. It is set once the handshake is done. */
  probe: (() => unknown) | undefined
  /** Why a request could last not be sent. It is for the operator, and not for callers. */
  lastFailure: string | undefined
  /** Whether its transport has finished closing. */
  hasClosed = false
  readonly #parts: UpstreamParts
  readonly #requests = new Map<unknown, OpenRequest>()
  readonly #byToken = new Map<unknown, OpenRequest>()
  #state: 'open' | 'stale' | 'closed' = 'open'
  #closing: Promise<void> | undefined
  /** How often the server was found silent since it came to owe an answer. */
  #silences: number | undefined
  #silenceTimer: Timer | undefined
  #hasWrittenJunk = false

  constructor(transport: TextTransport, parts: UpstreamParts) {
    this.transport = transport
    this.#parts = parts
  }

  get isOpen(): boolean {
    return this.#state === 'open'
  }

  start(): Promise<void> {
    return this.transport.start({
      onText: (text, requestId) => this.#receive(text, requestId),
      onOversized: (id, maxBytes) => {
        const message = `The MCP server sent more than maxResultBytes, which is ${maxBytes}`
        this.#silences = undefined
        this.#requests.get(id)?.settle(fail(INTERNAL_ERROR, message))
        this.#parts.onError(new SealwireError('too_large', message))
      },
      onError: this.#parts.onError,
      onClose: (reason = 'has stopped') => this.#lose(reason),
      onStreamEnd: (id) => this.#requests.get(id)?.settle(BROKEN_OFF),
      onStale: () => this.#retire(),
    })
  }

  /** Never rejects: a cancellation, a timeout and the server's death are answers too. */
  request(method: string, params: string | undefined, options: RequestOptions = {}): Promise<Answer> {
    const { stop, headers, isEndless } = options
    if (!this.isOpen) return Promise.resolve(this.#state === 'stale' ? NOT_DELIVERED : SERVER_GONE)
    if (stop?.answer) return Promise.resolve(stop.answer)
    const id = randomHex(12)
    const answer = this.#await(id, options)
    // By its id, or `stop` would keep the answer in memory.
    void stop?.stopped.then((given) => this.#requests.get(id)?.abandon(given))
    if (!isEndless) this.#expectOutput()
    this.transport
      .send(onOneLine(callText(method, params, id)), { id, method, headers })
      .catch((error: unknown) => this.#failToSend(id, error))
    return answer
  }

  notify(method: string, params?: string): Promise<void> {
    return this.send(callText(method, params), { method })
  }

  /** For a notification or a response. Never rejects. */
  async send(text: string, routing: Routing = {}): Promise<void> {
    if (this.#state !== 'closed')
      await this.transport.send(onOneLine(text), routing).catch(this.#parts.onError)
  }

  close(): Promise<void> {
    if (this.#state === 'closed') return this.#closing ?? Promise.resolve()
    this.#state = 'closed'
    clearTimeout(this.#silenceTimer)
    for (const request of this.#requests.values()) request.settle(SERVER_GONE)
    return (this.#closing = this.transport
      .close()
      .catch(this.#parts.onError)
      .then(() => void (this.hasClosed = true)))
  }

  #await(id: string, { progressToken, onNotification, isEndless }: RequestOptions): Promise<Answer> {
    const { callTimeoutMs, maxCallMs } = this.#parts.limits
    const deadlineMs = Date.now() + maxCallMs
    let timer: Timer | undefined
    return new Promise((resolve) => {
      const settle = (answer: Answer): void => {
        clearTimeout(timer)
        this.#requests.delete(id)
        // The old tables of a busy `Map` last until a full collection, and would keep the whole call alive.
        request.settle = request.abandon = request.notice = ignore
        if (this.#byToken.get(progressToken) === request) this.#byToken.delete(progressToken)
        resolve(answer)
        if (this.#state === 'stale' && this.#requests.size === 0) void this.close()
      }
      const abandon = (answer: Answer): void => {
        void this.notify(CANCELLED, `{"requestId":"${id}"}`)
        this.transport.abandon?.(id)
        settle(answer)
      }
      const wait = (): void => {
        const leftMs = deadlineMs - Date.now()
        const problem =
          leftMs < callTimeoutMs ? `took more than ${maxCallMs}` : `was silent for ${callTimeoutMs}`
        clearTimeout(timer)
        timer = setTimeout(
          () => {
            const message = `The MCP server ${problem} ms`
            abandon(fail(INTERNAL_ERROR, message))
            this.#parts.onError(new SealwireError('timeout', `${message}, so a call was cancelled`))
          },
          Math.min(leftMs, callTimeoutMs),
        )
      }
      const request: OpenRequest = {
        settle,
        abandon,
        notice(call, params) {
          // A timer that is always renewed would never fire.
          if (call.method === PROGRESS && !isEndless && Date.now() < deadlineMs) wait()
          onNotification?.(call, params)
        },
      }
      this.#requests.set(id, request)
      if (progressToken !== undefined) this.#byToken.set(progressToken, request)
      if (!isEndless) wait()
    })
  }

  #failToSend(id: string, error: unknown): void {
    const request = this.#requests.get(id)
    const { code, message } = error as Error & { code?: string }
    this.transport.abandon?.(id)
    this.lastFailure = message
    if (error instanceof Undelivered) {
      this.#retire(message)
      return request?.settle(NOT_DELIVERED)
    }
    // A failure of the handshake is thrown instead, and the first try at a server of the earlier era may well fail.
    if (request && this.probe && code !== 'busy') this.#parts.onError(error)
    request?.settle(code === 'busy' ? NOT_READING : code === 'truncated' ? BROKEN_OFF : NOT_PASSED)
  }

  #receive(text: string, requestId: string | undefined): void {
    const message = /^\s*\{/.test(text) ? parseJson(text) : undefined
    if (!isRecord(message) || message.jsonrpc !== '2.0') {
      if (!this.#hasWrittenJunk)
        this.#parts.onError(
          new Error('The MCP server writes other lines than MCP to its output. They are ignored'),
        )
      this.#hasWrittenJunk = true
      return
    }
    this.#silences = undefined
    if (!isMessage(message)) {
      if (!('method' in message)) this.#requests.get(message.id)?.settle(INVALID_ANSWER)
    } else if (isCall(message)) {
      this.#receiveCall(message, Members.of(text), requestId)
    } else {
      this.#requests
        .get(message.id)
        ?.settle(
          'result' in message
            ? { text: Members.of(text).get('result')!, result: message.result as Result }
            : { text: Members.of(text).get('error')!, error: message.error, isRelayed: true },
        )
    }
  }

  #receiveCall(call: Call, message: Members, requestId: string | undefined): void {
    const owner = isRequest(call)
      ? undefined
      : call.method === PROGRESS
        ? this.#byToken.get(call.params?.progressToken)
        : this.#requests.get(call.params?._meta?.[SUBSCRIPTION_KEY] ?? requestId)
    if (owner) owner.notice(call, message.child('params'))
    else this.#parts.onCall(call, message)
  }

  /** A slow call is no sign of a hung server, and its caller may give up first. Silence after a probe is one. */
  #expectOutput(): void {
    if (!this.probe) return
    this.#silences ??= 0
    this.#silenceTimer ??= backgroundTimer(() => {
      this.#silenceTimer = undefined
      if (this.#silences === undefined) return
      if (++this.#silences === 3) return this.#lose('has stopped answering')
      if (this.#silences === 2) this.probe!()
      this.#expectOutput()
    }, this.#parts.limits.callTimeoutMs / 2)
  }

  #lose(reason: string): void {
    if (this.isOpen) this.#parts.onLost(reason)
    void this.close()
  }

  /** Takes no more requests, and closes after the open ones. */
  #retire(reason = 'has ended the connection'): void {
    if (!this.isOpen) return
    this.#state = 'stale'
    this.#parts.onLost(reason)
    if (this.#requests.size === 0) void this.close()
  }
}
