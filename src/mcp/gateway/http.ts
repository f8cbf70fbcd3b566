// Streamable HTTP. Each POST stands on its own signature.
import type { Bytes } from '../../internal/bytes.js'
import type { Timer } from '../../internal/deadline.js'
import { Fault, mismatch, tooLarge } from '../../internal/fault.js'
import { GrowingBuffer } from '../../internal/growing-buffer.js'
import { type Stranger, Strangers } from '../../internal/strangers.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import type { MessageCheck } from '../carrier.js'
import {
  HEADER_MISMATCH,
  METHOD_NOT_FOUND,
  MISSING_CAPABILITY,
  UNSUPPORTED_VERSION,
  failure,
  isRequest,
  respond,
} from '../json-rpc.js'
import type { JSONRPCRequest } from '../sdk-types.js'
import { TRUSTED_KEYS_HEADER } from '../sessions.js'
import { type Answer, denialIn } from './answer.js'
import type { Dispatcher } from './dispatcher.js'
import { LEGACY_VERSIONS, isModern } from './eras.js'
import {
  type HeaderValues,
  VERSION_HEADER,
  hasParamHeaders,
  headersAgree,
  paramHeadersAgree,
} from './headers.js'
import type { ReturnPath } from './outlet.js'
import { type Verified, refuseUnread, verify } from './verify.js'

/** One request and its response, on any runtime. */
export interface Exchange {
  method: string
  headers: HeaderValues
  /** Resolves when the caller has gone before the response's end. */
  gone: Promise<void>
  /** Gives `take` each chunk of the body, until that gives `false`. Resolves at the end, or if the body breaks off. */
  read(take: (chunk: Uint8Array) => boolean): Promise<void>
  start(status: number, headers: Record<string, string>): void
  /** Resolves once the text is no longer held. With `isLast`, it ends the response. */
  write(text: string, isLast: boolean): Promise<void>
}

/** For all bodies that have yet to be verified. */
const MAX_STRANGER_BYTES = 32 * 1_048_576
/** How long the status waits for an answer that would change it. */
const STATUS_WAIT_MS = 250
const KEEP_ALIVE_MS = 15_000

const JSON_HEADERS = { 'content-type': 'application/json' }
const STREAM_HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache, no-transform',
  // Or nginx would hold progress back until the answer.
  'x-accel-buffering': 'no',
}

const CROWDED = /* @__PURE__ */ new Fault('too_large', 'Too many requests have yet to be verified: try again')
const DISAGREEMENT = /* @__PURE__ */ mismatch('The MCP headers differ from the signed request')

const keep = (): void => {}

function answerWith(
  exchange: Exchange,
  status: number,
  body?: object,
  headers?: Record<string, string>,
): undefined {
  exchange.start(status, { ...(body && JSON_HEADERS), ...headers })
  void exchange.write(body ? JSON.stringify(body) : '', true)
}

/** From 2026-07-28, some errors have a status of their own. */
function statusOf(answer: Answer): number {
  const code = answer.error?.code
  if (code === UNSUPPORTED_VERSION || code === MISSING_CAPABILITY) return 400
  return code === METHOD_NOT_FOUND && (denialIn(answer) ?? 'method_not_allowed') === 'method_not_allowed'
    ? 404
    : 200
}

/** The answer to a verified message: a stream of events, an error with a status of its own, or only 202. */
class Reply implements ReturnPath {
  readonly trustedKeys: string | undefined
  readonly gone: Promise<void>
  readonly #exchange: Exchange
  readonly #isModern: boolean
  #state: 'waiting' | 'streaming' | 'ended' = 'waiting'
  #timer: Timer | undefined

  constructor(exchange: Exchange, request: JSONRPCRequest | undefined) {
    this.trustedKeys = exchange.headers[TRUSTED_KEYS_HEADER] as string | undefined
    this.gone = exchange.gone
    this.#exchange = exchange
    this.#isModern = request !== undefined && isModern(request)
    if (request) this.#timer = setTimeout(() => this.#keepAlive(), STATUS_WAIT_MS)
  }

  send(carrier: string, answer?: Answer): Promise<void> {
    if (this.#state === 'ended') return Promise.resolve()
    const status = answer && this.#isModern && this.#state === 'waiting' ? statusOf(answer) : 200
    if (status === 200) return this.#stream(`event: message\ndata: ${carrier}\n\n`, answer !== undefined)
    this.#stop()
    this.#exchange.start(status, JSON_HEADERS)
    return this.#exchange.write(carrier, true)
  }

  /** `isAccepted` says that an answer, if one is due, will come another way. */
  end(isAccepted: boolean): void {
    if (this.#state === 'ended') return
    if (this.#state === 'streaming' || !isAccepted) return void this.#stream('', true)
    this.#stop()
    answerWith(this.#exchange, 202)
  }

  #stream(text: string, isLast: boolean): Promise<void> {
    if (this.#state === 'waiting') this.#exchange.start(200, STREAM_HEADERS)
    this.#state = 'streaming'
    if (isLast) this.#stop()
    return this.#exchange.write(text, isLast)
  }

  /** The next one waits for this one, so that none piles up behind a caller that does not read. */
  #keepAlive(): void {
    void this.#stream(':\n\n', false).then(() => {
      if (this.#state === 'streaming') this.#timer = setTimeout(() => this.#keepAlive(), KEEP_ALIVE_MS)
    })
  }

  #stop(): void {
    this.#state = 'ended'
    clearTimeout(this.#timer)
  }
}

export class HttpServer {
  readonly #dispatcher: Dispatcher
  readonly #strangers: Strangers

  constructor(dispatcher: Dispatcher) {
    this.#dispatcher = dispatcher
    this.#strangers = new Strangers(Math.max(MAX_STRANGER_BYTES, 3 * dispatcher.maxCarrierBytes))
  }

  async serve(exchange: Exchange): Promise<void> {
    if (exchange.method !== 'POST') return answerWith(exchange, 405, undefined, { allow: 'POST' })
    const stranger: Stranger = { heldBytes: 0, drop: keep }
    this.#strangers.add(stranger)
    const verified = await this.#verify(exchange, stranger).finally(() => this.#strangers.remove(stranger))
    if (!verified) return
    const request = isRequest(verified.message) ? verified.message : undefined
    const reply = new Reply(exchange, request)
    reply.end(await this.#dispatcher.serve(verified, reply))
  }

  /** Answers the request itself, unless it is verified. */
  async #verify(exchange: Exchange, stranger: Stranger): Promise<Verified | undefined> {
    const body = await this.#read(exchange, stranger)
    if (body instanceof Fault) {
      const { response } = refuseUnread(this.#dispatcher, body)
      return body === CROWDED
        ? answerWith(exchange, 503, response, { 'retry-after': '1' })
        : answerWith(exchange, 413, response)
    }
    let disagreeing: JSONRPCRequest | undefined
    const check: MessageCheck = async (message, envelope) => {
      if (!isRequest(message) || (await this.#agrees(exchange.headers, message, envelope))) return undefined
      disagreeing = message
      return DISAGREEMENT
    }
    const verdict = await verify(this.#dispatcher, decodeUtf8(body), check)
    if (disagreeing)
      return answerWith(
        exchange,
        400,
        respond(disagreeing.id, failure(HEADER_MISMATCH, DISAGREEMENT.message)),
      )
    // MCP clients take a 401 as a call to start OAuth, and show a JSON-RPC error only if it comes with a 200.
    return verdict.ok
      ? verdict
      : answerWith(exchange, verdict.answers === 'request' ? 200 : 400, verdict.response)
  }

  async #agrees(
    headers: HeaderValues,
    request: JSONRPCRequest,
    envelope: Verified['envelope'],
  ): Promise<boolean> {
    const version = headers[VERSION_HEADER] as string | undefined
    if (!isModern(request))
      return version === undefined || request.method === 'initialize' || LEGACY_VERSIONS.includes(version)
    if (!headersAgree(headers, request)) return false
    if (request.method !== 'tools/call' || !hasParamHeaders(headers)) return true
    return paramHeadersAgree(headers, request, await this.#dispatcher.definitionOf(request, envelope))
  }

  #read(exchange: Exchange, stranger: Stranger): Promise<Bytes | Fault> {
    const limit = this.#dispatcher.maxCarrierBytes
    const declared = Number(exchange.headers['content-length'] ?? limit)
    if (declared > limit) return Promise.resolve(tooLarge(limit))
    return new Promise((resolve) => {
      let buffer: GrowingBuffer | undefined = new GrowingBuffer(declared <= limit ? declared : limit)
      const finish = (outcome: Bytes | Fault): void => {
        if (outcome instanceof Fault) this.#strangers.remove(stranger)
        buffer = undefined
        // Once the body is whole, it is held until its verdict.
        stranger.drop = keep
        resolve(outcome)
      }
      stranger.drop = () => finish(CROWDED)
      const take = (chunk: Uint8Array): boolean => {
        if (buffer?.append(chunk)) this.#strangers.charge(stranger, chunk.length)
        else if (buffer) finish(tooLarge(limit))
        return buffer !== undefined
      }
      // A body that breaks off is a parse error.
      void exchange.read(take).then(() => buffer && finish(buffer.bytes))
    })
  }
}
