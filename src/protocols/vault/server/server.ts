import { type Context, Hono } from 'hono'
import type * as z from 'zod/mini'
import { createRateLimiter } from '../../../internal/rate-limiter.js'
import { decodePathSegment } from '../federation.js'
import * as shapes from '../shapes.js'
import { readBody } from './body.js'
import { authenticate, issueChallenge, redeemChallenge } from './login.js'
import { type Call, addMember, createRepo, fetchMember, pull, push, removeMember } from './repos.js'
import { VaultHttpError, jsonResponse, tooMany } from './responses.js'
import { requireValid } from './rules.js'
import { type VaultServerOptions, readSettings } from './settings.js'

/** A vault server, as a fetch handler for any runtime. */
export interface VaultServer<Env = unknown> {
  /** `env` is passed on to `clientAddress`. */
  fetch(request: Request, env?: Env): Promise<Response>
}

const MINUTE_MS = 60_000

/**
 * Makes an AVP 0.4 vault server, as a fetch handler. It holds ciphertext and public keys, and logs no request.
 *
 * @example
 * ```ts
 * import { serveFetch } from 'sealwire/gateway'
 * import { createSqliteVaultStorage } from 'sealwire/node'
 * import { createVaultServer } from 'sealwire/vault/server'
 *
 * const vault = createVaultServer({ storage: createSqliteVaultStorage('vault.db') })
 * await serveFetch(vault.fetch, { host: '127.0.0.1', port: 8080 })
 * ```
 */
export function createVaultServer<Env = unknown>(options: VaultServerOptions<Env>): VaultServer<Env> {
  const settings = readSettings(options)
  const { clientAddress } = options
  const smallBody = shapes.messageBytes(0, 1)
  const largeBody = shapes.messageBytes(settings.maxPayloadBytes, settings.maxMembers)

  function limiter(limit: number): (context: Context) => void {
    const calls = createRateLimiter({ limit, windowMs: MINUTE_MS, now: settings.now })
    return ({ req, env }) => {
      const decision = clientAddress && calls.consume(clientAddress(req.raw, env as Env))
      if (decision?.allowed === false) throw tooMany('Too many requests', decision.retryAfterMs)
    }
  }
  const limitLogins = limiter(settings.maxLoginsPerMinute)
  const limitCreations = limiter(settings.maxCreationsPerMinute)

  const body = <T>({ req }: Context, shape: z.ZodMiniType<T>, maxBytes: number): Promise<T> =>
    readBody(req.raw, shape, maxBytes, settings.bodyTimeoutMs)

  async function callOf({ req }: Context): Promise<Call> {
    const caller = await authenticate(settings, req.raw)
    requireValid(decodePathSegment(req.path) !== undefined, 'The path has a bad percent-escape')
    const repoId = req.param('repoId')!
    requireValid(shapes.isRepoId(repoId), 'The path does not hold a repository id')
    return { settings, caller, repoId }
  }

  const operation =
    <T>(run: (call: Call, request: T) => Promise<string>, shape: z.ZodMiniType<T>, maxBytes: number) =>
    async (context: Context) =>
      jsonResponse(await run(await callOf(context), await body(context, shape, maxBytes)))

  // Routes match the raw path, so that an escaped slash stays in its segment and is decoded once.
  const app = new Hono({ getPath: (request) => new URL(request.url).pathname })
    .get('/.well-known/avp', () => jsonResponse(JSON.stringify({ profiles: ['http-json'] })))
    .post('/api/auth/keypair/challenge', async (context) => {
      limitLogins(context)
      const { ed25519PublicKey } = await body(context, shapes.challengeRequest, smallBody)
      return jsonResponse(JSON.stringify(await issueChallenge(settings, ed25519PublicKey)))
    })
    .post('/api/auth/keypair/token', async (context) => {
      const request = await body(context, shapes.tokenRequest, smallBody)
      return jsonResponse(JSON.stringify(await redeemChallenge(settings, request)))
    })
    .post('/v1/repos', async (context) => {
      const caller = await authenticate(settings, context.req.raw)
      limitCreations(context)
      return jsonResponse(
        await createRepo(settings, caller, await body(context, shapes.createRequest, largeBody)),
      )
    })
    .post('/v1/repos/:repoId/pull', operation(pull, shapes.pullRequest, smallBody))
    .post('/v1/repos/:repoId/push', operation(push, shapes.pushRequest, largeBody))
    .post('/v1/repos/:repoId/add-member', operation(addMember, shapes.addRequest, smallBody))
    .post('/v1/repos/:repoId/remove-member', operation(removeMember, shapes.removeRequest, largeBody))
    .get('/v1/repos/:repoId/member/:memberId', async (context) =>
      jsonResponse(await fetchMember(await callOf(context), context.req.param('memberId'))),
    )
    .notFound(() => new VaultHttpError('not_found', 'No such route').toResponse())
    .onError((error) => {
      if (error instanceof VaultHttpError) return error.toResponse()
      settings.onError(error)
      const isDisk = /^SQLITE_(FULL|IOERR)/.test(String((error as { code?: unknown }).code))
      return new VaultHttpError(
        500,
        isDisk ? 'Its disk is full or failing' : 'The server failed',
      ).toResponse()
    })

  return { fetch: async (request, env) => app.fetch(request, env as object) }
}
