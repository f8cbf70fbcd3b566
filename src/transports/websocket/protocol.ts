// The challenges and control messages of a channel. docs/reference/websocket.md specifies them.
import type { RecordBody } from '../../binding/index.js'
import type { Bytes } from '../../internal/bytes.js'
import { Fault, malformed } from '../../internal/fault.js'
import { randomHex } from '../../internal/random.js'
import { decodeUtf8, encodeUtf8 } from '../../internal/utf8.js'

export type Role = 'opener' | 'acceptor'

export const TEXT = 'TASK'
/** Its content is the length of the next stretch of the record's attachment. */
export const BINARY = 'RESULT'
export const CONTROL = 'CAPS'

/** What one side lets the other send. */
export interface Allowance {
  /** The largest seal, and the largest attachment. */
  maxBytes: number
  /** How far the sender may run ahead of the receiver's handler. */
  windowBytes: number
}

/** The handler awaits a send, and both windows are full. `stuck` adds that the backlog is too full to give way. */
export type Standstill = 'waiting' | 'stuck'

export type Control =
  | ({ type: 'hello' } & Allowance)
  | { type: 'credit'; bytes: number }
  | { type: 'pong'; handledCount: number }
  | { type: 'ping' | 'end' | Standstill }

/** What a side can do beyond 0.1.0. It is the attachment of its hello, which is signed and which 0.1.0 ignores. */
export interface Offer {
  /** This side takes pings, pongs and standstills, and wants a pong this often from a peer that is handling messages. */
  heartbeatMs?: number
}

/** Room for a hello with the longest ids, and for the challenge before it. */
export const MAX_HELLO_BYTES = 32_768
export const MAX_WINDOW_BYTES = 32 * 1_048_576

const VERSION = '1'
const CHALLENGE = /^sealwire\/(\d{1,9}) (.{1,200})$/
const NONCE = /^[0-9a-f]{24}$/
const CONTROL_WORDS =
  /^(?:hello ([1-9]\d{0,9}) ([1-9]\d{0,9})|credit ([1-9]\d{0,9})|pong (0|[1-9]\d{0,14})|ping|end|waiting|stuck)$/
const HEARTBEAT_WORD = /(?:^| )heartbeat=([1-9]\d{0,9})(?: |$)/

export const createChallengeNonce = (): string => randomHex(12)

export const writeChallenge = (nonce: string): string => `sealwire/${VERSION} ${nonce}`

/** Gives the peer's nonce. */
export function readChallenge(data: unknown): string | Fault {
  const [, version, nonce = ''] = (typeof data === 'string' && CHALLENGE.exec(data)) || []
  if (version !== undefined && version !== VERSION)
    return new Fault('unsupported_version', `The peer speaks version ${version} of the channel protocol`)
  return NONCE.test(nonce) ? nonce : malformed('The peer did not start a Sealwire channel')
}

/** Each side chooses half of the id, so neither accepts a record that was signed before this connection. */
export const streamIdFrom = (role: Role, nonces: Record<Role, string>): string =>
  `${nonces.opener}${nonces.acceptor}.${role[0]}`

export function writeControl(control: Control): RecordBody {
  if (control.type === 'hello')
    return { intent: CONTROL, content: `hello ${control.maxBytes} ${control.windowBytes}` }
  if (control.type === 'credit') return { intent: CONTROL, content: `credit ${control.bytes}` }
  return { intent: CONTROL, content: control.type === 'pong' ? `pong ${control.handledCount}` : control.type }
}

export function readControl(content: string): Control | undefined {
  const [words, maxBytes, windowBytes, bytes, handledCount] = CONTROL_WORDS.exec(content) ?? []
  if (Number(windowBytes) > MAX_WINDOW_BYTES) return undefined
  if (maxBytes) return { type: 'hello', maxBytes: Number(maxBytes), windowBytes: Number(windowBytes) }
  if (bytes) return { type: 'credit', bytes: Number(bytes) }
  if (handledCount) return { type: 'pong', handledCount: Number(handledCount) }
  return words ? { type: words as 'ping' | 'end' | Standstill } : undefined
}

export const writeOffer = ({ heartbeatMs }: Required<Offer>): Bytes => encodeUtf8(`heartbeat=${heartbeatMs}`)

/** Passes over what it does not know, so that a later version can offer more. */
export function readOffer(attachment: Uint8Array): Offer {
  const [, heartbeatMs] = HEARTBEAT_WORD.exec(decodeUtf8(attachment) ?? '') ?? []
  return heartbeatMs ? { heartbeatMs: Number(heartbeatMs) } : {}
}
