import { isRecord } from '../../internal/options.js'
import { type Frame, type HelloVersionPeek, PROTOCOL_VERSION } from './frames.js'
import { isValidMcpId } from './mcp-id.js'
import {
  type Fields,
  type Rule,
  all,
  closed,
  enforce,
  fieldNames,
  listOf,
  must,
  oneOf,
  open,
  pick,
  selectBy,
  text,
} from './rules.js'
import { scopeRule } from './validate-scope.js'
import { positiveInteger, string } from './values.js'

const mcpId = must('be <serverName>:<version>:<16 hex digits>', isValidMcpId)
const base64 = text('base64', /^[A-Za-z0-9+/]*={0,2}$/)
const base64Of32Bytes = text('32 bytes as padded base64', /^[A-Za-z0-9+/]{43}=$/)

const hello = open({
  protocolVersion: oneOf(PROTOCOL_VERSION),
  version: string,
  identityX25519Pub: base64,
  identityEd25519Pub: base64,
  sessionNonce: base64,
  'accepts?': listOf(string),
})

const serverHello = open({
  mcpId,
  serverName: string,
  sessionPub: base64Of32Bytes,
  answersExtNonce: base64Of32Bytes,
  sessionSig: base64,
})

export const EXTENSION_DETAILS: Fields = {
  platform: oneOf('chrome', 'safari', 'firefox'),
  extensionId: string,
}

const extensionHello = open({
  ...EXTENSION_DETAILS,
  'unavailableCapabilities?': listOf(
    text('1 to 64 characters', /^.{1,64}$/s),
    must('have at most 32 entries', (list: unknown[]) => list.length <= 32),
  ),
})

/** Frames of these types are returned with their listed fields only. */
const NOTICES: Record<string, Fields> = {
  'pair-pending': { mcpId, pairCode: text('of the form 1234-5678', /^\d{4}-\d{4}$/) },
  'hello-rejected': { mcpId, reason: text('at most 200 characters', /^.{0,200}$/s) },
  'extension-disconnected': {},
}

const FRAMES: Record<string, Rule> = {
  hello: all(hello, selectBy('role', { server: all(serverHello, scopeRule), extension: extensionHello })),
  ready: open({ mcpId, extensionSessionPub: base64, mcpSessionPub: base64Of32Bytes, sessionSig: base64 }),
  frame: open({ mcpId, seq: positiveInteger, iv: base64, ciphertext: base64 }),
  'peer-gone': closed({ type: string, mcpId }),
  ...Object.fromEntries(Object.entries(NOTICES).map(([type, fields]) => [type, open(fields)])),
}

const typed = open({ type: oneOf(...Object.keys(FRAMES)) })

/**
 * Checks the shape of a parsed outer frame, and throws a `ProtocolError` if it is wrong. It is as loose as
 * upstream: signatures and most lengths are for the handshake to check.
 */
export function validateFrame(raw: unknown): Frame {
  enforce(typed, raw, 'frame')
  const frame = raw as Frame
  enforce(FRAMES[frame.type]!, frame, frame.type)
  const notice = NOTICES[frame.type]
  return notice ? pick(frame, ['type', ...fieldNames(notice)]) : frame
}

/**
 * Reads the version of a hello that may be invalid, so that its sender can be told of a mismatch. Nothing in it is
 * verified.
 */
export function peekHelloVersion(raw: unknown): HelloVersionPeek | null {
  if (!isRecord(raw) || raw.type !== 'hello' || !Number.isInteger(raw.protocolVersion)) return null
  return {
    protocolVersion: raw.protocolVersion as number,
    mcpId: isValidMcpId(raw.mcpId) ? raw.mcpId : null,
    accepts: Array.isArray(raw.accepts) ? raw.accepts.filter((entry) => typeof entry === 'string') : [],
  }
}
