import { requireX25519 } from '../../../crypto/x25519-support.js'
import { requireDuration } from '../../../internal/deadline.js'
import { optionChecker } from '../../../internal/option-names.js'
import { invalidArgument } from '../../../internal/options.js'
import { type WebSocketLike, whenOpen } from '../../../internal/socket.js'
import { exceedsUtf8Length } from '../../../internal/utf8.js'
import type { Scope } from '../frames.js'
import type { InitOf, InnerResponseOk, Op } from '../inner-frames.js'
import { generateMcpId } from '../mcp-id.js'
import { SCOPE_FIELDS, scopeRule } from '../validate-scope.js'
import { Link } from './link.js'
import { MAX_HANDSHAKE_BYTES, serverDetails } from './messages.js'
import {
  SESSION_OPTION_NAMES,
  type Session,
  type SessionOptions,
  readSettings,
  requireOption,
} from './options.js'
import { type RequestOptions, Requester } from './requester.js'
import { type Declaration, ServerHandshake, refuseUnexpected } from './server-handshake.js'

/** What `openServerSession` takes. */
export interface ServerSessionOptions extends SessionOptions {
  serverName: string
  version: string
  /** All that this server asks permission to do. */
  scope: Scope
  /** For each answer, on top of the time that a capture or a download is allowed. Default 30,000. */
  requestTimeoutMs?: number
}

/** The server's side of a session, which makes the requests. */
export interface ServerSession extends Session {
  /** Rejects with a `RequestError` if the extension refuses or fails. An HTTP error status is an answer. */
  request<O extends Op>(op: O, init: InitOf<O>, options?: RequestOptions): Promise<InnerResponseOk<O>>
}

/** Leaves room in the hello for its keys and signature. */
const MAX_DECLARATION_BYTES = MAX_HANDSHAKE_BYTES - 1024

const checkServerOptions = /* @__PURE__ */ optionChecker<ServerSessionOptions>({
  ...SESSION_OPTION_NAMES,
  serverName: ['name'],
  version: ['serverVersion'],
  scope: ['domains', 'capabilities'],
  requestTimeoutMs: ['timeout', 'timeoutMs', 'fetchTimeoutMs'],
})

function readDeclaration({ serverName, version, scope }: ServerSessionOptions): Declaration {
  requireOption(scopeRule, scope, 'scope')
  const unknown = Object.keys(scope).find((field) => !SCOPE_FIELDS.includes(field as keyof Scope))
  if (unknown) throw invalidArgument(`scope.${unknown} is not one of ${SCOPE_FIELDS.join(', ')}`)
  const declaration = { mcpId: generateMcpId(serverName, version), serverName, version, ...scope }
  requireOption(serverDetails, declaration, 'hello')
  if (exceedsUtf8Length(JSON.stringify(declaration), MAX_DECLARATION_BYTES))
    throw invalidArgument(`scope must take under ${MAX_DECLARATION_BYTES} bytes as JSON: use key patterns`)
  return structuredClone(declaration)
}

/**
 * Shakes hands as the server, the side that makes requests. Call it as soon as the socket exists, before any
 * `await`: the extension speaks first. If the handshake fails, it closes the socket and rejects.
 *
 * @example
 * ```ts
 * import { generateIdentity, isAllowedOrigin, openServerSession } from 'sealwire/fetchproxy'
 * import { WebSocketServer } from 'ws'
 *
 * const identity = await generateIdentity() // store it, and the pins, to pair only once
 * const pins = new Map<string, string>()
 * const verifyClient = ({ origin }: { origin?: string }) => isAllowedOrigin(origin)
 *
 * new WebSocketServer({ host: '127.0.0.1', port: 8080, verifyClient }).on('connection', (socket) => {
 *   openServerSession(socket, {
 *     identity,
 *     pins,
 *     approve: ({ pairCode, extension }) => askUser(`Pair with ${extension.fingerprint}, code ${pairCode}?`),
 *     serverName: 'shop',
 *     version: '1.0.0',
 *     scope: { domains: ['example.com'] },
 *   })
 *     .then((session) => session.request('fetch', { url, method: 'GET', tabUrl: url }))
 *     .then(console.log, console.error)
 * })
 * ```
 */
export async function openServerSession(
  socket: WebSocketLike,
  options: ServerSessionOptions,
): Promise<ServerSession> {
  checkServerOptions(options)
  const settings = readSettings(options)
  const declaration = readDeclaration(options)
  const timeoutMs = requireDuration('requestTimeoutMs', options.requestTimeoutMs ?? 30_000)
  const link = new Link(socket, settings)

  async function establish(): Promise<ServerSession> {
    link.expectWithin(settings.handshakeTimeoutMs, "the extension's hello")
    await Promise.all([whenOpen(socket), requireX25519()])
    const handshake = new ServerHandshake(link, settings, declaration, await link.next())
    const pairing = await handshake.run()
    const requester = new Requester(link, timeoutMs)
    const lifetime = link.serve(requester, 0, (event) =>
      event.type === 'out-of-step' ? requester.postponeDuring(handshake.run()) : refuseUnexpected(event),
    )
    return { ...lifetime, mcpId: declaration.mcpId, pairing, request: requester.request.bind(requester) }
  }

  return link.run(establish())
}
