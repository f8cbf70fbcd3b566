// What `connect` and the gateway add to MCP. docs/gateway-protocol.md specifies it.
import { randomHex } from '../internal/random.js'

/** A request that stays open. Its stream carries what the gateway sends of its own accord. */
export const LISTEN = 'sealwire/listen'
/** The first notification on that stream. */
export const LISTENING = 'sealwire/listening'
/** A notification that ends the session. */
export const END = 'sealwire/end'

/** The members of `_meta` that start with this are the gateway's. No caller can set one for the server. */
export const OWN_PREFIX = 'sealwire/'
export const GRANT_KEY = `${OWN_PREFIX}grant`

/** Names the keys of the gateway that the caller trusts. It is unsigned, and only chooses among the gateway's keys. */
export const TRUSTED_KEYS_HEADER = 'sealwire-trusted-keys'

export const createSessionId = (): string => randomHex(12)

/** The session's id is part of each message's id, which is signed and which 0.1.0 takes as opaque text. */
export const messageIdIn = (sessionId: string): string => `session:${sessionId}:${randomHex(6)}`

export const sessionIdOf = (messageId: string): string | undefined =>
  /^session:([0-9a-f]{24}):/.exec(messageId)?.[1]
