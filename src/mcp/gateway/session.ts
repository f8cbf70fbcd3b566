// One client's lasting place at the gateway: the stream on which it listens, and its own servers if it has any.
import { type Timer, backgroundTimer } from '../../internal/deadline.js'
import { Members } from '../../internal/json-members.js'
import { randomHex } from '../../internal/random.js'
import { CANCELLED, CONNECTION_CLOSED, type Call, METHOD_NOT_FOUND, isRequest } from '../json-rpc.js'
import { LISTENING } from '../sessions.js'
import { type Answer, CALL_CANCELLED, EMPTY, fail, responseText } from './answer.js'
import type { Access, Identity, Rights } from './authority.js'
import { LIST_FAMILIES, RESOURCE_UPDATED, type Watcher, listChanged } from './changes.js'
import { Hub, type HubSettings } from './hub.js'
import type { Outlet } from './outlet.js'
import type { PolicyContext } from './policy.js'
import type { Stop } from './stop.js'
import { type Upstream, callText } from './upstream.js'

/**
 * - `isolated`: it has servers of its own, and every message to it goes on its stream.
 * - `shared`: it uses the shared servers, and hears of their changes for as long as its stream lasts.
 * - `implicit`: the servers of a caller whose clients open no sessions. They share them.
 */
export type SessionKind = 'isolated' | 'shared' | 'implicit'

export interface SessionParts {
  kind: SessionKind
  identity: Identity
  rights: Rights
  context: PolicyContext
  settings: HubSettings
  sharedHub: Hub | undefined
  idleMs: number
  /** `closed` resolves when its servers have stopped. */
  onEnd(closed: Promise<void>): void
}

/** How long a session waits for a stream that has broken to come back. */
const GRACE_MS = 30_000
const MAX_OPEN_QUESTIONS = 1024
const UNASKED = /* @__PURE__ */ fail(CONNECTION_CLOSED, 'The client cannot be reached')

const NO_ROOTS = /* @__PURE__ */ fail(METHOD_NOT_FOUND, 'This client may give no roots')

export class Session implements Watcher, Access {
  readonly kind: SessionKind
  identity: Identity
  rights: Rights
  outlet: Outlet | undefined
  readonly #parts: SessionParts
  readonly #calls = new Set<Stop>()
  /** The servers' open requests, by the id that the client knows. */
  readonly #questions = new Map<unknown, { upstream: Upstream; id: string }>()
  #hub: Hub | undefined
  /** Resolves when the servers that it had before have stopped. */
  #cleared: Promise<unknown> = Promise.resolve()
  #listening: Stop | undefined
  #hasListened = false
  #activeAtMs = Date.now()
  #timer: Timer | undefined
  #state: 'open' | 'draining' | 'ended' = 'open'

  constructor(parts: SessionParts) {
    this.#parts = parts
    this.kind = parts.kind
    this.identity = parts.identity
    this.rights = parts.rights
    this.#hub = parts.sharedHub
    this.#hub?.changes.add(this)
    if (this.kind !== 'shared') this.#endWhenIdle(parts.idleMs)
  }

  /** Its servers hear the client's own `initialize`, so that one starts them anew. */
  async hubFor(call: Call, params: string | undefined): Promise<Hub | undefined> {
    const isIsolated = this.kind === 'isolated'
    const introduction =
      isIsolated && call.method === 'initialize'
        ? String(this.rights.policy.limitCapabilities(Members.of(params), 'capabilities'))
        : undefined
    if (this.#state === 'ended') return undefined
    if (!this.#hub || introduction !== undefined) {
      this.#cleared = Promise.all([this.#cleared, this.#hub?.close()])
      this.#questions.clear()
      this.#hub = new Hub(this.#parts.settings, isIsolated ? { introduction, hear: this.#hear } : undefined)
      if (isIsolated) this.#hub.changes.add(this)
    }
    const hub = this.#hub
    await this.#cleared
    return hub
  }

  joinLateServers(): void {
    if (this.kind !== 'shared') this.#hub?.joinLateServers()
  }

  /** Its latest message says what it may hear. */
  renew({ identity, rights }: Pick<SessionParts, 'identity' | 'rights'>): this {
    this.identity = identity
    this.rights = rights
    return this
  }

  enter(stop: Stop): void {
    this.#calls.add(stop)
  }

  leave(stop: Stop): void {
    this.#calls.delete(stop)
    this.#activeAtMs = Date.now()
    if (this.#state === 'draining') this.drain()
  }

  /** Makes this the session's stream until it is stopped. */
  async listen(outlet: Outlet, stop: Stop): Promise<Answer> {
    this.#detach(CALL_CANCELLED)
    const isNew = !this.#hasListened
    this.#hasListened = true
    this.outlet = outlet
    this.#listening = stop
    outlet.tell(
      LISTENING,
      callText(LISTENING, JSON.stringify({ isNew, isIsolated: this.kind === 'isolated' })),
    )
    if (!isNew)
      for (const family of LIST_FAMILIES) this.notice({ jsonrpc: '2.0', method: listChanged(family) })
    const answer = await stop.stopped
    if (this.#listening !== stop) return answer
    this.#detach(answer)
    if (this.kind === 'shared') this.end(answer)
    else if (this.#state !== 'ended') this.#endWhenIdle(Math.min(GRACE_MS, this.#parts.idleMs))
    return answer
  }

  notice({ method, params }: Call, written = new Members()): void {
    const { policy } = this.rights
    const family = LIST_FAMILIES.find((name) => method === listChanged(name))
    if (family && !policy.allowsFamily(family)) return
    if (method === RESOURCE_UPDATED && !policy.allows('resource', params?.uri, this.#parts.context)) return
    this.#activeAtMs = Date.now()
    this.outlet?.tell(method, callText(method, written.size > 0 ? String(written) : undefined))
  }

  /** Passes the client's response on to the server that asked. */
  async takeResponse(id: unknown, text: string): Promise<void> {
    const question = this.#questions.get(id)
    this.#questions.delete(id)
    await question?.upstream.send(String(Members.of(text).set('id', question.id)))
  }

  /** Its servers would keep the roots that they have been given. */
  isAllowedBy({ policy }: Rights): boolean {
    return this.kind !== 'isolated' || policy.allowsRoots || !this.rights.policy.allowsRoots
  }

  withdraw(answer: Answer): void {
    this.end(answer)
  }

  /** Ends it after its open calls. */
  drain(): void {
    if (this.#state === 'ended') return
    this.#state = 'draining'
    if (this.#calls.size === 0) this.end(EMPTY)
  }

  /** `answer` ends its stream, and its open calls if it is an error. */
  end(answer: Answer): void {
    if (this.#state === 'ended') return
    this.#state = 'ended'
    clearTimeout(this.#timer)
    this.#detach(answer)
    this.#hub?.changes.remove(this)
    const closing = this.kind === 'shared' ? undefined : this.#hub?.close()
    this.#parts.onEnd(Promise.all([this.#cleared, closing]).then(() => {}))
  }

  /** The answers to its open calls have no way back, and nobody will answer the servers. */
  #detach(answer: Answer): void {
    this.#listening?.request(answer)
    this.#listening = this.outlet = undefined
    for (const stop of this.#calls) stop.request(answer.error ? answer : CALL_CANCELLED)
    for (const { upstream, id } of this.#questions.values()) void upstream.send(responseText(id, UNASKED))
    this.#questions.clear()
  }

  #endWhenIdle(waitMs: number): void {
    const { idleMs } = this.#parts
    clearTimeout(this.#timer)
    this.#timer = backgroundTimer(() => {
      const leftMs = this.#calls.size > 0 ? idleMs : this.#activeAtMs + idleMs - Date.now()
      if (leftMs <= 0 || (this.kind === 'isolated' && !this.outlet)) this.end(EMPTY)
      else this.#endWhenIdle(leftMs)
    }, waitMs)
  }

  // Several servers may use one id, so the client gets ids of ours.
  readonly #hear = (upstream: Upstream, call: Call, message: Members): void => {
    const { method } = call
    this.#activeAtMs = Date.now()
    if (isRequest(call)) {
      const [id, ownId] = [randomHex(12), message.get('id')!]
      if (method === 'roots/list' && !this.rights.policy.allowsRoots)
        return void upstream.send(responseText(ownId, NO_ROOTS))
      const isAsked =
        this.#questions.size < MAX_OPEN_QUESTIONS &&
        this.outlet?.tell(method, String(message.put('id', id)), id)
      if (isAsked) this.#questions.set(id, { upstream, id: ownId })
      else void upstream.send(responseText(ownId, UNASKED))
    } else if (method === CANCELLED) {
      const params = message.child('params')
      const [id] =
        [...this.#questions].find(
          ([, asked]) => asked.upstream === upstream && asked.id === params.get('requestId'),
        ) ?? []
      if (this.#questions.delete(id))
        this.outlet?.tell(method, callText(method, String(params.put('requestId', id))))
    } else {
      this.outlet?.tell(method, String(message))
    }
  }
}
