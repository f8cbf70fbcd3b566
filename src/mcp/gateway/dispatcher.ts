// A caller's verified message, through the policy to the servers and back.
import { type Envelope, receiverSettings } from '../../binding/index.js'
import type { Grant } from '../../internal/grant.js'
import { Members } from '../../internal/json-members.js'
import type { ErrorHook } from '../../internal/options.js'
import {
  CANCELLED,
  CONNECTION_CLOSED,
  type Call,
  INTERNAL_ERROR,
  NOT_AUTHORIZED,
  RATE_LIMITED,
  idOf,
  isCall,
  isRequest,
} from '../json-rpc.js'
import { END, GRANT_KEY, LISTEN, sessionIdOf } from '../sessions.js'
import { ambiguityOf } from './ambiguity.js'
import {
  type Answer,
  CALL_CANCELLED,
  EMPTY,
  INTERNAL,
  SERVER_GONE,
  clip,
  denialIn,
  deny,
  fail,
  noSession,
} from './answer.js'
import { type Audit, type Journal, describeCall, describeOutcome, journalEntry } from './audit.js'
import type { Access, Authority, Identity, Rights } from './authority.js'
import { versionFailure } from './eras.js'
import { Hub, type HubSettings } from './hub.js'
import { SUBSCRIPTIONS } from './listen.js'
import { MAX_OPEN_CALLS, type OpenCall, OpenCalls } from './open-calls.js'
import type { Limits } from './options.js'
import { MESSAGE_BYTES, Outlet, type ReturnPath } from './outlet.js'
import { type Judged, type PolicyContext, isHandshake } from './policy.js'
import { SessionTable } from './session-table.js'
import type { Session } from './session.js'
import { Stop } from './stop.js'
import { callText } from './upstream.js'
import type { Verified, Verifier } from './verify.js'

const CARRIER_ALLOWANCE_BYTES = 65_536

const BUSY = /* @__PURE__ */ deny(
  'busy',
  RATE_LIMITED,
  `Too much is in flight: a caller may have ${MAX_OPEN_CALLS} calls open, and half of maxBytesInFlight`,
)
const STOPPING = /* @__PURE__ */ deny('busy', CONNECTION_CLOSED, 'The gateway is shutting down')
const UNRECORDED = /* @__PURE__ */ deny(
  'audit_unavailable',
  INTERNAL_ERROR,
  'The gateway cannot write its audit log',
)
const WITHDRAWN = /* @__PURE__ */ fail(NOT_AUTHORIZED, 'The caller is no longer allowed this')

export interface DispatcherParts {
  authority: Authority
  servers: HubSettings['servers']
  /** Whether each session gets servers of its own. */
  hasSessions: boolean
  limits: Limits
  audit?: Audit | undefined
  journal?: Journal
  onError: ErrorHook
}

/** One call on its way. */
interface Passage extends Judged {
  envelope: Envelope
  identity: Identity
  authority: Authority
  stop: Stop
  /** Where its notifications and its answer go. */
  outlet: Outlet
  sessionId: string | undefined
  session: Session | undefined
  grant: Grant | undefined
}

function contextOf(call: Call, { header }: Envelope): PolicyContext {
  return {
    intent: 'TASK',
    sender: header.sender,
    recipient: header.recipient!,
    capability: `mcp.${clip(call.method)}`,
    correlationId: clip(String(idOf(call) ?? '')),
    createdAtMs: header.timestampMs,
  }
}

function identityOf(call: Call, { header, signature }: Envelope): Identity {
  return {
    sender: header.sender,
    alg: signature!.alg,
    keyId: signature!.keyId,
    grant: call.params?._meta?.[GRANT_KEY],
  }
}

export class Dispatcher implements Verifier {
  /** After replacing it, call `review`. */
  authority: Authority
  readonly audit: Audit | undefined
  readonly calls: OpenCalls
  readonly sessions: SessionTable
  /** There is none if each session has its own. */
  readonly sharedHub: Hub | undefined
  readonly #journal: Journal | undefined
  readonly #onError: ErrorHook
  readonly #senderFor: Authority['senderFor'] = (...args) => this.authority.senderFor(...args)
  #isStopping = false

  constructor({ authority, servers, hasSessions, limits, audit, journal, onError }: DispatcherParts) {
    const settings = { servers, limits, onError }
    this.authority = authority
    this.audit = audit
    this.#journal = journal
    this.#onError = onError
    this.calls = new OpenCalls(limits.maxBytesInFlight)
    this.sharedHub = hasSessions ? undefined : new Hub(settings)
    this.sessions = new SessionTable(settings, limits, this.sharedHub)
  }

  /** The largest carrier. Escaping can double the signed content. */
  get maxCarrierBytes(): number {
    return 2 * receiverSettings(this.authority.receiver).maxBytes + CARRIER_ALLOWANCE_BYTES
  }

  /** Resolves when the path has been given all that it gets, with `true` if it was owed no answer. Never rejects. */
  async serve({ message, envelope, authority }: Verified, path: ReturnPath): Promise<boolean> {
    const { sender, messageId } = envelope.header
    const { content, correlationId } = envelope.body
    const sessionId = sessionIdOf(messageId)
    const session = sessionId === undefined ? undefined : this.sessions.find(sender, sessionId)
    if (session?.outlet) session.outlet.trustedKeys = path.trustedKeys
    if (!isCall(message) || message.method === END) {
      if (isCall(message)) session?.end(EMPTY)
      else await session?.takeResponse(message.id, content)
      return true
    }

    const sessionOutlet =
      session?.kind === 'isolated' && message.method !== LISTEN ? session.outlet : undefined
    const outlet =
      sessionOutlet ??
      new Outlet({
        path,
        senderFor: this.#senderFor,
        recipient: sender,
        messageId,
        calls: this.calls,
        onError: this.#onError,
      })
    const passage: Passage = {
      call: message,
      params: Members.of(content).get('params'),
      context: contextOf(message, envelope),
      identity: identityOf(message, envelope),
      isIsolated: sessionOutlet !== undefined,
      stop: new Stop(),
      envelope,
      authority,
      outlet,
      sessionId,
      session,
      grant: undefined,
    }
    if (message.method === CANCELLED && correlationId) this.calls.cancel(sender, correlationId)
    const answered = this.#answer(passage, sessionOutlet && messageId)
    // Its answer goes on the session's stream, behind what its server has said before.
    if (sessionOutlet && isRequest(message)) return true
    void path.gone?.then(() => passage.stop.request(CALL_CANCELLED))
    await answered
    if (!sessionOutlet) await outlet.flush()
    return !isRequest(message)
  }

  /** The definition of the tool that a verified call names, if its server gives one. */
  async definitionOf(call: Call, envelope: Envelope): Promise<string | undefined> {
    const [identity, context] = [identityOf(call, envelope), contextOf(call, envelope)]
    const rights = await this.authority.rightsOf(identity)
    const tool = call.params?.name
    if (!('policy' in rights) || this.#isStopping || !rights.policy.allows('tool', tool, context))
      return undefined
    const hub =
      this.sharedHub ?? (await this.sessions.implicit({ identity, rights, context }).hubFor(call, undefined))
    return hub?.definitionOf(tool)
  }

  /** Ends each open call and session that the authority would not admit now. */
  async review(): Promise<void> {
    // A session's stream goes by the session, whose grant may have been renewed since.
    const calls = this.calls.all.filter(({ method }) => method !== LISTEN)
    await Promise.all([...this.sessions.all, ...calls].map((access) => this.#review(access)))
  }

  /** Takes no more calls, and ends what would never end by itself. */
  drain(): void {
    this.#isStopping = true
    for (const { method, stop } of this.calls.all) if (method === SUBSCRIPTIONS) stop.request(EMPTY)
    for (const session of this.sessions.all) session.drain()
  }

  /** Fails the open calls and stops the servers. */
  async close(): Promise<void> {
    this.#isStopping = true
    for (const { stop } of this.calls.all) stop.request(SERVER_GONE)
    await Promise.all([this.sessions.close(SERVER_GONE), this.sharedHub?.close()])
  }

  async #review(access: Access): Promise<void> {
    const rights = await this.authority.rightsOf(access.identity)
    const isSameKey = 'policy' in rights && rights.credential === access.rights.credential
    if (isSameKey && access.isAllowedBy(rights)) access.rights = rights
    else access.withdraw('policy' in rights ? WITHDRAWN : fail(NOT_AUTHORIZED, rights.error!.message))
  }

  /** `messageId` is given if the outlet is not the call's own. */
  async #answer(passage: Passage, messageId: string | undefined): Promise<void> {
    const { call, envelope, outlet, session, stop, isIsolated } = passage
    if (isIsolated) session!.enter(stop)
    this.audit?.({ phase: 'request_received', ...describeCall(call, envelope) })
    const answer = await this.#admit(passage).catch((error: unknown) => {
      this.#onError(error)
      return INTERNAL
    })
    this.audit?.({ ...describeCall(call, envelope), ...describeOutcome(answer) })
    const denial = denialIn(answer)
    if (denial)
      this.#journal?.noteDenial(journalEntry(call, envelope, passage.grant), denial, answer.error!.message)
    if (isRequest(call) && answer !== CALL_CANCELLED) outlet.answer(call.id, answer, messageId)
    if (isIsolated) session!.leave(stop)
  }

  /** Counts the call as open for as long as it is judged and served. */
  async #admit(passage: Passage): Promise<Answer> {
    const { call, envelope, identity, context, authority, stop } = passage
    if (call.method === CANCELLED) return EMPTY
    const rights = await authority.rightsOf(identity)
    if (!('policy' in rights)) return rights
    const grant = (passage.grant = rights.grant)
    if (grant) context.onBehalfOf = [grant.root, ...grant.subjects.slice(0, -1)]
    const open: OpenCall = {
      identity,
      rights,
      stop,
      method: call.method,
      messageId: envelope.header.messageId,
      isAllowedBy: ({ policy }) => !policy.allowlistDenial(passage),
      withdraw: (answer) => stop.request(answer),
    }
    const bytes = envelope.body.content.length + MESSAGE_BYTES
    if (this.#isStopping) return STOPPING
    if (!this.calls.add(open, bytes)) return BUSY
    try {
      if (authority !== this.authority) await this.#review(open)
      return stop.answer ?? (await this.#judge(passage, rights)) ?? (await this.#record(passage, open))
    } finally {
      this.calls.remove(open, bytes)
    }
  }

  // The policy runs after the replay claim. So a denied request cannot run later, and a replay uses none of the rate limit.
  async #judge(passage: Passage, { policy }: Rights): Promise<Answer | undefined> {
    const { call, envelope, isIsolated, sessionId } = passage
    const { audit } = this
    if (!this.sharedHub && !isIsolated && sessionId !== undefined && call.method !== LISTEN)
      return noSession(sessionId)
    return (
      ambiguityOf(call, envelope.body.content) ??
      versionFailure(call) ??
      policy.judge(
        passage,
        audit && ((policy) => audit({ phase: 'policy', ...describeCall(call, envelope), policy })),
      )
    )
  }

  async #record(passage: Passage, open: OpenCall): Promise<Answer> {
    const { call, envelope, grant } = passage
    const begin = this.#journal?.begin
    if (!begin || isHandshake(call.method)) return this.#run(passage, open)
    const end = await begin(journalEntry(call, envelope, grant)).catch(() => undefined)
    if (!end) return UNRECORDED
    let answer = INTERNAL
    try {
      return (answer = await this.#run(passage, open))
    } finally {
      end(answer)
    }
  }

  async #run(passage: Passage, open: OpenCall): Promise<Answer> {
    const { call, params, context, identity, outlet, stop, isIsolated, sessionId } = passage
    const opener = { identity, context, rights: open.rights }
    if (call.method === LISTEN) {
      const opened =
        sessionId === undefined ? noSession(sessionId) : await this.sessions.open(sessionId, opener)
      return 'listen' in opened ? opened.renew(opener).listen(outlet, stop) : opened
    }
    const session = (passage.session ?? (this.sharedHub ? undefined : this.sessions.implicit(opener)))?.renew(
      opener,
    )
    const isImplicit = session?.kind === 'implicit'
    if (isImplicit) session.enter(stop)
    try {
      const hub = this.sharedHub ?? (await session!.hubFor(call, params))
      const answer = await hub?.serve({
        call,
        params,
        context,
        stop,
        isIsolated,
        policy: open.rights.policy,
        access: open,
        sessionId,
        watcher: isImplicit ? undefined : session,
        notify: (method, told) => outlet.tell(method, callText(method, String(told))),
      })
      return stop.answer?.error ? stop.answer : (answer ?? SERVER_GONE)
    } finally {
      if (isImplicit) session.leave(stop)
    }
  }
}
