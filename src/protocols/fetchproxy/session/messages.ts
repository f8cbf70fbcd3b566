// Reads unencrypted messages, and adds the strict checks that a handshake needs beyond `validateFrame`.
import { SealwireError } from '../../../errors.js'
import { decodeBase64 } from '../../../internal/base64.js'
import type { Bytes } from '../../../internal/bytes.js'
import { isRecord } from '../../../internal/options.js'
import { exceedsUtf8Length } from '../../../internal/utf8.js'
import { KEY_BYTES } from '../crypto.js'
import { ProtocolError } from '../errors.js'
import { type Frame, type HelloFrameFromServer, type HelloVersionPeek, PROTOCOL_VERSION } from '../frames.js'
import { parseMcpId } from '../mcp-id.js'
import { type Rule, all, listOf, must, open, requireJson, text } from '../rules.js'
import { peekHelloVersion, validateFrame } from '../validate-frame.js'

/** The limit on every message but a sealed frame. */
export const MAX_HANDSHAKE_BYTES = 64 * 1024

export interface InvalidMessage {
  type: 'invalid'
  error: SealwireError
  /** Set if the message is the hello of another protocol version. */
  otherVersion?: HelloVersionPeek
}

export function readMessage(message: string): Frame | InvalidMessage {
  try {
    const raw = requireJson(message, 'frame')
    if (isRecord(raw) && raw.type !== 'frame' && exceedsUtf8Length(message, MAX_HANDSHAKE_BYTES))
      throw new SealwireError('too_large', `A frame in the clear is over ${MAX_HANDSHAKE_BYTES} bytes`)
    const otherVersion = peekHelloVersion(raw)
    if (!otherVersion || otherVersion.protocolVersion === PROTOCOL_VERSION) return validateFrame(raw)
    const reason = `protocol version mismatch: got ${otherVersion.protocolVersion}, expected ${PROTOCOL_VERSION}`
    return { type: 'invalid', error: new SealwireError('unsupported_version', reason), otherVersion }
  } catch (error) {
    return { type: 'invalid', error: error as SealwireError }
  }
}

/**
 * Decodes a base64 field of an exact length. Signed fields are joined without length prefixes, so with any other
 * length, bytes could move from one field to the next.
 */
export function readBytes<F extends Frame>(frame: F, field: keyof F & string, length = KEY_BYTES): Bytes {
  const bytes = decodeBase64(frame[field] as string)
  if (bytes?.length === length) return bytes
  throw new ProtocolError(`${frame.type}.${field}: must be ${length} bytes as canonical base64`)
}

/**
 * A name that is shown to the person who approves. Control characters are refused, because they could move the
 * cursor or reverse the text.
 */
const displayName = text(
  '1 to 256 characters, none of them a control',
  /^[^\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}]{1,256}$/u,
)

/** Matches a host that ends in a number. URL parsers read it as an IP address, which cannot be a declared domain. */
const NUMERIC_END = /\.(?:\d+|0x[\da-f]*)$/i

export const serverDetails = open({
  serverName: displayName,
  version: displayName,
  domains: listOf(must('not be an IP address', (domain: string) => !NUMERIC_END.test(domain))),
})

/** Requires `serverName` and `version` to match the `mcpId`, because only the `mcpId` is signed. */
export const strictServerHello: Rule = all(serverDetails, (hello: HelloFrameFromServer) => {
  const { serverName, version } = parseMcpId(hello.mcpId)
  return serverName === hello.serverName && version === hello.version
    ? undefined
    : '.mcpId: must start with serverName and version'
})

export const strictExtensionHello = open({ extensionId: displayName, version: displayName })
