import { type Answer, internalError, toResponse } from '../../internal/http/answer.js'
import { peekBody } from '../../internal/http/body.js'
import { peekNodeBody } from '../../internal/http/node-body.js'
import { sendAnswer } from '../../internal/http/node-output.js'
import type { NodeRequest, NodeResponse } from '../../internal/http/node-types.js'
import type { Rejection } from '../../messaging/result.js'
import type { WebhookHeaders } from './headers.js'
import { Inbox, type VerifiedWebhook, type WebhookEvent, type WebhookVerifierOptions } from './inbox.js'
import { type WebhookBody, requireRawBody } from './signed-bytes.js'

export type WebhookResult = VerifiedWebhook | Rejection

/** A handler succeeds by returning. If it throws, or returns a failed `Response`, the next retry runs it again. */
export interface WebhookVerifier {
  /** Accepts each attempt once. A retry of the same event has a new timestamp, and is accepted again. */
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

/** Checks its options and keys at once. It reads no clock, so it can run at global scope. */
export function createWebhookVerifier(options: WebhookVerifierOptions): WebhookVerifier {
  const inbox = new Inbox(options)
  const { maxBodyBytes } = inbox.authenticator
  return {
    verify: async (body, headers) => inbox.verify(requireRawBody(body), headers),

    async handle(body, headers, handler) {
      inbox.requireHandler(handler)
      return inbox.deliver(requireRawBody(body), headers, handler)
    },

    handler(handler) {
      inbox.requireHandler(handler)
      return async (request, ...rest) => {
        const body = await peekBody(request, maxBodyBytes)
        return toResponse(
          await inbox.deliver(body, request.headers, (event) => handler(event, request, ...rest)),
        )
      }
    },

    nodeHandler(handler) {
      inbox.requireHandler(handler)
      return (request, response) => {
        async function deliver(): Promise<void> {
          const body = await peekNodeBody(request, response, maxBodyBytes)
          sendAnswer(response, await inbox.deliver(body, request.headers, (event) => handler(event, request)))
        }
        deliver().catch((error: unknown) => {
          if (!response.headersSent) sendAnswer(response, internalError())
          inbox.onError(error)
        })
      }
    },
  }
}
