import { cborFormat } from '../../../src/envelope/cbor.js'
import { decodeFrame, encodeFrame } from '../../../src/frame/index.js'
import { kernel } from '../../../src/kernel/backend.js'
import type { Target } from '../campaign.js'
import {
  CONTENTS,
  ED25519_KEY,
  TEXTS,
  bytesOf,
  dictionary,
  headerAndBody,
  receiverWith,
  senderWith,
  signedTarget,
} from './fixtures.js'

const BODIES = CONTENTS.map((content, index) => ({
  intent: 'TASK' as const,
  content,
  ...(index % 2 ? { capability: 'search', correlationId: TEXTS[index % 4] } : {}),
}))

async function signAll(options: object) {
  const sender = senderWith(options)
  return (await Promise.all(BODIES.map((body) => sender.sign({ recipient: 'worker', ...body })))).map(bytesOf)
}

async function signBatches(options: object) {
  const batches = [1, 2, 4].map((count) =>
    senderWith(options).signBatch(BODIES.slice(0, count), { recipient: 'worker' }),
  )
  return Promise.all(batches)
}

const payloadOf = (frame: Uint8Array) => bytesOf((decodeFrame(frame) as any).payload)
const inFrame = (type: number) => (payload: Buffer) => bytesOf(encodeFrame(type, payload))
const escapeAll = (json: Buffer) =>
  bytesOf(
    json.toString().replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`),
  )

/** The receiver refuses most mutants whatever they decode to, so this compares what the decoders make of them. */
function decoded(envelope: any) {
  if (typeof envelope === 'string') return { ok: false, fault: envelope }
  const { timestampMs, ttlMs } = envelope.header
  if (![timestampMs, ttlMs].every((time) => Number.isSafeInteger(time) && time >= 0)) return envelope
  return { envelope, signed: bytesOf(kernel().canonicalUntouchedEnvelope(envelope)) }
}

export async function envelopeTargets(): Promise<Target[]> {
  const receiver = receiverWith({ formats: [cborFormat] })
  const received = (name: string, weight: number, samples: Buffer[], rest: Partial<Target> = {}) =>
    signedTarget({ name, weight, samples, run: receiver.receive, ...rest }, headerAndBody)

  const binary = await signAll({ format: 'binary' })
  const json = await signAll({ format: 'json' })
  const compact = await signAll({ format: 'compact' })
  const indented = json.slice(0, 4).map((sample) => bytesOf(JSON.stringify(JSON.parse(`${sample}`), null, 1)))
  const anyJson = [...json, ...compact, ...compact.map(escapeAll), ...indented]
  const asBatch = { run: receiver.receiveBatch }

  return [
    {
      name: 'binary-decoder',
      weight: 200,
      samples: binary,
      run: (input) => decoded(kernel().decodeBinaryEnvelope(input)),
    },
    {
      name: 'json-decoder',
      weight: 120,
      samples: anyJson,
      run: (input) => decoded(kernel().decodeJsonEnvelope(input)),
    },
    await received('binary', 40, binary),
    await received('json', 15, [...json, ...indented]),
    await received('compact', 15, [...compact, ...compact.map(escapeAll)]),
    await received('json-string', 5, anyJson, { run: (input) => receiver.receive(input.toString()) }),
    await received('ed25519', 1, await signAll({ key: ED25519_KEY })),
    await received('cbor', 5, await signAll({ format: cborFormat })),
    await received('frame', 10, binary, { mend: inFrame(1) }),
    await received('compressed-frame', 10, (await signAll({ format: 'frame', dictionary })).map(payloadOf), {
      mend: inFrame(1),
    }),
    await received(
      'json-batch',
      3,
      [bytesOf(`[${json[1]},\n${compact[2]}]`), bytesOf(` [${compact[3]}]`)],
      asBatch,
    ),
    await received(
      'signed-batch',
      15,
      [...(await signBatches({})), ...(await signBatches({ dictionary }))].map(payloadOf),
      { ...asBatch, mend: inFrame(2) },
    ),
  ]
}
