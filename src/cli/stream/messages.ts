// The input of `sign` and `dictionary train`.
import { malformed } from '../../internal/fault.js'
import { isRecord } from '../../internal/options.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import type { Message } from '../../messaging/binding.js'

export const RAW_OPTION = { help: 'Take each line as content, not as a JSON message' } as const

const FIELDS = ['content', 'intent', 'recipient', 'ttlMs', 'messageId', 'capability', 'correlationId']

function refuse(reason: string): never {
  throw malformed(reason).toError()
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return refuse('Not JSON: for plain lines, use --raw')
  }
}

/** The sender checks the other fields' values. */
export function readMessage(record: Uint8Array, isRaw: boolean): Partial<Message> & { content: string } {
  const text = decodeUtf8(record) ?? refuse('Not UTF-8 text: save the input as UTF-8')
  if (isRaw) return { content: text }
  const message = parse(text.trim())
  if (!isRecord(message) || typeof message.content !== 'string')
    refuse('A message is an object with text as its "content": to take the whole line as content, use --raw')
  // A misspelt recipient would make the message a broadcast.
  for (const name in message) {
    if (!FIELDS.includes(name)) refuse(`Unknown field "${name.slice(0, 32)}": use ${FIELDS.join(', ')}`)
  }
  return message as { content: string }
}
