// Keeps one MCP server running: it is started on first use, and again on the first use after it was lost.
import { SealwireError } from '../../errors.js'
import type { Members } from '../../internal/json-members.js'
import type { ErrorHook } from '../../internal/options.js'
import type { Call } from '../json-rpc.js'
import { type Answer, SERVER_GONE } from './answer.js'
import { MODERN_META } from './eras.js'
import { type Era, type Profile, shakeHands } from './handshake.js'
import { modernHeaders } from './headers.js'
import type { TextTransport } from './text-transport.js'
import { type CallLimits, NOT_DELIVERED, type RequestOptions, Upstream } from './upstream.js'

export interface Connection {
  upstream: Upstream
  profile: Profile
}

export interface ServerParts {
  /** Empty if it is the only server, and has none. */
  name: string
  createTransport(): TextTransport
  limits: CallLimits
  /** The parameters of a client's own `initialize`, as JSON. Without them the gateway speaks for itself. */
  introduction: string | undefined
  onCall(upstream: Upstream, call: Call, message: Members): void
  onConnected(connection: Connection): void
  onLost(): void
  onError: ErrorHook
}

/** A request of the gateway's own. */
export function ask(
  { upstream, profile }: Connection,
  method: string,
  params: object,
  options?: RequestOptions,
): Promise<Answer> {
  if (!profile.isModern) return upstream.request(method, JSON.stringify(params), options)
  const text = JSON.stringify({ ...params, _meta: MODERN_META })
  return upstream.request(method, text, { ...options, headers: () => modernHeaders(method) })
}

export class Server {
  readonly name: string
  /** From the last handshake. It outlives the connection, so that a server that is down keeps its place. */
  profile: Profile | undefined
  /** The lasting connection, while it is open. */
  current: Connection | undefined
  readonly #parts: ServerParts
  readonly #upstreams = new Set<Upstream>()
  #opening: Promise<Connection> | undefined
  #isClosed = false

  constructor(parts: ServerParts) {
    this.name = parts.name
    this.#parts = parts
  }

  /** Throws if the server cannot be started. */
  async start(): Promise<void> {
    await this.#release(await this.#connect())
  }

  /** Runs `work` on a connection, and once more on a new one if its request never arrived. Never rejects. */
  async use(work: (connection: Connection) => Promise<Answer>, mayRetry = true): Promise<Answer> {
    const connection = this.current ?? (await this.#connect().catch(this.#parts.onError))
    if (!connection) return SERVER_GONE
    const answer = await work(connection)
    if (connection !== this.current) await this.#release(connection)
    return answer === NOT_DELIVERED && mayRetry ? this.use(work, false) : answer
  }

  async close(): Promise<void> {
    this.#isClosed = true
    this.current = undefined
    await Promise.all([...this.#upstreams].map((upstream) => upstream.close()))
  }

  async #connect(): Promise<Connection> {
    if (this.#isClosed) throw new SealwireError('closed', 'The gateway is closed')
    const known = this.current ?? this.#opening
    if (known) return known
    const transport = this.#parts.createTransport()
    const opening = this.#open(transport, this.#firstEra())
    if (transport.isForOneCall) return opening
    return (this.#opening = opening.finally(() => (this.#opening = undefined)))
  }

  #firstEra(): Era | undefined {
    if (this.#parts.introduction !== undefined) return 'legacy'
    return this.profile && (this.profile.isModern ? 'modern' : 'legacy')
  }

  async #open(transport: TextTransport, era: Era | undefined, mayRestart = true): Promise<Connection> {
    const { limits, introduction, createTransport, onCall, onConnected, onError } = this.#parts
    for (const old of this.#upstreams) if (old.hasClosed) this.#upstreams.delete(old)
    const upstream: Upstream = new Upstream(transport, {
      limits,
      onError,
      onCall: (call, message) => onCall(upstream, call, message),
      onLost: (reason) => this.#lose(upstream, reason),
    })
    this.#upstreams.add(upstream)
    const profile = await shakeHands(upstream, era, introduction).catch(async (error: unknown) => {
      await upstream.close()
      throw error
    })
    if (typeof profile === 'string' || !upstream.isOpen) {
      await upstream.close()
      if (typeof profile === 'string' && mayRestart && !this.#isClosed)
        return this.#open(createTransport(), profile, false)
      throw new SealwireError('closed', 'The MCP handshake failed: the server has stopped')
    }
    const connection = { upstream, profile }
    this.profile = profile
    if (!transport.isForOneCall) onConnected((this.current = connection))
    return connection
  }

  async #release({ upstream }: Connection): Promise<void> {
    if (upstream.transport.isForOneCall) await upstream.close()
  }

  #lose(upstream: Upstream, reason: string): void {
    if (this.current?.upstream !== upstream) return
    this.current = undefined
    this.#parts.onLost()
    this.#parts.onError(
      new SealwireError('closed', `The MCP server ${this.name && `${this.name} `}${reason}`),
    )
  }
}
