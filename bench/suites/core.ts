// Each operation of the core, through its public call, on WASM against pure TS.
import { isDeepStrictEqual } from 'node:util'
import {
  backend,
  canonicalizeEnvelope,
  createEnvelope,
  decodeEnvelope,
  encodeEnvelope,
  useBackend,
} from 'sealwire'
import { FrameDecoder, createDictionary, decodeFrame, encodeFrame } from 'sealwire/frame'
import type { Comparison } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { countFor, eachOf } from '../jobs.js'
import { sizeLabel } from '../messages.js'

const utf8 = (text: string): Uint8Array => new TextEncoder().encode(text)
const envelopeOf = (content: string): ReturnType<typeof createEnvelope> =>
  createEnvelope({ sender: 'planner', recipient: 'worker', intent: 'TASK', content })

function onPure<T>(work: () => T): T {
  const chosen = backend()
  useBackend('pure')
  const result = work()
  useBackend(chosen)
  return result
}

function rows<T>(
  name: string,
  prepare: (content: string) => T,
  operation: (input: T) => unknown,
): Comparison[] {
  return [64, 256, 65_536].map((bytes) => ({
    work: `${name}, ${sizeLabel(bytes)}`,
    ours: eachOf(() => ({
      isRight: (output, _, input) =>
        isDeepStrictEqual(
          output,
          onPure(() => operation(input)),
        ),
      inputs: eventsOfSize(countFor(bytes), bytes).map(prepare),
      operation,
    })),
    peers: {},
    // Level means within the 10% by which runs differ.
    target: bytes < 256 ? 0.9 : 1,
  }))
}

const framed = (content: string): Uint8Array => encodeFrame(1, utf8(content))
const decoder = new FrameDecoder()
let dictionary: ReturnType<typeof createDictionary> | undefined

export default [
  ...rows('encodeFrame', utf8, (payload) => encodeFrame(1, payload)),
  ...rows('decodeFrame', framed, (frame) => decodeFrame(frame)),
  ...rows('FrameDecoder.push', framed, (frame) => decoder.push(frame)[0]),
  ...rows(
    'decompress',
    (content) => (dictionary ??= createDictionary()).compress(utf8(content)),
    (bytes) => dictionary!.decompress(bytes),
  ),
  ...rows('encodeEnvelope, binary', envelopeOf, (envelope) => encodeEnvelope(envelope, 'binary')),
  ...rows(
    'decodeEnvelope, binary',
    (content) => encodeEnvelope(envelopeOf(content), 'binary'),
    (wire) => decodeEnvelope(wire).envelope,
  ),
  ...rows('canonicalizeEnvelope', envelopeOf, canonicalizeEnvelope),
] satisfies Comparison[]
