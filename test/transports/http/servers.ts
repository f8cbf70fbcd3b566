// Serves one `Request` to `Response` function behind each of the middlewares.
import { getRequestListener } from '@hono/node-server'
import express from 'express'
import Fastify from 'fastify'
import { Hono } from 'hono'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import { expressMiddleware, fastifyHook, fetchHandler, honoMiddleware, nodeHandler } from 'sealwire/http'

export type Route = (request: Request) => Response | Promise<Response>

function toRequest(request: any): Request {
  const { method, url, headers } = request
  const body = method === 'GET' || method === 'HEAD' ? null : (ReadableStream as any).from(request)
  return new Request(`http://app.test${url}`, { method, headers, body, duplex: 'half' } as any)
}

const toListener = (route: Route) => async (request: any, response: any) => {
  try {
    const answer = await route(toRequest(request))
    response.writeHead(answer.status, Object.fromEntries(answer.headers))
    if (!answer.body) return response.end()
    if (answer.headers.get('content-type') === 'text/event-stream') response.flushHeaders()
    await pipeline(Readable.fromWeb(answer.body as any), response)
  } catch {
    if (response.headersSent) response.destroy()
    else response.writeHead(500).end()
  }
}

const KEEP_GLOBALS = { overrideGlobalObjects: false }

export const SERVERS: Record<string, (options: any, route: Route) => any> = {
  'node:http': (options, route) => nodeHandler(options, toListener(route)),
  Express: (options, route) => express().use(expressMiddleware(options), toListener(route)),
  async Fastify(options, route) {
    const app = Fastify().addHook('onRequest', fastifyHook(options))
    app.removeAllContentTypeParsers()
    app.addContentTypeParser('*', (_request, _body, done) => done(null))
    await app.all('/*', async (request) => route(toRequest(request.raw))).ready()
    return app.routing
  },
  Hono(options, route) {
    const app = new Hono().use(honoMiddleware(options)).all('*', (c) => route(c.req.raw))
    return getRequestListener(app.onError((_error, c) => c.text('failed', 500)).fetch, KEEP_GLOBALS)
  },
  fetchHandler: (options, route) => getRequestListener(fetchHandler(options, route), KEEP_GLOBALS),
}

/** A response whose body the test writes. */
export function openResponse(headers: Record<string, string> = { 'content-type': 'text/event-stream' }) {
  let controller!: ReadableStreamDefaultController
  const state = { isCancelled: false }
  const body = new ReadableStream({
    start: (given) => void (controller = given),
    cancel: () => void (state.isCancelled = true),
  })
  return Object.assign(state, {
    response: new Response(body, { headers }),
    write: (text: string) => controller.enqueue(Buffer.from(text)),
    end: () => controller.close(),
    fail: () => controller.error(new Error('The handler failed')),
  })
}

/** Reads until it has as much text as `expected`. */
export async function readText(reader: ReadableStreamDefaultReader, expected: string): Promise<string> {
  let text = ''
  while (text.length < expected.length) text += Buffer.from((await reader.read()).value)
  return text
}
