import { once } from 'node:events'
import { readFileSync, writeFileSync } from 'node:fs'
import { type IncomingMessage, type ServerResponse, createServer, request } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { type LogEntry, startProxy } from 'sealwire/gateway'
import { createSignedFetch } from 'sealwire/http'
import { createKeyFiles } from 'sealwire/node'
import { afterAll, beforeAll, onTestFinished } from 'vitest'
import { temporaryFolder } from '../../support/programs.js'

export type Handler = (request: IncomingMessage, response: ServerResponse) => unknown

/** Answers with what it was sent. */
export const echo: Handler = async (request, response) => {
  const { method, url, headersDistinct: headers } = request
  const body = await buffer(request).catch(() => undefined)
  response.end(JSON.stringify({ method, url, headers, body: body?.toString('latin1') }))
}

/** Sends one event, and stays open. */
export const endless: Handler = (_, response) =>
  response.writeHead(200, { 'content-type': 'text/event-stream' }).write('data: 1\n\n')

export async function startUpstream(handler: Handler = echo) {
  const seen: string[] = []
  const open = new Set<ServerResponse>()
  const server = createServer((request, response) => {
    seen.push(request.url!)
    open.add(response.on('close', () => open.delete(response)))
    handler(request, response)
  })
  await once(server.listen(0, '127.0.0.1'), 'listening')
  const stop = () => server.close().closeAllConnections()
  onTestFinished(stop)
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, seen, open, stop }
}

/** Sends the path and the headers exactly as given, which `fetch` would not. */
export async function send(origin: string, path: string, { body, ...options }: any = {}) {
  const sent = request(origin, { path, agent: false, ...options }).end(body)
  const [response] = (await once(sent, 'response')) as [IncomingMessage]
  const bytes = await buffer(response)
  const text = bytes.toString()
  return { status: response.statusCode, headers: response.headers, bytes, text, json: () => JSON.parse(text) }
}

/** A folder with keys for orders, shop, admin and eve. The service knows shop and admin. */
export function useProxies() {
  const { path: cwd, remove } = temporaryFolder()
  let files = 0
  beforeAll(async () => {
    for (const name of ['orders', 'shop', 'admin', 'eve'])
      await createKeyFiles(join(cwd, name), { keyId: `${name}-1` })
  })
  afterAll(remove)
  const read = (name: string) => JSON.parse(readFileSync(join(cwd, name), 'utf8'))

  function configure(settings: object) {
    const path = join(cwd, `proxy-${++files}.json`)
    const rewrite = (changes: object) =>
      writeFileSync(path, JSON.stringify({ port: 0, ...settings, ...changes }))
    rewrite({})
    return { path, rewrite }
  }

  const serviceFile = (upstream: string, settings: object = {}) =>
    configure({
      key: 'orders.key',
      upstream,
      callers: [{ key: 'shop.pub' }, { key: 'admin.pub' }],
      routes: [{ path: '/**' }],
      ...settings,
    })
  const clientFile = (url: string, settings: object = {}) =>
    configure({ key: 'shop.key', service: { url, keys: ['orders.pub'] }, ...settings })

  async function start({ path, rewrite }: ReturnType<typeof configure>) {
    const log: LogEntry[] = []
    const proxy = await startProxy(path, { onLog: (entry) => log.push(entry) })
    onTestFinished(proxy.close)
    return { ...proxy, path, log, change: (changes: object) => (rewrite(changes), proxy.reload()) }
  }

  const partyOf = (id: string) => ({
    sender: createSender({ id, key: read(`${id}.key`) }),
    receiver: createReceiver({ id, keys: [read('orders.pub')], replayCache: createMemoryReplayStore() }),
  })

  /** A service, and a proxy in front of it. */
  async function startService(settings: object = {}, handler?: Handler) {
    const upstream = await startUpstream(handler)
    const proxy = await start(serviceFile(upstream.url, { replayStore: 'memory', drainMs: 0, ...settings }))
    const call = (id: string, path: string, init?: RequestInit) =>
      createSignedFetch({ ...partyOf(id), recipient: 'orders' })(proxy.url + path, init)
    return { upstream, proxy, call }
  }

  const startClient = (url: string, settings: object = {}) =>
    start(clientFile(url, { drainMs: 0, ...settings }))

  /** The headers of a signed request, for `send`. */
  async function sign(id: string, url: string, init: RequestInit = {}, options: object = {}) {
    let headers!: Record<string, string>
    const fetch = (signed: Request) => ((headers = Object.fromEntries(signed.headers)), new Response())
    await createSignedFetch({
      ...partyOf(id),
      recipient: 'orders',
      verifyResponses: false,
      fetch,
      ...options,
    })(url, init)
    return headers
  }

  return { cwd, read, serviceFile, clientFile, start, startService, startClient, sign }
}
