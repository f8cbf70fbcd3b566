// Carries a request to the service, and its response back. On undici, which takes far less time than `node:http`.
import type { IncomingMessage, ServerResponse } from 'node:http'
import type { Readable } from 'node:stream'
import type { Dispatcher } from 'undici'
import Pool from 'undici/lib/dispatcher/pool.js'
import { hasLastChunk } from '../../internal/http/node-body.js'
import { linger } from '../../internal/http/node-linger.js'
import { type HeaderMap, responseHeaders } from './headers.js'

/** A body that says it is no longer than this is collected. If it is cut short, the client still gets a 502. */
const COLLECTED_BYTES = 65_536
const NOT_MODIFIED = 304
const STOPPED = new Error('The request was given up')

export interface UpstreamRequest {
  method: string
  path: string
  headers: HeaderMap
  body: Uint8Array | Readable
}

/** Writes the service's response to the client, no faster than the client reads. */
export class Relay implements Dispatcher.DispatchHandler {
  /** Where the request went. */
  origin = ''
  /** Whether the service's response came to its end. */
  isWhole = false
  readonly #request: IncomingMessage
  readonly #response: ServerResponse
  readonly #onFailure: (error: Error) => void
  #controller: Dispatcher.DispatchController | undefined
  #collected: { status: number; headers: HeaderMap; chunks: Buffer[]; bytes: number } | undefined
  #isOver = false

  constructor(request: IncomingMessage, response: ServerResponse, onFailure: (error: Error) => void) {
    this.#request = request
    this.#response = response
    this.#onFailure = onFailure
  }

  get isOver(): boolean {
    return this.#isOver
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

  onResponseStart(
    controller: Dispatcher.DispatchController,
    status: number,
    received: IncomingMessage['headers'],
  ): void {
    if (status < 200) return
    const headers = responseHeaders(received, this.origin)
    const length = headers['content-length']
    // Its end waits for the rest of the upload, so only a length tells the client that it is whole.
    const isEarlyRefusal = status >= 400 && length === undefined && !hasLastChunk(this.#request)
    if (Number(length) <= COLLECTED_BYTES || status === NOT_MODIFIED || isEarlyRefusal)
      this.#collected = { status, headers, chunks: [], bytes: 0 }
    else this.#startStream(controller, status, headers)
  }

  #startStream(controller: Dispatcher.DispatchController, status: number, headers: HeaderMap): void {
    this.#response.on('drain', () => controller.resume())
    this.#response.writeHead(status, headers).flushHeaders()
  }

  onResponseData(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    const collected = this.#collected
    if (!collected) return this.#write(controller, chunk)
    collected.chunks.push(chunk)
    if ((collected.bytes += chunk.length) <= COLLECTED_BYTES) return
    this.#collected = undefined
    this.#startStream(controller, collected.status, collected.headers)
    this.#write(controller, Buffer.concat(collected.chunks))
  }

  #write(controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (!this.#response.write(chunk)) controller.pause()
  }

  onResponseEnd(): void {
    const { status, headers = {}, chunks = [], bytes } = this.#collected ?? {}
    if (bytes) headers['content-length'] ??= String(bytes)
    if (status) this.#response.writeHead(status, headers)
    this.#isOver = this.isWhole = true
    // The service may have answered before the end of an upload.
    linger(this.#request, this.#response)
    this.#response.end(chunks.length > 1 ? Buffer.concat(chunks) : chunks[0])
  }

  onResponseError(_controller: unknown, error: Error): void {
    if (this.#isOver) return
    // A 304 may state the length of a body that it does not have, which undici takes for a fault.
    if (this.#collected?.status === NOT_MODIFIED) return this.onResponseEnd()
    this.#isOver = true
    this.#onFailure(error)
  }
}

export const isTimeout = (error: Error): boolean => error.name.endsWith('TimeoutError')

/** The kept-alive connections to the service. */
export class Upstream {
  #current: { origin: string; timeoutMs: number; pool: Pool } | undefined

  /** Open requests finish where they began. */
  pointAt(origin: string, timeoutMs: number): void {
    if (this.#current?.origin === origin && this.#current.timeoutMs === timeoutMs) return
    this.#current?.pool.close(() => {})
    const timeouts = { connectTimeout: timeoutMs, headersTimeout: timeoutMs, bodyTimeout: timeoutMs }
    this.#current = { origin, timeoutMs, pool: new Pool(origin, timeouts) }
  }

  send(request: UpstreamRequest, relay: Relay): void {
    const { origin, pool } = this.#current!
    relay.origin = origin
    pool.dispatch(request, relay)
  }

  async close(): Promise<void> {
    await this.#current?.pool.destroy()
  }
}
