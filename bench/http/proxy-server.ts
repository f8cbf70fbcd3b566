// One proxy in a process of its own. Each verifies a request, applies a route, and signs the response.
import httpProxy from 'http-proxy'
import type { JWTPayload } from 'jose'
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { Agent, type IncomingMessage, type ServerResponse, createServer } from 'node:http'
import type { AddressInfo } from 'node:net'
import { once } from 'node:events'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Readable, Writable } from 'node:stream'
import { type Backend, useBackend } from 'sealwire'
import { startProxy } from 'sealwire/gateway'
import { checkWithJose, readBody, signWithJose } from './jose-guard.js'
import { SECRET } from '../transport-parties.js'

export type ProxyKind = 'http-proxy' | 'memory' | 'sqlite'

async function startSealwire(upstream: string, replayStore: string | undefined): Promise<string> {
  const folder = mkdtempSync(join(tmpdir(), 'sealwire-bench-'))
  process.on('exit', () => rmSync(folder, { recursive: true }))
  process.env.BENCH_SECRET = SECRET
  const key = { env: 'BENCH_SECRET', alg: 'HS256' }
  const routes = [{ path: '/calls', methods: ['POST'], senders: ['client'] }]
  const file = join(folder, 'proxy.json')
  const callers = [{ id: 'client', key }]
  writeFileSync(file, JSON.stringify({ id: 'api', key, callers, upstream, routes, replayStore }))
  return new URL((await startProxy(file, { port: 0 })).url).port
}

async function startHttpProxy(target: string): Promise<number> {
  const agent = new Agent({ keepAlive: true })
  const proxy = httpProxy.createProxyServer({ target, agent, selfHandleResponse: true })
  const claimsOf = new WeakMap<IncomingMessage, JWTPayload>()

  async function forward(request: IncomingMessage, response: ServerResponse, body: Buffer): Promise<void> {
    const claims = await checkWithJose(request, body)
    if (!claims) return void response.writeHead(401).end()
    if (request.method !== 'POST' || request.url!.split('?', 1)[0] !== '/calls')
      return void response.writeHead(403).end()
    claimsOf.set(request, claims)
    request.headers['x-sender'] = claims.iss
    delete request.headers.authorization
    // `http-proxy` only pipes this, so it needs no real stream.
    const buffer = { pipe: (destination: Writable) => destination.end(body) } as unknown as Readable
    proxy.web(request, response, { buffer })
  }

  proxy.on('proxyRes', (answer, request, response) =>
    readBody(answer, async (body) => {
      await signWithJose(response, claimsOf.get(request)!, answer.statusCode!, body)
      response.writeHead(answer.statusCode!, answer.headers).end(body)
    }),
  )
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) =>
    readBody(request, (body) => void forward(request, response, body)),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  return (server.address() as AddressInfo).port
}

const [argument, chosenBackend] = process.argv.slice(2) as [string, Backend]
const [kind, upstream] = argument.split(' ') as [ProxyKind, string]
useBackend(chosenBackend)
const starting =
  kind === 'http-proxy'
    ? startHttpProxy(upstream)
    : startSealwire(upstream, kind === 'memory' ? kind : undefined)
process.send!(Number(await starting))
process.on('disconnect', () => process.exit())
