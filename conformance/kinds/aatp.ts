import {
  AgentMessage,
  type Dictionary,
  type MessageCodec,
  crc32c,
  createDictionary,
  decodeFrame,
  defineMessage,
  encodeFrame,
  shadowMask,
} from 'sealwire/frame'
import { requireSame } from '../compare.js'
import { type Kinds, fromHex, toHex } from '../setup.js'

interface Hex {
  hex: string
}

interface DictionaryCase extends Hex {
  dictionary?: string[]
}

interface RecordCase {
  u8: number
  u16: number
  u32: number
  u64: string
  str: string
  bytesHex: string
}

interface AgentMessageCase {
  id: string
  role: number
  tokenCount: number
  name: string
  content: string
}

const EveryField = defineMessage({ u8: 'u8', u16: 'u16', u32: 'u32', u64: 'u64', str: 'str', bytes: 'bytes' })

function written<Value>(codec: MessageCodec<Value>, value: Value): Hex {
  const hex = toHex(codec.encode(value))
  requireSame('what is read back', toHex(codec.encode(codec.decode(fromHex(hex)))), hex)
  return { hex }
}

const dictionaryOf = (given: DictionaryCase): Dictionary => createDictionary(given.dictionary)

export const aatpKinds: Kinds = {
  crc32c: ({ hex }: Hex) => ({ crc: crc32c(fromHex(hex)) }),

  frame: ({ type, payloadHex }: { type: number; payloadHex: string }) => ({
    hex: toHex(encodeFrame(type, fromHex(payloadHex))),
  }),

  'read-frame'({ hex }: Hex) {
    const frame = decodeFrame(fromHex(hex))
    if (!frame.ok) return { error: frame.code }
    return { type: frame.type, payloadHex: toHex(frame.payload), length: frame.length }
  },

  record: ({ u64, bytesHex, ...rest }: RecordCase) =>
    written(EveryField, { ...rest, u64: BigInt(u64), bytes: fromHex(bytesHex) }),

  'read-record'({ hex }: Hex) {
    const { u64, bytes, ...rest } = EveryField.decode(fromHex(hex))
    return { ...rest, u64: String(u64), bytesHex: toHex(bytes) }
  },

  'agent-message': (given: AgentMessageCase) => written(AgentMessage, { ...given, id: BigInt(given.id) }),

  'read-agent-message'({ hex }: Hex) {
    const message = AgentMessage.decode(fromHex(hex))
    return { ...message, id: String(message.id) }
  },

  dictionary(given: DictionaryCase) {
    const dictionary = dictionaryOf(given)
    const compressedHex = toHex(dictionary.compress(fromHex(given.hex)))
    requireSame('what is read back', toHex(dictionary.decompress(fromHex(compressedHex))), given.hex)
    return { id: dictionary.id, compressedHex }
  },

  decompress: (given: DictionaryCase) => ({ hex: toHex(dictionaryOf(given).decompress(fromHex(given.hex))) }),

  'shadow-mask': ({ hex, key }: Hex & { key: string }) => ({
    hex: toHex(shadowMask(fromHex(hex), BigInt(key))),
  }),
}
