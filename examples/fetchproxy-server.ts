// A fetchproxy server that keeps its identity and its pin in a folder, and asks at the terminal before it pairs.
// Each extension that connects is asked to fetch one page.
//
//   node --import tsx examples/fetchproxy-server.ts FOLDER [PORT]
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import type { IncomingMessage } from 'node:http'
import type { AddressInfo } from 'node:net'
import { join } from 'node:path'
import { createInterface } from 'node:readline/promises'
import {
  type ApprovalRequest,
  type Identity,
  MAX_FRAME_BYTES,
  type PinStore,
  generateIdentity,
  isAllowedOrigin,
  openServerSession,
} from 'sealwire/fetchproxy'
import { nodeCrypto } from 'sealwire/node'
import { type WebSocket, WebSocketServer } from 'ws'

const [folder, port = '37149'] = process.argv.slice(2)
if (!folder) throw new Error('Name the folder that keeps the identity and the pin')
mkdirSync(folder, { recursive: true, mode: 0o700 })

const pathOf = (key: string): string => join(folder, `${encodeURIComponent(key)}.json`)

const files = {
  get(key: string): string | undefined {
    try {
      return readFileSync(pathOf(key), 'utf8')
    } catch (error) {
      // Any other failure must not pass for a first meeting.
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined
      throw error
    }
  },
  set(key: string, text: string): void {
    writeFileSync(`${pathOf(key)}.new`, text, { mode: 0o600, flush: true })
    renameSync(`${pathOf(key)}.new`, pathOf(key))
  },
} satisfies PinStore

if (!existsSync(pathOf('identity'))) files.set('identity', JSON.stringify(await generateIdentity()))
const identity = JSON.parse(files.get('identity')!.trim()) as Identity
const terminal = createInterface({ input: process.stdin, output: process.stdout }).on('SIGINT', () =>
  process.exit(),
)

async function approve({ pairCode, server, extension, signal }: ApprovalRequest): Promise<boolean> {
  console.log(`Pair code  ${pairCode}`)
  console.log(`Server     ${server.fingerprint}`)
  console.log(`Extension  ${extension.fingerprint}`)
  const answer = await terminal.question('Does the browser show the same three lines? [y/N] ', { signal })
  return answer.trim().toLowerCase() === 'y'
}

async function serve(socket: WebSocket): Promise<void> {
  const session = await openServerSession(socket, {
    identity,
    pins: files,
    approve,
    serverName: 'example',
    version: '1.0.0',
    scope: { domains: ['example.com'] },
    crypto: nodeCrypto,
  })
  const url = 'https://example.com/'
  const { status, body } = await session
    .request('fetch', { url, tabUrl: url, method: 'GET' })
    .finally(session.close)
  console.log(`${url} answered ${status} with ${body.length} characters`)
}

const listener = new WebSocketServer({
  host: '127.0.0.1',
  port: Number(port),
  maxPayload: MAX_FRAME_BYTES,
  verifyClient: ({ req }: { req: IncomingMessage }, answer) =>
    answer(isAllowedOrigin(req.headers.origin), 403),
})
listener.on('listening', () =>
  console.log(`Listening on ws://127.0.0.1:${(listener.address() as AddressInfo).port}`),
)
listener.on('connection', (socket) => serve(socket).catch((error: Error) => console.log(error.message)))
