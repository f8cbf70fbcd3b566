import * as fp from 'sealwire/fetchproxy'
import { describe, expect, test } from 'vitest'
import { fromHex, hasUpstreamVectors, readVectors, toHex } from '../../support/vectors.js'

const read = (name) => readVectors(`fetchproxy/${name}.json`)
const utf8 = (text) => new TextEncoder().encode(text)
const bytesOf = (vector, ...fields) => fields.map((field) => fromHex(vector[`${field}Hex`]))

function each(cases, check) {
  expect(cases.length).toBeGreaterThan(0)
  return Promise.all(cases.map(check))
}

describe.skipIf(!hasUpstreamVectors)('fetchproxy vectors', () => {
  test.each([
    ['outer', fp.validateFrame],
    ['inner', fp.validateInnerFrame],
  ])('%s frames are accepted or refused', (kind, validate) =>
    each(read('derived-frames')[kind], ({ name, expect: verdict, json, output }) => {
      const raw = JSON.parse(json)
      if (verdict === 'reject') expect(() => validate(raw), name).toThrow(fp.ProtocolError)
      else expect(validate(raw), name).toStrictEqual(output ?? JSON.parse(json))
    }),
  )

  test("upstream's known answers", async () => {
    const { constants, frameAad, sealedFrameWireBytes, sha256 } = read('upstream-known-answers')
    expect(fp).toMatchObject(constants)
    await each(frameAad, (v) => expect(fp.frameAad(v.mcpId, v.seq, v.direction)).toEqual(utf8(v.aadUtf8)))
    await each(sealedFrameWireBytes, (v) =>
      expect(fp.sealedFrameWireBytes(v.mcpId, v.seq, v.inner)).toBe(v.bytes),
    )
    await each(sha256, async (v) => expect(fp.toHex(await fp.sha256(utf8(v.inputUtf8)))).toBe(v.digestHex))
  })

  test.each(['upstream-known-answers', 'derived-crypto'])('pair codes of %s', (file) =>
    each(read(file).pairCode, async (v) => {
      const inputs = bytesOf(v, 'mcpIdentityPub', 'extIdentityPub', 'mcpNonce', 'extNonce', 'mcpSessionPub')
      expect(await fp.pairTranscript(...inputs)).toBe(v.code)
    }),
  )

  test('public suffixes', async () => {
    const { listed, secondLevelLabels, expectTrue, expectFalse } = read('upstream-public-suffixes')
    const suffixes = [...listed, ...expectTrue, ...secondLevelLabels.map((label) => `${label}.zz`)]
    await each(suffixes, (host) => expect(fp.isPublicSuffix(host), host).toBe(true))
    await each([...expectFalse, ...listed.map((host) => `site.${host}`)], (host) =>
      expect(fp.isPublicSuffix(host), host).toBe(false),
    )
  })

  test('frames of version 3 are refused, though their primitives check out', async () => {
    const v3 = read('upstream-v3-frames')
    const { validateFrame, openFrame, peekHelloVersion } = v3.expectUnderV4
    const frames = {
      ...v3,
      pairPendingWithPairCode: { type: 'pair-pending', mcpId: v3.ready.mcpId, pairCode: v3.pairCode },
    }
    await each(Object.entries(validateFrame), ([name, verdict]) => {
      if (verdict === 'accept') expect(fp.validateFrame(frames[name])).toBe(frames[name])
      else expect(() => fp.validateFrame(frames[name]), name).toThrow(fp.ProtocolError)
    })
    await each(Object.entries(peekHelloVersion), ([name, peek]) =>
      expect(fp.peekHelloVersion(v3[name])).toEqual(peek),
    )

    const b = fp.fromB64
    const key = b(v3.sessionKeyB64)
    expect((await fp.openEncryptedFrameDetailed(key, v3.frame, openFrame.direction)).stage).toBe(
      openFrame.stage,
    )
    expect(await fp.aesGcmOpen(key, b(v3.frame.iv), b(v3.frame.ciphertext), utf8(''))).toEqual(
      utf8(v3.plaintextUtf8),
    )
    const { serverHello: server, extensionHello: extension, ready } = v3
    const hello = fp.concatBytes(utf8(server.mcpId), b(server.sessionNonce))
    const answer = fp.concatBytes(
      b(server.sessionNonce),
      b(extension.sessionNonce),
      b(ready.extensionSessionPub),
    )
    expect(await fp.ed25519Verify(b(server.identityEd25519Pub), hello, b(server.sessionSig))).toBe(true)
    expect(await fp.ed25519Verify(b(extension.identityEd25519Pub), answer, b(ready.sessionSig))).toBe(true)
  })

  test('a whole handshake, and a registration hello', async () => {
    const { handshake: v, registration } = read('derived-crypto')
    const [s, e] = [v.server, v.extension].map((party) => ({
      label: fromHex(party.identityX25519.publicHex),
      seed: fromHex(party.identityEd25519.privateHex),
      secret: fromHex(party.ephemeral.privateHex),
      pub: fromHex(party.ephemeral.publicHex),
      nonce: fromHex(party.nonceHex),
    }))
    const hello = fp.helloSignaturePayload(v.mcpId, s.nonce, s.pub, e.nonce)
    const ready = fp.readySignaturePayload(s.nonce, e.nonce, e.pub, s.pub)
    const transcript = await fp.transcriptHash(s.nonce, e.nonce, s.pub, e.pub)
    const shared = await fp.ecdhX25519(s.secret, e.pub)
    expect(v).toMatchObject({
      helloPayloadHex: toHex(hello),
      readyPayloadHex: toHex(ready),
      serverHello: { sessionSig: fp.toB64(await fp.ed25519Sign(s.seed, hello)) },
      ready: { sessionSig: fp.toB64(await fp.ed25519Sign(e.seed, ready)) },
      trustKeyHex: toHex(await fp.sha256(s.label)),
      pair: { code: await fp.pairTranscript(s.label, e.label, s.nonce, e.nonce, s.pub) },
      sharedSecretHex: toHex(await fp.ecdhX25519(e.secret, s.pub)),
      transcriptHashHex: toHex(transcript),
      sessionKeyHex: toHex(await fp.hkdfSha256(shared, transcript, utf8(fp.HKDF_SESSION_INFO), 32)),
    })

    const peer = registration.serverHello
    const payload = fp.helloSignaturePayload(
      peer.mcpId,
      fp.fromB64(peer.sessionNonce),
      fp.fromB64(peer.sessionPub),
      fp.ANSWERS_NO_EXT_SESSION,
    )
    expect(toHex(payload)).toBe(registration.helloPayloadHex)
    expect(fp.toB64(await fp.ed25519Sign(s.seed, payload))).toBe(peer.sessionSig)
    await each([v.extensionHello, v.serverHello, v.ready, peer], (frame) =>
      expect(fp.validateFrame(frame)).toBe(frame),
    )
  })

  test('signed and hashed bytes', async () => {
    const { helloSignaturePayload, readySignaturePayload, transcriptHash } = read('derived-crypto')
    await each(helloSignaturePayload, (v) =>
      expect(
        toHex(
          fp.helloSignaturePayload(v.mcpId, ...bytesOf(v, 'sessionNonce', 'sessionPub', 'answersExtNonce')),
        ),
      ).toBe(v.payloadHex),
    )
    await each(readySignaturePayload, (v) =>
      expect(
        toHex(
          fp.readySignaturePayload(...bytesOf(v, 'mcpNonce', 'extNonce', 'extSessionPub', 'mcpSessionPub')),
        ),
      ).toBe(v.payloadHex),
    )
    await each(transcriptHash, async (v) =>
      expect(
        toHex(
          await fp.transcriptHash(...bytesOf(v, 'mcpNonce', 'extNonce', 'mcpSessionPub', 'extSessionPub')),
        ),
      ).toBe(v.hashHex),
    )
  })

  test('sealed frames, and those that must not open', async () => {
    const { handshake, sealed, openFailures } = read('derived-crypto')
    const key = fromHex(handshake.sessionKeyHex)
    await each(sealed, async ({ frame, direction, plaintextUtf8, aadHex, wireBytes }) => {
      const inner = JSON.parse(plaintextUtf8)
      const aad = fp.frameAad(frame.mcpId, frame.seq, direction)
      expect(toHex(aad)).toBe(aadHex)
      expect(fp.toB64(await fp.aesGcmSeal(key, fp.fromB64(frame.iv), fp.encodeInnerFrame(inner), aad))).toBe(
        frame.ciphertext,
      )
      expect(await fp.openEncryptedFrame(key, frame, direction)).toEqual(inner)
      expect(fp.sealedFrameWireBytes(frame.mcpId, frame.seq, inner)).toBe(wireBytes)
    })
    await each(openFailures, async ({ name, frame, direction, stage, recoveredId }) => {
      const result = await fp.openEncryptedFrameDetailed(key, frame, direction)
      expect([result.stage, result.recoveredId], name).toEqual([stage, recoveredId ?? undefined])
      await expect(fp.openEncryptedFrame(key, frame, direction), name).rejects.toThrow()
    })
  })

  test('pointers, key patterns and the zero nonce', async () => {
    const v = read('derived-helpers')
    await each(v.evalJsonPointer, ({ pointer, result, value }) => {
      const evaluate = () => fp.evalJsonPointer(v.pointerDocument, pointer)
      if (result === 'throws') expect(evaluate).toThrow()
      else expect(evaluate(), pointer).toEqual(value)
    })
    await each(v.isValidJsonPointer, ({ pointer, valid }) =>
      expect(fp.isValidJsonPointer(pointer), pointer).toBe(valid),
    )
    await each(v.matchesDeclaredKey, ({ key, declared, match }) =>
      expect(fp.matchesDeclaredKey(key, declared), key).toBe(match),
    )
    await each(v.answersNoExtSession, ({ input, result }) =>
      expect(fp.answersNoExtSession(input), input).toBe(result),
    )
  })
})
