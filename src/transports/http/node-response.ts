// A signature goes in a header and covers the body, so a Node response is held back until it is complete.
import type { Bytes } from '../../internal/bytes.js'
import { GrowingBuffer } from '../../internal/growing-buffer.js'
import { internalError } from '../../internal/http/answer.js'
import { decompressOnNode, setHeaders } from '../../internal/http/node-output.js'
import type { NodeResponse } from '../../internal/http/node-types.js'
import { RESPONSE_HEADER } from './content.js'
import type { VerifiedRequest } from './request.js'
import {
  type OutgoingResponse,
  type ResponseSigner,
  carriesBody,
  refuseEventStream,
} from './response-signer.js'

type Method = (this: NodeResponse, first?: unknown, second?: unknown, third?: unknown) => unknown
type Writers = Record<'writeHead' | 'flushHeaders' | 'write' | 'end', Method>

const SHADOW_TRUE = { value: true, configurable: true }

const callbackAmong = (...values: unknown[]): (() => void) | undefined =>
  values.find((value) => typeof value === 'function') as (() => void) | undefined

class HeldResponse implements OutgoingResponse {
  /** Zero until the handler has begun its answer. */
  status = 0
  /** Whether calls go through to Node. */
  isReleased = false
  readonly decompress = decompressOnNode
  #isOpen = true
  readonly #chunks: GrowingBuffer
  readonly #response: NodeResponse
  readonly #end: Method
  readonly #request: VerifiedRequest
  readonly #signer: ResponseSigner
  readonly #onError: (error: unknown) => void

  constructor(
    response: NodeResponse,
    request: VerifiedRequest,
    signer: ResponseSigner,
    onError: (error: unknown) => void,
  ) {
    this.#chunks = new GrowingBuffer(signer.maxBytes)
    this.#response = response
    this.#end = (response as unknown as Writers).end
    this.#request = request
    this.#signer = signer
    this.#onError = onError
  }

  get body(): Bytes {
    return this.#chunks.bytes
  }

  header(name: string): string | null {
    const value = this.#response.getHeader(name) as string | string[] | undefined
    return value === undefined ? null : String(value).trim()
  }

  writeHead(status: number, reason?: unknown, headers?: unknown): void {
    if (this.status !== 0) return
    const response = this.#response
    response.statusCode = status
    if (typeof reason === 'string') response.statusMessage = reason
    setHeaders(response, typeof reason === 'string' ? headers : (headers ?? reason))
    this.#begin()
  }

  write(chunk: unknown, encoding: unknown, isLast = false): boolean {
    if (this.status === 0) this.#begin()
    if (!this.#isOpen) return false
    if (!chunk || typeof chunk === 'function' || !carriesBody(this.#request.method, this.status)) return true
    // The writer may reuse its buffer once it is called back, and only `end` calls back after the bytes have gone.
    const bytes =
      isLast && chunk instanceof Uint8Array
        ? chunk
        : Buffer.from(chunk as string, typeof encoding === 'string' ? (encoding as BufferEncoding) : 'utf8')
    if (!this.#chunks.adopt(bytes)) this.#fail(this.#signer.tooLarge())
    return this.#isOpen
  }

  end(chunk: unknown, encoding: unknown, callback: (() => void) | undefined): void {
    if (!this.write(chunk, encoding, true)) return callback && queueMicrotask(callback)
    this.#isOpen = false
    Object.defineProperty(this.#response, 'writableEnded', SHADOW_TRUE)
    void this.#signAndSend(callback)
  }

  async #signAndSend(callback: (() => void) | undefined): Promise<void> {
    try {
      this.#send(await this.#signer.sign(this, this.#request), callback)
    } catch (error) {
      this.#fail(error)
    }
  }

  /** Frameworks ask `headersSent` before they answer a second time, as with an error page. */
  #begin(): void {
    this.status = this.#response.statusCode
    Object.defineProperty(this.#response, 'headersSent', SHADOW_TRUE)
    try {
      refuseEventStream(this.header('content-type'))
    } catch (error) {
      this.#fail(error)
    }
  }

  #send(envelope: string, callback: (() => void) | undefined): void {
    const response = this.#response
    const isChunked = response.hasHeader('transfer-encoding') || response.hasHeader('trailer')
    if (carriesBody(this.#request.method, this.status) && !isChunked)
      response.setHeader('content-length', this.body.length)
    if (!response.hasHeader('cache-control')) response.setHeader('cache-control', 'no-store')
    response.setHeader(RESPONSE_HEADER, envelope)
    this.#release(this.status, this.body, callback)
  }

  #release(status: number, body: Bytes | string, callback?: () => void): void {
    this.isReleased = true
    this.#response.writeHead(status)
    if (body.length > 0) this.#end.call(this.#response, body, callback)
    else this.#end.call(this.#response, callback)
  }

  /** Answers 500 in place of what cannot be signed, and swallows whatever else the handler writes. */
  #fail(error: unknown): void {
    const response = this.#response
    const { status, headers, body } = internalError()
    this.#isOpen = false
    try {
      for (const name of response.getHeaderNames()) response.removeHeader(name)
      response.statusMessage = ''
      setHeaders(response, headers)
      this.#release(status, body)
    } catch {
      response.destroy()
    }
    this.isReleased = false
    this.#onError(error)
  }
}

/** Wraps the methods that send, as compression middleware does, so that either may be mounted first. */
export function signNodeResponse(
  response: NodeResponse,
  request: VerifiedRequest,
  signer: ResponseSigner,
  onError: (error: unknown) => void,
): void {
  const held = new HeldResponse(response, request, signer, onError)
  const writers = response as unknown as Writers
  const { writeHead, write, end } = writers

  writers.writeHead = (status, reason, headers) => {
    if (held.isReleased) return writeHead.call(response, status, reason, headers)
    held.writeHead(status as number, reason, headers)
    return response
  }
  writers.flushHeaders = () => held.writeHead(response.statusCode)
  writers.write = (chunk, encoding, last) => {
    if (held.isReleased) return write.call(response, chunk, encoding, last)
    const callback = callbackAmong(encoding, last)
    if (callback) setImmediate(callback)
    return held.write(chunk, encoding)
  }
  writers.end = (chunk, encoding, last) => {
    if (held.isReleased) return end.call(response, chunk, encoding, last)
    held.end(chunk, encoding, callbackAmong(chunk, encoding, last))
    return response
  }
}
