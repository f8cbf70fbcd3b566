import { type Keyring, type PublishedJwk, publishedJwksOf } from '../../../../binding/index.js'
import { optionChecker } from '../../../../internal/option-names.js'
import { invalidArgument, requireId } from '../../../../internal/options.js'
import { encodeUtf8 } from '../../../../internal/utf8.js'
import { mayHaveBody } from '../../messages.js'
import { writeDigest } from '../content-digest.js'
import { toList } from '../coverage.js'
import { sentMessage } from '../origins.js'
import { createSignature, withSignature } from '../sign.js'
import { requireAgent } from './agent.js'
import { DIRECTORY_TYPE, MAX_DIRECTORY_KEYS } from './directory.js'

/** Whose keys `serveKeyDirectory` publishes, and where. */
export interface KeyDirectoryOptions {
  /** Whose keys in the keyring to publish. */
  sender: string
  /** As you pass it to `webBotAuth`. */
  agent: string
}

const checkOptions = /* @__PURE__ */ optionChecker<KeyDirectoryOptions>({
  sender: ['id', 'senders'],
  agent: ['origin', 'url', 'authority'],
})

const TAG = 'http-message-signatures-directory'
const SIGNATURE_TTL_MS = 3_600_000
/** Shorter than a rotation's lead, so that verifiers know a key before it signs. Compression would break the digest. */
const CACHE_CONTROL = 'public, max-age=60, no-transform'

const toSeconds = (ms: number | undefined): number | undefined => ms && Math.floor(ms / 1000)

const entryOf = ({ jwk, thumbprint, notBeforeMs, notAfterMs }: PublishedJwk): object => ({
  ...jwk,
  kid: thumbprint,
  use: 'sig',
  nbf: toSeconds(notBeforeMs),
  exp: toSeconds(notAfterMs),
})

/**
 * Makes a fetch handler that publishes an agent's key directory, signed by each of its keys. It reads the keyring for
 * each request, and answers 404 on other paths.
 *
 * @example
 * ```ts
 * import { Hono } from 'hono'
 * import { KEY_DIRECTORY_PATH, serveKeyDirectory } from 'sealwire/rfc9421'
 *
 * const directory = serveKeyDirectory(keyring, { sender: 'crawler', agent: 'https://agent.example' })
 * const app = new Hono().get(KEY_DIRECTORY_PATH, (c) => directory(c.req.raw))
 * ```
 */
export function serveKeyDirectory(
  keyring: Keyring,
  options: KeyDirectoryOptions,
): (request: Request) => Promise<Response> {
  if (typeof keyring?.records !== 'function') throw invalidArgument('keyring must come from createKeyring()')
  checkOptions(options)
  const sender = requireId('sender', options?.sender)
  const { url } = requireAgent('agent', options.agent)
  const { pathname } = new URL(url)
  // Never the request's own authority: its caller chooses `Host`, and could have our keys vouch for any name.
  const request = sentMessage({ method: 'GET', url, header: () => undefined })
  const list = toList(['@authority;req', 'content-digest'])

  return async ({ url: asked, method }) => {
    if (new URL(asked).pathname !== pathname) return new Response(null, { status: 404 })
    if (mayHaveBody(method)) return new Response(null, { status: 405, headers: { allow: 'GET, HEAD' } })
    const headers: Record<string, string> = { 'content-type': DIRECTORY_TYPE, 'cache-control': CACHE_CONTROL }
    if (method === 'HEAD') return new Response(null, { headers })

    const keys = (await publishedJwksOf(keyring, sender)).slice(0, MAX_DIRECTORY_KEYS)
    const body = encodeUtf8(JSON.stringify({ keys: keys.map(entryOf) }))
    headers['content-digest'] = writeDigest(
      'sha-256',
      new Uint8Array(await crypto.subtle.digest('SHA-256', body)),
    )
    const message = { status: 200, request, field: (name: string) => headers[name] }
    for (const [index, { alg, thumbprint, signer }] of keys.entries()) {
      if (!signer) continue
      const terms = {
        label: `binding${index}`,
        list,
        nowMs: keyring.now(),
        ttlMs: SIGNATURE_TTL_MS,
        tag: TAG,
      }
      const signature = await createSignature({ alg, keyId: thumbprint, signer }, message, terms)
      Object.assign(headers, withSignature(message, terms.label, signature))
    }
    return new Response(body, { headers })
  }
}
