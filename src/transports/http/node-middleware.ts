// Works on Node's own request and response: a Request or Headers object costs more than the signature does.
import { refuseMoreOptions } from '../../internal/option-names.js'
import { type Answer, internalError } from '../../internal/http/answer.js'
import { linger } from '../../internal/http/node-linger.js'
import { sendAnswer } from '../../internal/http/node-output.js'
import type { NodeRequest, NodeResponse } from '../../internal/http/node-types.js'
import { type ErrorHook, requireErrorHook, requireFunction } from '../../internal/options.js'
import { Guard, type NodeMiddlewareOptions, markOf } from './guard.js'
import { describeNodeRequest, restoreSpelling, verifyUpload } from './node-request.js'
import { signNodeResponse } from './node-response.js'
import { isDisconnected } from './node-socket.js'
import { keepPrivate } from './node-writers.js'
import { usableCodings } from './response-signer.js'
import { refusalOf } from './verified-request.js'

type Next = (error?: Error) => void

/** The part of Fastify's request that `fastifyHook` uses. */
export interface FastifyRequest {
  raw: NodeRequest
  server: { routing(request: never, response: never): void }
}

/** The part of Fastify's reply that `fastifyHook` uses. */
export interface FastifyReply {
  raw: NodeResponse
  code(status: number): FastifyReply
  headers(values: Record<string, string>): FastifyReply
  send(body: string): unknown
  hijack(): unknown
}

class NodeGuard extends Guard {
  readonly onError: ErrorHook

  constructor(options: NodeMiddlewareOptions) {
    super(options)
    this.onError = requireErrorHook(options.onError)
  }

  /** Calls `refuse` or `next`, at most once. What they throw is not taken for a failure to verify. */
  admit(request: NodeRequest, response: NodeResponse, refuse: (answer: Answer) => void, next: Next): void {
    this.#prepare(request, response).then(
      (answer) => {
        if (answer) refuse(answer)
        // A handler would miss `close`, find no body, and on Node 24 throw from `pipeline`.
        else if (!isDisconnected(request)) next()
      },
      // To a framework, `next` with nothing in it means success.
      (error) => next(error instanceof Error ? error : new Error('Verification failed', { cause: error })),
    )
  }

  /** Gives the refusal, or makes the request and the response ready for the handler. */
  async #prepare(request: NodeRequest, response: NodeResponse): Promise<Answer | undefined> {
    const { headers } = request
    const incoming = describeNodeRequest(request, response)
    const earlier = markOf(request)
    const verified = await this.verify(incoming, earlier)
    if (!verified.ok) {
      linger(request, response)
      return refusalOf(verified)
    }
    if (verified.streamed && verified !== earlier?.verified) {
      const refusal = await verifyUpload(request, response, (...args) => this.openUpload(verified, ...args))
      if (refusal) return refusal
    }
    if (verified.arrivedAsGet) request.method = verified.method
    if (verified.target !== incoming.target) restoreSpelling(request, incoming.target, verified.target)
    this.mark(request, verified, earlier)
    const terms = this.signingTerms(verified, earlier)
    if (terms) {
      const accepted = headers['accept-encoding']
      if (typeof accepted === 'string') headers['accept-encoding'] = usableCodings(verified, accepted)
      signNodeResponse(request, response, verified, terms, this.onError)
    } else if (!earlier) keepPrivate(response, verified.arrivedAsGet)
    return undefined
  }
}

/**
 * Verifies requests and signs responses in Express or Connect. Mount it before any body parser.
 *
 * @example
 * ```ts
 * import express from 'express'
 * import { expressMiddleware, verifiedRequest } from 'sealwire/http'
 *
 * const app = express()
 * app.use(expressMiddleware({ receiver, sender }), express.json())
 * app.post('/orders', (request, response) => response.json({ from: verifiedRequest(request).sender }))
 * ```
 */
export function expressMiddleware(
  options: NodeMiddlewareOptions,
  extra?: never,
): (request: NodeRequest, response: NodeResponse, next: Next) => void {
  refuseMoreOptions(extra)
  const guard = new NodeGuard(options)
  return (request, response, next) =>
    guard.admit(request, response, (answer) => sendAnswer(response, answer), next)
}

/**
 * Verifies requests and signs responses in Fastify. Add it as an `onRequest` hook.
 *
 * @example
 * ```ts
 * import Fastify from 'fastify'
 * import { fastifyHook, verifiedRequest } from 'sealwire/http'
 *
 * const app = Fastify()
 * app.addHook('onRequest', fastifyHook({ receiver, sender }))
 * app.post('/orders', async (request) => ({ from: verifiedRequest(request).sender }))
 * ```
 */
export function fastifyHook(
  options: NodeMiddlewareOptions,
  extra?: never,
): (request: FastifyRequest, reply: FastifyReply, done: Next) => void {
  refuseMoreOptions(extra)
  const guard = new NodeGuard(options)
  return ({ raw, server }, reply, done) => {
    const refuse = ({ status, headers, body }: Answer): void =>
      void reply.code(status).headers(headers).send(body)
    const { method } = raw
    guard.admit(raw, reply.raw, refuse, (error) => {
      if (error || raw.method === method) return done(error)
      // Fastify has already chosen the route for GET, so it must choose again for the HEAD that was signed.
      reply.hijack()
      raw.url = raw.originalUrl ?? raw.url!
      server.routing(raw as never, reply.raw as never)
    })
  }
}

/**
 * Wraps a `node:http` listener, which then sees only verified requests and has its responses signed.
 *
 * @example
 * ```ts
 * import { createServer } from 'node:http'
 * import { nodeHandler, verifiedRequest } from 'sealwire/http'
 *
 * const listener = nodeHandler({ receiver, sender }, (request, response) => {
 *   response.end(`hello, ${verifiedRequest(request).sender}`)
 * })
 * createServer(listener).listen(8080)
 * ```
 */
export function nodeHandler<In extends NodeRequest, Out extends NodeResponse>(
  options: NodeMiddlewareOptions,
  handler: (request: In, response: Out) => unknown,
): (request: In, response: Out) => void {
  const guard = new NodeGuard(options)
  requireFunction('handler', handler)
  return (request, response) => {
    const answer = (given: Answer): void => sendAnswer(response, given)
    guard.admit(request, response, answer, (error) => {
      if (!error) return void handler(request, response)
      answer(internalError())
      guard.onError(error)
    })
  }
}
