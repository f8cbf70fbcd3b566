import CRC32C from 'crc-32/crc32c.js'
import {
  AgentMessage,
  FrameDecoder,
  createDictionary,
  crc32c,
  decodeFrame,
  defineMessage,
  encodeFrame,
} from '../../../src/frame/index.js'
import { type Target, same } from '../campaign.js'
import { Random } from '../random.js'
import { CONTENTS, TEXTS, bytesOf, chunksOf, dictionary } from './fixtures.js'

/** Mends each whole frame's checksum, but leaves one input in eight as it is. */
function mendChecksums(bytes: Buffer): Buffer {
  if (bytes.length % 8 === 0) return bytes
  for (let at = 0, end; at + 14 <= bytes.length; at = end + 4) {
    end = at + 10 + bytes.readUInt32LE(at + 6)
    if (end + 4 <= bytes.length) bytes.writeInt32LE(CRC32C.buf(bytes.subarray(at, end)), end)
  }
  return bytes
}

function decodeStream(chunks: Buffer[]) {
  const decoder = new FrameDecoder({ maxPayloadBytes: 4096 })
  const frames = []
  try {
    for (const chunk of chunks) frames.push(...decoder.push(chunk))
    decoder.end()
    return { ok: true, frames }
  } catch (error: any) {
    if (!error.code) throw error
    return { ok: false, frames, code: error.code }
  }
}

export function frameTargets(): Target[] {
  const random = new Random(1)
  const frames = CONTENTS.map((text, type) => bytesOf(encodeFrame(type, bytesOf(text))))
  const Record = defineMessage({
    a: 'u8',
    name: 'str',
    b: 'u16',
    blob: 'bytes',
    c: 'u32',
    text: 'str',
    d: 'u64',
  })
  const records = CONTENTS.map((text) => ({
    a: 1,
    name: 'é',
    b: 2,
    blob: random.bytes(5),
    c: 3,
    text,
    d: 4n,
  }))
  const messages = CONTENTS.map((content) => ({ id: 1n, role: 2, tokenCount: 3, name: 'planner', content }))
  const expand = (bytes: Uint8Array, using = dictionary) => using.decompress(bytes, { maxBytes: 4096 })
  // As many entries as there can be, which share prefixes and run past the bytes that the index covers.
  const crowded = createDictionary(
    Array.from({ length: 255 }, (_, index) =>
      bytesOf(CONTENTS.at(-1)!).subarray(index % 100, (index % 100) + 256 - index),
    ),
  )

  return [
    {
      name: 'crc32c',
      weight: 5,
      samples: [0, 15, 60, 440, 448, 460, 900, 4090, 16_380].map((length) => random.bytes(length)),
      run: crc32c,
      judge: (crc, input) => crc !== CRC32C.buf(input) >>> 0 && 'The checksum is wrong',
    },
    {
      name: 'frames',
      weight: 100,
      samples: frames,
      mend: mendChecksums,
      run: decodeFrame,
      judge: ({ ok, type, payload, length }, input) =>
        ok &&
        !same(encodeFrame(type, payload), input.subarray(0, length)) &&
        'The frame encodes to other bytes',
    },
    {
      name: 'frame-stream',
      weight: 10,
      samples: [Buffer.concat(frames.slice(0, 4)), Buffer.concat(frames.slice(-2))],
      mend: mendChecksums,
      run: (input) => decodeStream(chunksOf(input)),
      judge: (result, input) => !same(result, decodeStream([input])) && 'The result depends on the chunks',
    },
    {
      name: 'records',
      weight: 30,
      samples: records.map((record) => bytesOf(Record.encode(record))),
      run: (input) => Record.decode(input),
      mayThrow: true,
    },
    {
      name: 'agent-messages',
      weight: 15,
      samples: [0, 3, 10].map((from) =>
        bytesOf(AgentMessage.encodeFrames(2, messages.slice(from, from + 3))),
      ),
      mend: mendChecksums,
      run: (input) => AgentMessage.decodeFrames(input),
      mayThrow: true,
    },
    {
      name: 'decompress',
      weight: 80,
      samples: CONTENTS.map((text) => bytesOf(dictionary.compress(bytesOf(text)))),
      run: (input) => expand(input),
      mayThrow: true,
    },
    ...Object.entries({ compress: dictionary, 'compress-crowded': crowded }).map(([name, using]): Target => ({
      name,
      weight: using === crowded ? 10 : 50,
      samples: [...TEXTS, TEXTS.join('').repeat(3)].map(bytesOf),
      run: (input) => using.compress(input),
      judge: (compressed, input) => !same(expand(compressed, using), input) && 'It expands to other bytes',
    })),
  ]
}
