import {
  AgentMessage,
  crc32c,
  createDictionary,
  decodeFrame,
  defineMessage,
  encodeFrame,
  shadowMask,
} from 'sealwire/frame'
import { describe, expect, test } from 'vitest'
import { codeOf } from '../support/arbitraries.js'
import { describeOnBackends } from '../support/matrix.js'
import { fromHex, hasUpstreamVectors, readVectors, toHex } from '../support/vectors.js'

const snakeCase = (name: string) => name.replace(/\B[A-Z]/g, '_$&').toLowerCase()

function each(group: string, check: (vector: any) => void) {
  test(group, () => {
    const vectors = readVectors('aatp/aatp_v1.json')[group]
    expect(vectors.length).toBeGreaterThan(0)
    vectors.forEach(check)
  })
}

describe.skipIf(!hasUpstreamVectors)("the aatp crate's vectors", () =>
  describeOnBackends('byte for byte', () => {
    each('frames', ({ type, payloadHex, payloadCrc32c, frameHex }) => {
      const payload = fromHex(payloadHex)
      expect(crc32c(payload)).toBe(payloadCrc32c)
      expect(toHex(encodeFrame(type, payload))).toBe(frameHex)
      expect(decodeFrame(fromHex(frameHex))).toEqual({ ok: true, type, payload, length: payload.length + 14 })
    })
    each('badFrames', ({ frameHex, error }) => {
      expect(decodeFrame(fromHex(frameHex))).toEqual({ ok: false, code: snakeCase(error) })
    })
    each('dictionary', ({ plainHex, compressedHex }) => {
      expect(toHex(createDictionary().compress(fromHex(plainHex)))).toBe(compressedHex)
      expect(toHex(createDictionary().decompress(fromHex(compressedHex)))).toBe(plainHex)
    })
    each('badDictionary', ({ compressedHex, error }) => {
      expect(codeOf(() => createDictionary().decompress(fromHex(compressedHex)))).toBe(snakeCase(error))
    })
    each('shadow', ({ key, plainHex, maskedHex }) => {
      expect(toHex(shadowMask(fromHex(plainHex), BigInt(key)))).toBe(maskedHex)
    })
    each('agentMessages', ({ hex, ...fields }) => {
      const message = { ...fields, id: BigInt(fields.id) }
      expect(toHex(AgentMessage.encode(message))).toBe(hex)
      expect(AgentMessage.decode(fromHex(hex))).toEqual(message)
    })
    each('records', ({ hex, bytesHex, ...fields }) => {
      const codec = defineMessage({
        u8: 'u8',
        u16: 'u16',
        u32: 'u32',
        u64: 'u64',
        str: 'str',
        bytes: 'bytes',
      })
      const record = { ...fields, u64: BigInt(fields.u64), bytes: fromHex(bytesHex) }
      expect(toHex(codec.encode(record))).toBe(hex)
      expect(codec.decode(fromHex(hex))).toEqual(record)
    })
  }),
)
