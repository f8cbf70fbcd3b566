// Carries a request to the service, and its response back. On undici, which takes far less time than `node:http`.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Readable } from 'node:stream'
import type { Dispatcher } from 'undici'
import Pool from 'undici/lib/dispatcher/pool.js'
import { linger } from '../../internal/http/node-linger.js'
import { type HeaderMap, responseHeaders } from './headers.js'

/** A body that says it is no longer than this is collected. If it is cut short, the client still gets a 502. */
const COLLECTED_BYTES = 65_536
const STOPPED = new Error('The request was given up')

export interface UpstreamRequest {
  method: string
  path: string
  headers: HeaderMap
  body: Uint8Array | Readable | null
}

/** Writes the service's response to the client, no faster than the client reads. */
export class Relay implements Dispatcher.DispatchHandler {
  readonly #request: IncomingMessage
  readonly #response: ServerResponse
  readonly #origin: string
  readonly #onFailure: (error: Error) => void
  #controller: Dispatcher.DispatchController | undefined
  #collected: { status: number; headers: HeaderMap; chunks: Buffer[] } | undefined
  #isOver = false

  constructor(request: IncomingMessage, response: ServerResponse, origin: string, onFailure: (error: Error) => void) {
    this.#request = request
    this.#response = response
    this.#origin = origin
    this.#onFailure = onFailure
  }

  /** Drops the connection to the service, unless its response is complete. */
  stop(): void {
    if (this.#isOver) return
    this.#isOver = true
    this.#controller?.abort(STOPPED)
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller
    if (this.#isOver) controller.abort(STOPPED)
  }

  onResponseStart(controller: Dispatcher.DispatchController, status: number, received: IncomingMessage['headers']): void {
    if (status < 200) return
    const headers = responseHeaders(received, this.#origin)
    if (Number(headers['content-length']) <= COLLECTED_BYTES) {
      this.#collected = { status, headers, chunks: [] }
      return
    }
    this.#response.on('drain', () => controller.resume())
    this.#response.writeHead(status, headers).flushHeaders()
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.#collected) this.#collected.chunks.push(chunk)
    else if (!this.#response.write(chunk)) controller.pause()
  }

  onResponseEnd(): void {
    const { status, headers, chunks = [] } = this.#collected ?? {}
    if (status) this.#response.writeHead(status, headers)
    this.#isOver = true
    // The service may have answered before the end of an upload.
    linger(this.#request, this.#response)
    this.#response.end(chunks.length > 1 ? Buffer.concat(chunks) : chunks[0])
  }

  onResponseError(_controller: unknown, error: Error): void {
    if (this.#isOver) return
    this.#isOver = true
    this.#onFailure(error)
  }
}

export const isTimeout = (error: Error): boolean => error.name.endsWith('TimeoutError')

/** The kept-alive connections to one service. */
export class Upstream {
  readonly origin: string
  readonly timeoutMs: number
  readonly #pool: Pool

  constructor(origin: string, timeoutMs: number) {
    this.origin = origin
    this.timeoutMs = timeoutMs
    this.#pool = new Pool(origin, { connectTimeout: timeoutMs, headersTimeout: timeoutMs, bodyTimeout: timeoutMs })
  }

  send(request: UpstreamRequest, relay: Relay): void {
    this.#pool.dispatch(request, relay)
  }

  /** Lets open requests finish. */
  close(): Promise<void> {
    return this.#pool.close()
  }

  destroy(): Promise<void> {
    return this.#pool.destroy()
  }
}
