import type { Rejection } from '../../binding/index.js'
import { Fault } from '../../internal/fault.js'
import { type Answer, internalError } from '../../internal/http/answer.js'
import { peekBody } from '../../internal/http/body.js'
import { earlyResponse } from '../../internal/http/linger.js'
import { peekNodeBody } from '../../internal/http/node-body.js'
import { linger } from '../../internal/http/node-linger.js'
import { sendAnswer, setHeaders } from '../../internal/http/node-output.js'
import type { NodeRequest, NodeResponse } from '../../internal/http/node-types.js'
import type { WebhookEvent } from './event.js'
import type { WebhookHeaders } from './headers.js'
import { type VerifiedWebhook, WebhookReceiver, type WebhookVerifierOptions } from './receiver.js'
import { textAnswer } from './reply.js'
import { type WebhookBody, requireRawBody } from './signed-bytes.js'

/** The verdict of a webhook verifier's `verify`. Test `ok` to tell which. */
export type WebhookResult = VerifiedWebhook | Rejection

/**
 * Verifies incoming webhooks, and runs a handler for each event. A handler succeeds by returning. If it throws, or
 * returns a failed `Response`, the next retry runs it again.
 */
export interface WebhookVerifier {
  /** Accepts each attempt once. A retry has a new timestamp, and is accepted again, except from GitHub. */
  verify(body: WebhookBody, headers: WebhookHeaders): Promise<WebhookResult>
  /** Runs `handler` unless the event has been handled, and gives what to answer. For any framework. */
  handle(
    body: WebhookBody,
    headers: WebhookHeaders,
    handler: (event: WebhookEvent) => unknown,
  ): Promise<Answer>
  /** `handle` as a fetch handler, for Workers, Hono, Deno and Bun. Further arguments are passed on. */
  handler<Rest extends unknown[] = []>(
    handler: (event: WebhookEvent, request: Request, ...rest: Rest) => unknown,
  ): (request: Request, ...rest: Rest) => Promise<Response>
  /** `handle` as a route for Express or `node:http`. */
  nodeHandler<In extends NodeRequest>(
    handler: (event: WebhookEvent, request: In) => unknown,
  ): (request: In, response: NodeResponse) => void
}

/**
 * Makes a verifier for the webhooks that you receive, which also refuses replays. It checks its options and keys at
 * once. It reads no clock, so you can call it at global scope.
 *
 * @example
 * ```ts
 * import { createWebhookVerifier } from 'sealwire/webhook'
 *
 * const verifier = createWebhookVerifier({ scheme: 'stripe', secret, name: 'billing', replayCache })
 * export const POST = verifier.handler(({ id, body }) => console.log(id, new TextDecoder().decode(body)))
 * ```
 */
export function createWebhookVerifier(options: WebhookVerifierOptions): WebhookVerifier {
  const receiver = new WebhookReceiver(options)
  const { maxBodyBytes } = receiver.authenticator
  return {
    verify: async (body, headers) => receiver.verify(requireRawBody(body), headers),

    async handle(body, headers, handler) {
      receiver.requireHandler(handler)
      return textAnswer(await receiver.deliver(requireRawBody(body), headers, handler), receiver.onError)
    },

    handler(handler) {
      receiver.requireHandler(handler)
      return async (request, ...rest) => {
        const body = await peekBody(request, maxBodyBytes)
        const reply = await receiver.deliver(body, request.headers, (event) =>
          handler(event, request, ...rest),
        )
        if (body instanceof Fault) return earlyResponse(reply as Answer, request)
        return new Response(reply.body.length > 0 ? reply.body : null, {
          status: reply.status,
          headers: reply.headers,
        })
      }
    },

    nodeHandler(handler) {
      receiver.requireHandler(handler)
      return (request, response) => {
        async function deliver(): Promise<void> {
          const body = await peekNodeBody(request, response, maxBodyBytes)
          const reply = await receiver.deliver(body, request.headers, (event) => handler(event, request))
          if (body instanceof Fault) linger(request, response)
          response.statusCode = reply.status
          setHeaders(response, reply.headers)
          response.end(reply.body)
        }
        deliver().catch((error: unknown) => {
          if (!response.headersSent) sendAnswer(response, internalError())
          receiver.onError(error)
        })
      }
    },
  }
}
