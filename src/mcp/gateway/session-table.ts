// The open sessions. A session belongs to the sender that opened it, so no other can name it.
import { RATE_LIMITED } from '../json-rpc.js'
import { type Answer, EMPTY, deny } from './answer.js'
import type { Hub, HubSettings } from './hub.js'
import { Session, type SessionKind, type SessionParts } from './session.js'

export interface SessionLimits {
  /** For each caller. */
  maxSessions: number
  sessionIdleMs: number
}

export type Opener = Pick<SessionParts, 'identity' | 'rights' | 'context'>

/** The id of a caller's implicit session. */
const IMPLICIT = ''

export class SessionTable {
  readonly #settings: HubSettings
  readonly #limits: SessionLimits
  readonly #sharedHub: Hub | undefined
  readonly #bySender = new Map<string, Map<string, Session>>()
  /** Sessions whose servers are still stopping, with their senders. */
  readonly #closing = new Map<Promise<void>, string>()

  constructor(settings: HubSettings, limits: SessionLimits, sharedHub: Hub | undefined) {
    this.#settings = settings
    this.#limits = limits
    this.#sharedHub = sharedHub
  }

  get all(): Session[] {
    return [...this.#bySender.values()].flatMap((sessions) => [...sessions.values()])
  }

  find(sender: string, id: string): Session | undefined {
    return this.#bySender.get(sender)?.get(id)
  }

  implicit(opener: Opener): Session {
    return this.find(opener.identity.sender, IMPLICIT) ?? this.#add(IMPLICIT, 'implicit', opener)
  }

  /** Finds the session with this id, or opens it if the caller may have another. */
  async open(id: string, opener: Opener): Promise<Session | Answer> {
    const { sender } = opener.identity
    const known = this.find(sender, id)
    if (known || this.#sharedHub) return known ?? this.#add(id, 'shared', opener)
    const { maxSessions } = this.#limits
    const own = [...(this.#bySender.get(sender)?.values() ?? [])].filter(({ kind }) => kind === 'isolated')
    if (own.length >= maxSessions) {
      const abandoned = own.find(({ outlet }) => !outlet)
      if (!abandoned)
        return deny(
          'busy',
          RATE_LIMITED,
          `A caller may have ${maxSessions} sessions: close a client, or raise maxSessions`,
        )
      abandoned.end(EMPTY)
      return this.open(id, opener)
    }
    const closing = [...this.#closing].flatMap(([closed, owner]) => (owner === sender ? [closed] : []))
    if (own.length + closing.length < maxSessions) return this.#add(id, 'isolated', opener)
    await Promise.race(closing)
    return this.open(id, opener)
  }

  async close(answer: Answer): Promise<void> {
    for (const session of this.all) session.end(answer)
    await Promise.all(this.#closing.keys())
  }

  #add(id: string, kind: SessionKind, opener: Opener): Session {
    const { sender } = opener.identity
    const sessions = this.#bySender.get(sender) ?? new Map<string, Session>()
    const session = new Session({
      ...opener,
      kind,
      settings: this.#settings,
      sharedHub: this.#sharedHub,
      idleMs: this.#limits.sessionIdleMs,
      onEnd: (stopping) => {
        sessions.delete(id)
        if (sessions.size === 0) this.#bySender.delete(sender)
        const closed: Promise<void> = stopping.then(() => void this.#closing.delete(closed))
        this.#closing.set(closed, sender)
      },
    })
    this.#bySender.set(sender, sessions.set(id, session))
    return session
  }
}
