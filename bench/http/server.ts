// One server in a process of its own. Each parses the JSON body and sends the same bytes back.
import { getRequestListener } from '@hono/node-server'
import express from 'express'
import { Hono } from 'hono'
import { type IncomingMessage, type RequestListener, type ServerResponse, createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { type Backend, useBackend, webCrypto } from 'sealwire'
import { expressMiddleware, honoMiddleware, nodeHandler, verifiedRequest } from 'sealwire/http'
import { senderOf, service } from './grants.js'
import { checkWithJose, readBody, signWithJose } from './jose-guard.js'
import { party } from '../transport-parties.js'

const JSON_TYPE = { 'content-type': 'application/json' }
const api = party('api', 'client')

function echo(body: Uint8Array, response: ServerResponse): void {
  JSON.parse(Buffer.from(body.buffer, body.byteOffset, body.length).toString())
  response.writeHead(200, { 'content-type': 'application/json', 'content-length': body.length }).end(body)
}

const echoVerified: RequestListener = (request, response) => echo(verifiedRequest(request).body, response)

async function guardWithJose(
  request: IncomingMessage,
  response: ServerResponse,
  body: Buffer,
): Promise<void> {
  const claims = await checkWithJose(request, body)
  if (!claims) return void response.writeHead(401).end()
  await signWithJose(response, claims, 200, body)
  echo(body, response)
}

function expressApp(isProtected: boolean): RequestListener {
  const app = express().disable('etag')
  if (isProtected) app.use(expressMiddleware(api))
  return app.post('/calls', express.raw({ type: '*/*' }), (request, response) => echo(request.body, response))
}

function honoApp(isProtected: boolean): RequestListener {
  const app = new Hono()
  if (isProtected) app.use(honoMiddleware(api))
  app.post('/calls', async (c) => {
    const text = await c.req.text()
    JSON.parse(text)
    return c.body(text, 200, { ...JSON_TYPE, 'content-length': String(text.length) })
  })
  return getRequestListener(app.fetch)
}

const SERVERS = {
  plain: (): RequestListener => (request, response) => readBody(request, (body) => echo(body, response)),
  jose: (): RequestListener => (request, response) =>
    readBody(request, (body) => void guardWithJose(request, response, body)),
  sealwire: () => nodeHandler(api, echoVerified),
  'sealwire-default': () => nodeHandler(party('api', 'client', webCrypto), echoVerified),
  'sealwire-requests': () => nodeHandler({ ...api, signResponses: false }, echoVerified),
  grants: () => nodeHandler({ ...service(true), sender: senderOf('api', 'HS256') }, echoVerified),
  'no-grants': () => nodeHandler({ ...service(false), sender: senderOf('api', 'HS256') }, echoVerified),
  'plain-express': () => expressApp(false),
  'sealwire-express': () => expressApp(true),
  'plain-hono': () => honoApp(false),
  'sealwire-hono': () => honoApp(true),
}

export type ServerKind = keyof typeof SERVERS

const [kind, chosenBackend] = process.argv.slice(2) as [ServerKind, Backend]
useBackend(chosenBackend)
const server = createServer({ keepAliveTimeout: 0 }, SERVERS[kind]())
server.listen(0, '127.0.0.1', () => process.send!((server.address() as AddressInfo).port))
process.on('disconnect', () => process.exit())
