import { once } from 'node:events'
import { type RequestListener, createServer } from 'node:http'
import type { AddressInfo, Server } from 'node:net'
import { join } from 'node:path'
import { onTestFinished } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { ROOT } from '../support/programs.js'
import type { Release } from './releases.js'

/** Has what the formats escape or encode in their own ways. */
export const TEXT = 'say "héllo"\n\\ \0\u2028 世界 😀'
export const BYTES = Uint8Array.from({ length: 256 }, (_, byte) => byte)
export const TASK = { recipient: 'server', intent: 'TASK', content: TEXT }

/** A stdio MCP server with the tools `echo` and `forbidden`, among others. */
export const MCP_SERVER = [process.execPath, join(ROOT, 'test/mcp/fixtures/server.mjs'), 'v2']

export const verdict = (result: any) => (result.ok ? 'accepted' : result.code)

/** Listens on loopback for the length of one test, and gives the port. */
export async function listen(server: Server): Promise<number> {
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return (server.address() as AddressInfo).port
}

export const serveHttp = async (listener: RequestListener) =>
  `http://127.0.0.1:${await listen(createServer(listener))}`

/** Connects two WebSockets, and gives what each side made of its own. */
export async function overWebSocket(open: (socket: WebSocket) => any, accept: (socket: WebSocket) => any) {
  const server = createServer()
  const accepted = new Promise<any>((resolve) =>
    new WebSocketServer({ server }).on('connection', (socket) => resolve(accept(socket))),
  )
  const socket = new WebSocket(`ws://127.0.0.1:${await listen(server)}`)
  onTestFinished(() => socket.terminate())
  return Promise.all([open(socket), accepted])
}

/** Opens fetchproxy's channel. Each side brings its `identity`, `pins` and `approve`. */
export async function openFetchproxy(extension: Release, server: Release, options: [object, object]) {
  const { openExtensionSession } = await extension.load('sealwire/fetchproxy')
  const { openServerSession } = await server.load('sealwire/fetchproxy')
  const handlers = { fetch: ({ url, body }: any) => ({ status: 200, url, body }) }
  const browser = { version: '1.0.0', platform: 'chrome', extensionId: 'demo', handlers }
  const shop = { version: '1.0.0', serverName: 'shop', scope: { domains: ['example.com'] } }
  const sessions = await overWebSocket(
    (socket) => openExtensionSession(socket, { ...browser, ...options[0] }),
    (socket) => openServerSession(socket, { ...shop, ...options[1] }),
  )
  // The handler answers by itself, so nothing is fetched.
  const url = 'https://example.com/'
  const echo = async (body: string) =>
    (await sessions[1].request('fetch', { url, tabUrl: url, method: 'POST', body })).body
  return { pairings: sessions.map(({ pairing }) => pairing), echo }
}
