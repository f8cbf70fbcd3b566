// Works on Node's own request and response: a Request or Headers object costs more than the signature does.
import { type Answer, internalError, refusalAnswer } from '../../internal/http/answer.js'
import { peekNodeBody } from '../../internal/http/node-body.js'
import { sendAnswer } from '../../internal/http/node-output.js'
import type { NodeRequest, NodeResponse } from '../../internal/http/node-types.js'
import { type ErrorHook, invalidArgument, requireErrorHook } from '../../internal/options.js'
import { REQUEST_HEADER } from './content.js'
import { Guard, type NodeMiddlewareOptions } from './guard.js'
import { signNodeResponse } from './node-response.js'
import type { IncomingRequest, RequestResult } from './request.js'

type Next = (error?: Error) => void

export interface FastifyReply {
  raw: NodeResponse
  code(status: number): FastifyReply
  headers(values: Record<string, string>): FastifyReply
  send(body: string): unknown
}

class NodeGuard extends Guard {
  readonly onError: ErrorHook

  constructor(options: NodeMiddlewareOptions) {
    super(options)
    this.onError = requireErrorHook(options.onError)
  }

  /** Calls `refuse` or `next`, once. What they throw is not taken for a failure to verify. */
  admit(request: NodeRequest, response: NodeResponse, refuse: (answer: Answer) => void, next: Next): void {
    if (this.hasPassed(request)) return next()
    const conclude = (result: RequestResult): void => {
      if (!result.ok) return refuse(refusalAnswer(result))
      this.mark(request, result)
      if (this.responses) signNodeResponse(response, result, this.responses, this.onError)
      next()
    }
    // To a framework, `next` with nothing in it means success.
    const fail = (error: unknown): void =>
      next(error instanceof Error ? error : new Error('Verification failed', { cause: error }))

    const incoming: IncomingRequest = {
      method: request.method!,
      target: request.originalUrl ?? request.url!,
      contentType: request.headers['content-type'] as string | undefined,
      envelope: request.headers[REQUEST_HEADER],
      readBody: (maxBytes) => peekNodeBody(request, response, maxBytes),
    }
    this.requests.verify(incoming).then(conclude, fail)
  }
}

/** Verifies requests and signs responses in Express or Connect. Mount it before any body parser. */
export function expressMiddleware(
  options: NodeMiddlewareOptions,
): (request: NodeRequest, response: NodeResponse, next: Next) => void {
  const guard = new NodeGuard(options)
  return (request, response, next) =>
    guard.admit(request, response, (answer) => sendAnswer(response, answer), next)
}

/** Verifies requests and signs responses in Fastify: `app.addHook('onRequest', fastifyHook(options))`. */
export function fastifyHook(
  options: NodeMiddlewareOptions,
): (request: { raw: NodeRequest }, reply: FastifyReply, done: Next) => void {
  const guard = new NodeGuard(options)
  return (request, reply, done) => {
    const refuse = ({ status, headers, body }: Answer): void =>
      void reply.code(status).headers(headers).send(body)
    guard.admit(request.raw, reply.raw, refuse, done)
  }
}

/** Wraps a `node:http` listener, which then sees only verified requests and has its responses signed. */
export function nodeHandler<In extends NodeRequest, Out extends NodeResponse>(
  options: NodeMiddlewareOptions,
  handler: (request: In, response: Out) => unknown,
): (request: In, response: Out) => void {
  const guard = new NodeGuard(options)
  if (typeof handler !== 'function') throw invalidArgument('handler must be a function')
  return (request, response) => {
    const answer = (given: Answer): void => sendAnswer(response, given)
    guard.admit(request, response, answer, (error) => {
      if (!error) return void handler(request, response)
      answer(internalError())
      guard.onError(error)
    })
  }
}
