import { requireX25519 } from '../../../crypto/x25519-support.js'
import { encodeBase64 } from '../../../internal/base64.js'
import { optionChecker } from '../../../internal/option-names.js'
import { invalidArgument } from '../../../internal/options.js'
import { randomBytes } from '../../../internal/random.js'
import { type WebSocketLike, whenOpen } from '../../../internal/socket.js'
import { KEY_BYTES } from '../crypto.js'
import { PROTOCOL_VERSION, type Platform } from '../frames.js'
import type { Op } from '../inner-frames.js'
import { all, object, open } from '../rules.js'
import { EXTENSION_DETAILS } from '../validate-frame.js'
import { OPS } from '../validate-inner.js'
import { ExtensionHandshake } from './extension-handshake.js'
import { publicIdentity } from './identity.js'
import { Link } from './link.js'
import { strictExtensionHello } from './messages.js'
import {
  SESSION_OPTION_NAMES,
  type Session,
  type SessionOptions,
  readSettings,
  requireOption,
} from './options.js'
import { capabilityFor } from './permissions.js'
import { type Handlers, Responder } from './responder.js'

/** What `openExtensionSession` takes. */
export interface ExtensionSessionOptions extends SessionOptions {
  platform: Platform
  extensionId: string
  version: string
  /** By operation. They see only requests that lie within the approved scope. */
  handlers: Handlers
}

const checkExtensionOptions = /* @__PURE__ */ optionChecker<ExtensionSessionOptions>({
  ...SESSION_OPTION_NAMES,
  handshakeTimeoutMs: ['connectTimeoutMs', 'timeout', 'timeoutMs'],
  platform: ['browser'],
  extensionId: ['id'],
  version: ['extensionVersion'],
  handlers: [],
})

const LOOPBACK_URL = /^ws:\/\/(?:127\.0\.0\.1|localhost|\[::1\])(?::\d+)?(?:[/?]|$)/

/**
 * Checks the handlers, and leaves out `download` unless the server is on this machine. A remote server could not
 * read the file.
 */
function readHandlers(handlers: Handlers, socket: WebSocketLike): Handlers {
  const isHandler = ([op, handler]: [string, unknown]): boolean =>
    OPS.includes(op as Op) && (handler === undefined || typeof handler === 'function')
  requireOption(object, handlers, 'handlers')
  if (!Object.entries(handlers).every(isHandler))
    throw invalidArgument(`handlers must be an object of functions, named from ${OPS.join(', ')}`)
  const isLocal = LOOPBACK_URL.test((socket as { url?: string } | undefined)?.url ?? '')
  return { ...handlers, download: isLocal ? handlers.download : undefined }
}

/**
 * Shakes hands as the extension, the side that answers requests, and serves one server until the socket
 * closes. The socket may still be connecting. If the handshake fails, it closes the socket and rejects.
 *
 * @example
 * ```ts
 * import { generateIdentity, openExtensionSession } from 'sealwire/fetchproxy'
 *
 * const session = await openExtensionSession(socket, {
 *   identity: await generateIdentity(), // store it, and the pins, to pair only once
 *   pins: new Map<string, string>(),
 *   approve: ({ pairCode, server }) => askUser(`Pair with ${server.fingerprint}, code ${pairCode}?`),
 *   platform: 'chrome',
 *   extensionId: 'my-extension',
 *   version: '1.0.0',
 *   handlers: { fetch: ({ url }) => ({ status: 200, url, body: 'hello' }) },
 * })
 * ```
 */
export async function openExtensionSession(
  socket: WebSocketLike,
  options: ExtensionSessionOptions,
): Promise<Session> {
  checkExtensionOptions(options)
  const settings = readSettings(options)
  const { platform, extensionId, version } = options
  requireOption(all(open(EXTENSION_DETAILS), strictExtensionHello), { platform, extensionId, version })
  const handlers = readHandlers(options.handlers, socket)
  const link = new Link(socket, settings)

  async function establish(): Promise<Session> {
    link.expectWithin(settings.handshakeTimeoutMs, "the server's hello")
    await Promise.all([whenOpen(socket), requireX25519()])
    const handshake = new ExtensionHandshake(link, settings, {
      type: 'hello',
      protocolVersion: PROTOCOL_VERSION,
      role: 'extension',
      platform,
      extensionId,
      version,
      ...(await publicIdentity(settings.own)),
      sessionNonce: encodeBase64(randomBytes(KEY_BYTES)),
      accepts: ['peer-gone'],
      unavailableCapabilities: OPS.filter((op) => !handlers[op]).map(capabilityFor),
    })
    const { server, pairing } = await handshake.run()
    const responder = new Responder(link, pairing.scope, handlers)
    return {
      // The server sends nothing until its own person has approved.
      ...link.serve(responder, settings.approvalTimeoutMs, (event) => handshake.followUp(server, event)),
      mcpId: server.mcpId,
      pairing,
    }
  }

  return link.run(establish())
}
