// One connection to the MCP server, shared by all callers. It sees none of their ids or progress tokens.
import { SealwireError } from '../../errors.js'
import { randomHex } from '../../internal/random.js'
import {
  CANCELLED,
  CONNECTION_CLOSED,
  type Call,
  INTERNAL_ERROR,
  METHOD_NOT_FOUND,
  type Outcome,
  PROGRESS,
  UNSUPPORTED_VERSION,
  failure,
  isCall,
  isRequest,
  respond,
} from '../json-rpc.js'
import type { JSONRPCMessage, Transport } from '../sdk-types.js'
import { DISCOVER_PARAMS, INITIALIZE_PARAMS, type ServerProfile, readProfile } from './eras.js'

export interface UpstreamOptions {
  timeoutMs: number
  onError(error: unknown): void
  /** Called once, when the connection ends without being asked to. */
  onLost(): void
}

export interface RequestOptions {
  signal?: AbortSignal
  onProgress?(params: Record<string, unknown>): void
}

interface OpenRequest {
  settle(outcome: Outcome): void
  progress(params: Record<string, unknown>): void
}

export const SERVER_GONE = failure(CONNECTION_CLOSED, 'The MCP server is not running')
export const CALL_CANCELLED = failure(CONNECTION_CLOSED, 'The call was cancelled')

export class Upstream {
  readonly #transport: Transport
  readonly #options: UpstreamOptions
  readonly #requests = new Map<unknown, OpenRequest>()
  #isClosed = false

  constructor(transport: Transport, options: UpstreamOptions) {
    this.#transport = transport
    this.#options = options
    transport.onmessage = (message) => this.#receive(message)
    transport.onerror = options.onError
    transport.onclose = () => {
      if (!this.#isClosed) options.onLost()
      this.#failAll()
    }
  }

  /** Starts the server and shakes hands: with `initialize`, unless the server takes only the later era. */
  async open(): Promise<ServerProfile> {
    await this.#transport.start()
    let outcome = await this.request('initialize', INITIALIZE_PARAMS)
    const isModern =
      'error' in outcome && [UNSUPPORTED_VERSION, METHOD_NOT_FOUND].includes(outcome.error.code)
    if (isModern) outcome = await this.request('server/discover', DISCOVER_PARAMS)
    if ('error' in outcome)
      throw new SealwireError('closed', `The MCP handshake failed: ${outcome.error.message}`)
    if (!isModern) {
      this.#transport.setProtocolVersion?.(String(outcome.result.protocolVersion))
      await this.#transport.send({ jsonrpc: '2.0', method: 'notifications/initialized' })
    }
    return readProfile(outcome.result, isModern)
  }

  /** Never rejects: a cancellation, a timeout and the server's death are outcomes too. */
  request(
    method: string,
    params: Call['params'],
    { signal, onProgress }: RequestOptions = {},
  ): Promise<Outcome> {
    if (this.#isClosed) return Promise.resolve(SERVER_GONE)
    if (signal?.aborted) return Promise.resolve(CALL_CANCELLED)
    const { timeoutMs, onError } = this.#options
    // Also the progress token. It is random, so that no caller can name another's.
    const id = randomHex(12)
    return new Promise((resolve) => {
      const settle = (outcome: Outcome): void => {
        clearTimeout(timer)
        signal?.removeEventListener('abort', onAbort)
        this.#requests.delete(id)
        resolve(outcome)
      }
      const abandon = (outcome: Outcome): void => {
        settle(outcome)
        this.notify(CANCELLED, { requestId: id })
      }
      const onAbort = (): void => abandon(CALL_CANCELLED)
      const onSilence = (): void =>
        abandon(failure(INTERNAL_ERROR, `The MCP server was silent for ${timeoutMs} ms`))
      const progress = (update: Record<string, unknown>): void => {
        clearTimeout(timer)
        timer = setTimeout(onSilence, timeoutMs)
        onProgress?.(update)
      }
      let timer = setTimeout(onSilence, timeoutMs)
      signal?.addEventListener('abort', onAbort)
      this.#requests.set(id, { settle, progress })
      const sent = onProgress ? { ...params, _meta: { ...params?._meta, progressToken: id } } : params
      this.#transport.send({ jsonrpc: '2.0', id, method, params: sent }).catch((error: unknown) => {
        settle(failure(INTERNAL_ERROR, 'The request could not be passed to the MCP server'))
        onError(error)
      })
    })
  }

  notify(method: string, params: Call['params']): void {
    this.#send({ jsonrpc: '2.0', method, params })
  }

  async close(): Promise<void> {
    this.#failAll()
    await this.#transport.close()
  }

  #send(message: JSONRPCMessage): void {
    this.#transport.send(message).catch(this.#options.onError)
  }

  /** Only responses and progress say whose call they belong to, so nothing else reaches a caller. */
  #receive(message: JSONRPCMessage): void {
    if (!isCall(message)) {
      this.#requests
        .get(message.id)
        ?.settle('result' in message ? { result: message.result } : { error: message.error, isRelayed: true })
    } else if (isRequest(message)) {
      const refused = failure(METHOD_NOT_FOUND, 'The gateway passes no requests to its callers')
      this.#send(respond(message.id, message.method === 'ping' ? { result: {} } : refused))
    } else if (message.method === PROGRESS) {
      this.#requests.get(message.params?.progressToken)?.progress(message.params!)
    }
  }

  #failAll(): void {
    this.#isClosed = true
    for (const request of this.#requests.values()) request.settle(SERVER_GONE)
  }
}
