import { httpResponseBinding } from '../../binding/built-in.js'
import { type Sender, senderSettings } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { requireBodyLimit } from '../../internal/http/body.js'
import type { OptionNames } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { readAtMost } from '../../internal/read-stream.js'
import { responseHead, signContent } from './content.js'
import type { VerifiedRequest } from './request.js'

const DEFAULT_MAX_RESPONSE_BYTES = 16 * 2 ** 20
const STREAMING_FIX = 'serve this route with signResponses: false'

export interface ResponseOptions {
  /** The largest response body, after decompression. Default 16 MiB. */
  maxResponseBytes?: number
}

export const RESPONSE_OPTIONS: OptionNames<ResponseOptions> = { maxResponseBytes: ['maxBytes'] }

export const responseLimit = (options: ResponseOptions): number =>
  requireBodyLimit('maxResponseBytes', options.maxResponseBytes ?? DEFAULT_MAX_RESPONSE_BYTES)

/** False where a client is given no body, whatever the handler wrote. */
export const carriesBody = (method: string, status: number): boolean =>
  method !== 'HEAD' && status !== 204 && status !== 205 && status !== 304

/** A signature covers a whole body, so holding back a stream of events would only hang its reader. */
export function refuseEventStream(contentType: string | null): void {
  if (contentType?.startsWith('text/event-stream'))
    throw invalidArgument(`An event stream cannot be signed: ${STREAMING_FIX}`)
}

/** A response as any server presents it. */
export interface OutgoingResponse {
  status: number
  body: Bytes
  header(name: string): string | null
  /** May throw, or give a stream that does, when the bytes are not in that coding. */
  decompress(body: Bytes, coding: string): AsyncIterable<Uint8Array>
}

export class ResponseSigner {
  readonly maxBytes: number
  readonly #sender: Sender

  constructor(sender: Sender, options: ResponseOptions) {
    senderSettings(sender)
    this.#sender = sender
    this.maxBytes = responseLimit(options)
  }

  tooLarge(): SealwireError {
    return new SealwireError(
      'too_large',
      `The response exceeds ${this.maxBytes} bytes: raise maxResponseBytes, or ${STREAMING_FIX}`,
    )
  }

  /** Gives the value of the response's header. */
  async sign(response: OutgoingResponse, { envelope, method }: VerifiedRequest): Promise<string> {
    const { sender: recipient, messageId: correlationId, nonce } = envelope.header
    const content = responseHead(response.status, nonce, response.header('location'))
    let body = NO_BYTES
    if (carriesBody(method, response.status)) {
      const codings = response.header('content-encoding')
      body = codings ? await this.#decompress(response, codings) : response.body
    }
    return await signContent(
      httpResponseBinding,
      this.#sender,
      { intent: 'RESULT', content, recipient, correlationId },
      body,
    )
  }

  /** `fetch` undoes a content coding before anyone sees the body, so the digest is of the decoded bytes. */
  async #decompress(response: OutgoingResponse, codings: string): Promise<Bytes> {
    let body: Bytes | undefined = response.body
    try {
      for (const coding of codings.toLowerCase().split(',').reverse())
        body &&= await readAtMost(response.decompress(body, coding.trim()), this.maxBytes)
    } catch {
      // Either `fetch` will not know the coding, or the runtime is yet to apply it, as Workers do.
      return response.body
    }
    if (body) return body
    throw this.tooLarge()
  }
}
