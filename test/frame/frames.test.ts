import { crc32c as nativeCrc32c } from '@node-rs/crc32'
import fc from 'fast-check'
import { runInNewContext } from 'node:vm'
import {
  FrameDecoder,
  FrameDecoderStream,
  FrameEncoderStream,
  crc32c,
  decodeFrame,
  encodeFrame,
} from 'sealwire/frame'
import { expect, test } from 'vitest'
import { codeOf, damaged, utf8 } from '../support/arbitraries.js'
import { describeOnBackends, outcomesOnBackends } from '../support/matrix.js'

const MAX_PAYLOAD = 16 * 2 ** 20
const noise = Uint8Array.from({ length: 1_100_000 }, (_, at) => Math.imul(at ^ (at >> 7), 0x9e3779b1) >>> 24)
const join = (...parts: Uint8Array[]) => new Uint8Array(Buffer.concat(parts))
const lengths = fc.oneof(fc.nat(40), fc.nat(2000), fc.nat(90_000))
const frameLists = fc.array(
  fc.record({ type: fc.nat(255), payload: lengths.map((n) => noise.slice(n, n * 2)) }),
  { maxLength: 6 },
)
const encodeAll = (frames: any[]) => join(...frames.map(({ type, payload }) => encodeFrame(type, payload)))

describeOnBackends('frames', () => {
  test('crc32c agrees with a native implementation at every size, and leaves its input alone', () => {
    expect([crc32c(utf8('123456789')), crc32c(new Uint8Array())]).toEqual([0xe3069283, 0])
    const sizes = [...Array(4200).keys(), ...fc.sample(fc.nat(140_000), 300), 65_536, 65_537, 1_048_576]
    const before = nativeCrc32c(Buffer.from(noise))
    const wrong = sizes.filter((size) => {
      const bytes = noise.subarray(size % 17, (size % 17) + size)
      return crc32c(bytes) !== nativeCrc32c(Buffer.from(bytes))
    })
    expect([wrong, crc32c(noise)]).toEqual([[], before])
  })

  test('bytes may be a pooled Buffer, an ArrayBuffer or from another realm', () => {
    const foreign = runInNewContext('Uint8Array.from("123456789", (digit) => digit.charCodeAt(0))')
    for (const input of [Buffer.from('123456789'), foreign, foreign.buffer])
      expect(crc32c(input)).toBe(0xe3069283)
    expect(codeOf(() => crc32c('123' as any))).toBe('invalid_argument')
  })

  test("errors come in AATP's order", () => {
    const frame = Uint8Array.of(0, 0, 0, 0, 9, 1, 255, 255, 255, 255, 0, 0, 0, 0)
    const code = (length = 14) => (decodeFrame(frame.subarray(0, length)) as any).code
    expect([code(9), code(10)]).toEqual(['too_short', 'bad_magic'])
    frame.set(utf8('AATP'))
    expect(code(10)).toBe('unsupported_version')
    frame[4] = 1
    expect(code(10)).toBe('length_too_large')
    frame.fill(0, 6)
    expect([code(13), code()]).toEqual(['too_short', 'checksum_mismatch'])
  })

  test.each([0, 33, 700])('every single-bit flip of a frame of %i bytes is caught', (size) => {
    const frame = encodeFrame(7, noise.subarray(0, size))
    for (let bit = 0; bit < frame.length * 8; bit++) {
      frame[bit >> 3] ^= 1 << (bit & 7)
      expect(decodeFrame(frame).ok).toBe(false)
      frame[bit >> 3] ^= 1 << (bit & 7)
    }
  })

  test("the payload is a view, what follows is left, and encoders use the caller's buffer", () => {
    const buffer = new Uint8Array(40).fill(9)
    expect(encodeFrame(1, utf8('abc'), buffer).buffer).toBe(buffer.buffer)
    const frame: any = decodeFrame(buffer)
    expect([frame.length, frame.payload.buffer === buffer.buffer, buffer[17]]).toEqual([17, true, 9])
  })

  test('encoders refuse what does not fit', () => {
    expect(codeOf(() => encodeFrame(1, utf8('abc'), new Uint8Array(16)))).toBe('buffer_too_small')
    expect(codeOf(() => encodeFrame(1, new Uint8Array(MAX_PAYLOAD + 1)))).toBe('length_too_large')
    for (const type of [256, -1, 1.5, NaN, '1'])
      expect(codeOf(() => encodeFrame(type as any, noise))).toBe('out_of_range')
  })

  test('a decoder gives the same frames wherever the chunks are cut', () => {
    fc.assert(
      fc.property(frameLists, fc.array(lengths), (frames, cuts) => {
        let rest = encodeAll(frames)
        const decoder = new FrameDecoder()
        const decoded = [...cuts, rest.length].flatMap((cut) => {
          const chunk = rest.subarray(0, cut)
          rest = rest.subarray(cut)
          return decoder.push(chunk)
        })
        decoder.end()
        expect(Buffer.compare(encodeAll(decoded), encodeAll(frames))).toBe(0)
      }),
    )
  })

  test('frames before a bad one are delivered, and then the error sticks', () => {
    const decoder = new FrameDecoder()
    expect(
      decoder.push(join(encodeFrame(1, utf8('a')), encodeFrame(2, utf8('b')), utf8('not a frame'))),
    ).toHaveLength(2)
    expect(decoder.error).toMatchObject({ code: 'bad_magic', message: expect.stringContaining('byte 30') })
    expect([codeOf(() => decoder.push(encodeFrame(1, noise))), codeOf(() => decoder.end())]).toEqual([
      'bad_magic',
      'bad_magic',
    ])
  })

  test('a declared length allocates nothing, is limited, and must be honoured', () => {
    const header = encodeFrame(1, new Uint8Array(MAX_PAYLOAD)).slice(0, 12)
    const before = process.memoryUsage().arrayBuffers
    const decoders = Array.from({ length: 100 }, () => new FrameDecoder())
    for (const decoder of decoders) for (const byte of header) decoder.push(Uint8Array.of(byte))
    expect(process.memoryUsage().arrayBuffers - before).toBeLessThan(1_000_000)
    expect(codeOf(() => decoders[0].end())).toBe('too_short')
    expect(codeOf(() => new FrameDecoder({ maxPayloadBytes: 99 }).push(header))).toBe('length_too_large')
  })
})

test('the largest frame can arrive a byte at a time', () => {
  const frame = encodeFrame(3, new Uint8Array(MAX_PAYLOAD).fill(5))
  const decoder = new FrameDecoder()
  const chunk = new Uint8Array(1)
  let frames: any[] = []
  for (let at = 0; at < frame.length; at++) {
    chunk[0] = frame[at]
    frames = decoder.push(chunk)
  }
  expect(frames.map(({ payload }) => payload.length)).toEqual([MAX_PAYLOAD])
})

test('both backends judge damaged streams alike', () => {
  const small = fc.array(
    fc.record({ type: fc.nat(255), payload: fc.uint8Array({ maxLength: 700, size: 'max' }) }),
    { maxLength: 3 },
  )
  fc.assert(
    fc.property(damaged(small.map(encodeAll)), (bytes) => {
      const [wasm, pure] = outcomesOnBackends(() => {
        const decoder = new FrameDecoder()
        return [decodeFrame(bytes), decoder.push(bytes).length, codeOf(() => decoder.end())]
      })
      expect(wasm).toEqual(pure)
    }),
  )
})

async function drain(stream: ReadableStream) {
  const items: any[] = []
  try {
    for await (const item of stream) items.push(item.type)
  } catch (error: any) {
    items.push(error.code)
  }
  return items
}

test('streams carry frames both ways, and read no further ahead than asked', async () => {
  let made = 0
  const source = new ReadableStream({
    pull: (output) => output.enqueue({ type: made++ & 255, payload: utf8('x') }),
  })
  const reader = source
    .pipeThrough(new FrameEncoderStream())
    .pipeThrough(new FrameDecoderStream())
    .getReader()
  expect((await reader.read()).value).toEqual({ type: 0, payload: utf8('x') })
  await new Promise((later) => setTimeout(later, 20))
  expect(made).toBeLessThan(8)
  await reader.cancel()
})

test.each([
  ['', []],
  ['AATP', ['too_short']],
  ['this is junk', ['bad_magic']],
])('a stream that ends in %j first yields every good frame', async (tail, ending) => {
  const bytes = join(...[1, 2, 3].map((type) => encodeFrame(type, utf8('x'))), utf8(tail))
  expect(await drain(new Response(bytes).body!.pipeThrough(new FrameDecoderStream()))).toEqual([
    1,
    2,
    3,
    ...ending,
  ])
})
