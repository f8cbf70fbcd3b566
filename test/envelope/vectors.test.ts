import * as sealwire from 'sealwire'
import { describe, expect, test } from 'vitest'
import { PROVIDERS, describeOnBackends } from '../support/matrix.js'
import { fromHex, hasUpstreamVectors, readVectors, toHex } from '../support/vectors.js'

describe.skipIf(!hasUpstreamVectors).each(['7h3', 'aip'])("upstream's %s vectors", (name) =>
  describeOnBackends('byte for byte', () => {
    test.each(PROVIDERS)('on $name', async ({ crypto }) => {
      const { vectors, ed25519Vectors } = readVectors(`7h3/${name}_v0_1.json`)
      const binaries = readVectors(`7h3/${name}_v0_1_binary.json`).vectors
      expect(binaries).toHaveLength(3)
      for (const { id, envelope, canonical, signature, keyId, secret, privateKey, publicKey } of [
        ...vectors,
        ...ed25519Vectors,
      ]) {
        expect(sealwire.canonicalizeEnvelope(envelope)).toBe(canonical)
        const signed = secret
          ? await sealwire.signEnvelopeHmac(envelope, secret, keyId, crypto)
          : await sealwire.signEnvelopeEd25519(envelope, privateKey, keyId, crypto)
        expect(signed.signature!.value).toBe(signature)
        const verify = secret ? sealwire.verifyEnvelopeHmac : sealwire.verifyEnvelopeEd25519
        expect(await verify(signed, secret ?? publicKey, crypto)).toBe(true)

        const { binaryHex } = binaries.find((binary: any) => binary.id === id)
        expect(toHex(sealwire.encodeEnvelope(signed, 'binary'))).toBe(binaryHex)
        const result = await sealwire.receiveEnvelope(fromHex(binaryHex), {
          crypto,
          replayCache: sealwire.createMemoryReplayStore(),
          nowMs: envelope.header.timestampMs,
          secretResolver: () => secret,
          signatureResolver: () => publicKey && { alg: 'ED25519', publicKey },
        })
        expect(result).toEqual({ ok: true, diagnostics: [], envelope: signed })
      }
    })
  }),
)
