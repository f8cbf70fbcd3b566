import type { Bytes, BytesLike } from '../internal/bytes.js'
import { discard } from '../internal/read-stream.js'
import { FrameDecoder, type FrameDecoderOptions } from './frame-decoder.js'
import { type Frame, encodeFrame } from './frame.js'

/** A web transform stream that encodes frames into bytes. */
export class FrameEncoderStream extends TransformStream<{ type: number; payload: BytesLike }, Bytes> {
  constructor() {
    super({ transform: ({ type, payload }, output) => output.enqueue(encodeFrame(type, payload)) })
  }
}

/** Reads a chunk only when its frames are wanted, and fails only after the last good one was taken. */
function framesOf(chunks: ReadableStream<BytesLike>, decoder: FrameDecoder): ReadableStream<Frame> {
  const reader = chunks.getReader()
  return new ReadableStream<Frame>(
    {
      async pull(output) {
        try {
          let frames: Frame[] = []
          while (frames.length === 0) {
            const chunk = decoder.error ? undefined : (await reader.read()).value
            if (chunk === undefined) {
              decoder.end()
              return output.close()
            }
            frames = decoder.push(chunk)
          }
          for (const frame of frames) output.enqueue(frame)
        } catch (error) {
          discard(reader, error)
          throw error
        }
      },
      cancel: (reason) => reader.cancel(reason),
    },
    { highWaterMark: 0 },
  )
}

/**
 * A web transform stream that cuts bytes into frames. A bad frame, or an end inside one, fails the stream with a
 * `SealwireError`.
 */
export class FrameDecoderStream extends TransformStream<BytesLike, Frame> {
  constructor(options?: FrameDecoderOptions) {
    super()
    // A transformer that fails drops the frames still queued, so decoding happens on the reading side.
    const chunks = this.readable as ReadableStream<unknown> as ReadableStream<BytesLike>
    Object.defineProperty(this, 'readable', { value: framesOf(chunks, new FrameDecoder(options)) })
  }
}
