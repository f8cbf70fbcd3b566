import type * as z from 'zod/mini'
import { decodeBase64 } from '../../internal/base64.js'
import { sleep } from '../../internal/deadline.js'
import type { Clock } from '../../internal/options.js'
import { type Reply, type Transport, exchange, replyJson } from './http.js'
import type { Member } from './identity.js'
import { parseShape } from './parse.js'
import { MAX_ATTEMPTS, backoffMs, retryAfterMs } from './retry.js'
import { challengeResponse, tokenResponse } from './shapes.js'

const RENEWAL_MARGIN_MS = 30_000

/** One member's login at one host (section 3). The token goes nowhere else, and is kept only in memory. */
export class Session {
  readonly #member: Member
  readonly #transport: Transport
  readonly #authOrigin: string
  readonly #now: Clock
  #token: { token: string; expiresAt: number } | undefined
  #login: Promise<string> | undefined

  constructor(member: Member, transport: Transport, authOrigin: string, now: Clock) {
    this.#member = member
    this.#transport = transport
    this.#authOrigin = authOrigin
    this.#now = now
  }

  /** Sends again only after a 401 or a 429, which both mean that nothing was done. */
  async post<T>(path: string, body: object, shape: z.ZodMiniType<T>): Promise<T> {
    const url = this.#member.url.origin + path
    const token = await this.#currentToken()
    let reply = await this.#send(url, body, token)
    if (reply.status === 401) {
      if (this.#token?.token === token) this.#token = undefined
      reply = await this.#send(url, body, await this.#currentToken())
    }
    return readReply(reply, shape)
  }

  #currentToken(): string | Promise<string> {
    if (this.#token && this.#now() < this.#token.expiresAt - RENEWAL_MARGIN_MS) return this.#token.token
    return (this.#login ??= this.#logIn().finally(() => (this.#login = undefined)))
  }

  async #logIn(): Promise<string> {
    const route = `${this.#authOrigin}/api/auth/keypair`
    const ed25519PublicKey = await this.#member.id()
    const { nonce } = readReply(
      await this.#send(`${route}/challenge`, { ed25519PublicKey }),
      challengeResponse,
    )
    const signature = await this.#member.signNonce(decodeBase64(nonce)!)
    const reply = await this.#send(`${route}/token`, { ed25519PublicKey, nonce, signature })
    this.#token = readReply(reply, tokenResponse)
    return this.#token.token
  }

  async #send(url: string, body: object, token?: string): Promise<Reply> {
    const json = JSON.stringify(body)
    for (let attempt = 1; ; attempt++) {
      const reply = await exchange(this.#transport, url, json, token)
      if (reply.status !== 429 || attempt === MAX_ATTEMPTS) return reply
      const waitMs = retryAfterMs(reply.headers, this.#now()) ?? 0
      if (waitMs > this.#transport.timeoutMs) return reply
      await sleep(waitMs + backoffMs(attempt))
    }
  }
}

function readReply<T>(reply: Reply, shape: z.ZodMiniType<T>): T {
  return parseShape(shape, replyJson(reply), "The host's answer")
}
