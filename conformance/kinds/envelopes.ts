import {
  type Algorithm,
  type Envelope,
  type ReceiveResult,
  type Receiver,
  canonicalizeEnvelope,
  decodeEnvelope,
  encodeEnvelope,
  encodeEnvelopeBatch,
  signEnvelopeEd25519,
  signEnvelopeHmac,
} from 'sealwire'
import { cborFormat, encodeEnvelopeCbor } from 'sealwire/cbor'
import type { Decryption } from 'sealwire/encryption'
import { createDictionary } from 'sealwire/frame'
import { copyBytes } from '../../src/internal/bytes.js'
import { encodeUtf8 } from '../../src/internal/utf8.js'
import { requireSame } from '../compare.js'
import { type Input, type Kinds, type Setup, fromHex, receiverOf, senderOf, toHex, wireOf } from '../setup.js'

interface FrameCase {
  hex: string
  dictionary?: string[]
}

const formats = [cborFormat]
const CHECKSUM_BYTES = 4
const SIGNATURE_BYTES = { HS256: 32, ED25519: 64 }

function sign(envelope: Envelope, alg: Algorithm, { testKeys }: Setup): Promise<Envelope> {
  return alg === 'HS256'
    ? signEnvelopeHmac(envelope, testKeys.HS256.secret, testKeys.HS256.keyId)
    : signEnvelopeEd25519(envelope, testKeys.ED25519.privateKey, testKeys.ED25519.keyId)
}

/** For cases about a layout, which carries the intent `ENCRYPTED` like any other. */
const LEAVE_ENCRYPTED: Decryption = { isRequired: false, decrypt: () => undefined, decryptBytes: copyBytes }

function worker(setup: Setup, entries?: string[], encryption?: Decryption): Receiver {
  return receiverOf(setup, 'worker', {
    formats,
    encryption,
    dictionary: entries && createDictionary(entries),
  })
}

const summary = (result: ReceiveResult): object =>
  result.ok ? { content: result.envelope.body.content } : { error: result.code }

/** A sender draws its own nonce, so its batch can equal the vector's only up to that and the signature. */
async function requireSameLayout(
  hex: string,
  envelopes: Envelope[],
  alg: Algorithm,
  setup: Setup,
): Promise<void> {
  const { nonce, recipient, ttlMs } = envelopes[0]!.header
  const bodies = envelopes.map(({ body }) => body)
  const fresh = await senderOf(setup, 'planner', alg).signBatch(bodies, { recipient, ttlMs })
  const [first] = await worker(setup).receiveBatch(fresh)
  if (!first?.ok) throw new Error(`a new batch is refused as ${first?.code}`)
  const aligned = toHex(fresh).replace(
    toHex(encodeUtf8(first.envelope.header.nonce)),
    toHex(encodeUtf8(nonce)),
  )
  const end = -2 * (SIGNATURE_BYTES[alg] + CHECKSUM_BYTES)
  requireSame('a new batch', aligned.slice(0, end), hex.slice(0, end))
}

export const envelopeKinds: Kinds = {
  async envelope(given: { envelope: Envelope; alg: Algorithm }, setup: Setup) {
    const signed = await sign(given.envelope, given.alg, setup)
    const json = encodeEnvelope(signed, 'json')
    const compact = encodeEnvelope(signed, 'compact')
    const binary = encodeEnvelope(signed, 'binary')
    const frame = encodeEnvelope(signed, 'frame')
    const cbor = encodeEnvelopeCbor(signed)
    for (const wire of [json, compact, binary, frame, cbor])
      requireSame('what is read back', decodeEnvelope(wire, { formats }).envelope, signed)
    const [binaryHex, frameHex, cborHex] = [binary, frame, cbor].map((bytes) => toHex(bytes))
    return { signedText: canonicalizeEnvelope(signed), json, compact, binaryHex, frameHex, cborHex }
  },

  async 'json-batch'(given: { envelopes: Envelope[]; alg: Algorithm }, setup: Setup) {
    const signed = await Promise.all(given.envelopes.map((envelope) => sign(envelope, given.alg, setup)))
    return { json: encodeEnvelopeBatch(signed, 'json'), compact: encodeEnvelopeBatch(signed, 'compact') }
  },

  async 'compressed-frame'({ hex, dictionary }: FrameCase, setup: Setup) {
    const result = await worker(setup, dictionary).receive(fromHex(hex))
    return result.ok ? { envelope: result.envelope } : { error: result.code }
  },

  async 'signed-batch'({ hex, dictionary, alg }: FrameCase & { alg: Algorithm }, setup: Setup) {
    const envelopes: Envelope[] = []
    for (const result of await worker(setup, dictionary, LEAVE_ENCRYPTED).receiveBatch(fromHex(hex))) {
      if (!result.ok) return { error: result.code }
      envelopes.push(result.envelope)
    }
    const canSign = envelopes.every(({ body }) => body.intent !== 'ENCRYPTED')
    if (!dictionary && canSign) await requireSameLayout(hex, envelopes, alg, setup)
    return { envelopes }
  },

  async receive(given: Input & { after?: Input }, setup: Setup) {
    const receiver = worker(setup)
    if (given.after) await receiver.receive(wireOf(given.after))
    return summary(await receiver.receive(wireOf(given)))
  },

  'receive-batch': async (given: Input, setup: Setup) => ({
    results: (await worker(setup).receiveBatch(wireOf(given))).map(summary),
  }),
}
