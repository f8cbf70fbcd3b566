import { SealwireError } from '../../errors.js'
import type { Bytes } from '../../internal/bytes.js'
import { NO_BODY, requireBodyLimit } from '../../internal/http/body.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import { invalidArgument } from '../../internal/options.js'
import { readAtMost } from '../../internal/read-stream.js'
import { type SenderPort, senderPort } from '../../messaging/binding.js'
import type { Sender } from '../../messaging/sender.js'
import { RESPONSE_CAPABILITY, responseHead, signContent } from './content.js'
import type { VerifiedRequest } from './request.js'

const DEFAULT_MAX_RESPONSE_BYTES = 16 * 2 ** 20
const STREAMING_FIX = 'serve this route with signResponses: false'

export interface ResponseOptions {
  /** The largest response body, after decompression. Default 16 MiB. */
  maxResponseBytes?: number
}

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
  readonly #port: SenderPort

  constructor(sender: Sender, options: ResponseOptions) {
    this.#port = senderPort(sender)
    this.maxBytes = responseLimit(options)
  }

  tooLarge(): SealwireError {
    return new SealwireError(
      'too_large',
      `The response exceeds ${this.maxBytes} bytes: raise maxResponseBytes, or ${STREAMING_FIX}`,
    )
  }

  /** Gives the value of the response's header. */
  sign(response: OutgoingResponse, { envelope, method }: VerifiedRequest): MaybePromise<string> {
    const { sender: recipient, messageId: correlationId, nonce } = envelope.header
    const content = responseHead(response.status, nonce, response.header('location'))
    return andThen(carriesBody(method, response.status) ? this.#decoded(response) : NO_BODY, (body) =>
      signContent(
        this.#port,
        { intent: 'RESULT', capability: RESPONSE_CAPABILITY, content, recipient, correlationId },
        body,
      ),
    )
  }

  /** `fetch` undoes a content coding before anyone sees the body, so the digest is of the decoded bytes. */
  #decoded(response: OutgoingResponse): MaybePromise<Bytes> {
    const codings = response.header('content-encoding')
    return codings ? this.#decompress(response, codings) : response.body
  }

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
