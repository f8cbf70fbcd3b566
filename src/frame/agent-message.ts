import type { LengthRule } from './fields.js'
import { type MessageCodec, createCodec } from './record-codec.js'

/** The fields of AATP's built-in record. */
export interface AgentMessage {
  id: bigint
  /** From 0 to 255. */
  role: number
  tokenCount: number
  /** At most 1,024 bytes of UTF-8. */
  name: string
  /** At most 1 MiB of UTF-8. */
  content: string
}

const NAME: LengthRule = { prefixBytes: 2, maxBytes: 1024, tooLong: 'name_too_long' }
const CONTENT: LengthRule = { prefixBytes: 4, maxBytes: 1_048_576, tooLong: 'content_too_long' }

/** Encodes and decodes AATP's built-in record. */
export const AgentMessage: MessageCodec<AgentMessage> = /* @__PURE__ */ createCodec<AgentMessage>({
  whenShort: 'too_short',
  whenFull: 'buffer_too_small',

  write(writer, message) {
    writer.uint64(message.id, 'id')
    writer.uint(message.role, 1, 'role')
    writer.uint(message.tokenCount, 4, 'tokenCount')
    writer.text(message.name, NAME, 'name')
    writer.text(message.content, CONTENT, 'content')
  },

  read(reader, pending) {
    const message = {
      id: reader.uint64(),
      role: reader.uint(1),
      tokenCount: reader.uint(4),
      name: '',
      content: '',
    }
    pending.add(reader.span(NAME), reader.offset)
    pending.add(reader.span(CONTENT), reader.offset)
    return message
  },

  fill(message, texts, next) {
    message.name = texts[next]!
    message.content = texts[next + 1]!
    return next + 2
  },
})
