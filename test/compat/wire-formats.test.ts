import { describe, expect, test } from 'vitest'
import { ALGORITHMS, KEYS, type Release, describeBothWays } from './releases.js'
import { BYTES, TASK, TEXT, verdict } from './support.js'

const BODY = { intent: 'TASK', content: TEXT.repeat(8), capability: 'reports', correlationId: 'c1' }
const BODIES = [BODY, { intent: 'PING', content: '' }, { ...BODY, intent: 'RESULT' }]

async function dictionaryOf(release: Release) {
  return { dictionary: (await release.load('sealwire/frame')).createDictionary([TEXT, 'reports']) }
}

/** The options of a sender and of a receiver, from the release that will use them. */
const FORMATS: Record<string, (release: Release) => Promise<object[]>> = {
  binary: async () => [{ format: 'binary' }],
  json: async () => [{ format: 'json' }],
  compact: async () => [{ format: 'compact' }],
  frame: async () => [{ format: 'frame' }],
  async 'frame with a dictionary'(release) {
    const options = await dictionaryOf(release)
    return [{ format: 'frame', ...options }, options]
  },
  async CBOR(release) {
    const { cborFormat } = await release.load('sealwire/cbor')
    return [{ format: cborFormat }, { formats: [cborFormat] }]
  },
}

describeBothWays('wire formats', (from, to) => {
  describe.each(ALGORITHMS)('%s', (alg) => {
    async function parties(format: string) {
      const [[senderOptions], [, receiverOptions]] = [
        await FORMATS[format]!(from),
        await FORMATS[format]!(to),
      ]
      const { sender } = await from.party('client', 'server', alg, senderOptions)
      const { receiver } = await to.party('server', 'client', alg, {}, receiverOptions)
      return { sender, receiver }
    }

    async function expectBatchOnce(receiver: any, wire: unknown) {
      expect(await receiver.receiveBatch(wire)).toMatchObject(
        BODIES.map((body) => ({ ok: true, envelope: { header: { sender: 'client' }, body } })),
      )
      expect(new Set((await receiver.receiveBatch(wire)).map(verdict))).toEqual(new Set(['replayed']))
    }

    test.each(Object.keys(FORMATS))('%s', async (format) => {
      const { sender, receiver } = await parties(format)
      const wire = await sender.sign({ ...BODY, recipient: 'server', messageId: 'm1', ttlMs: 90_000 })
      const header = { sender: 'client', recipient: 'server', messageId: 'm1', ttlMs: 90_000 }
      expect(await receiver.receive(wire)).toMatchObject({
        ok: true,
        envelope: { header, body: BODY, signature: { alg, keyId: 'k1' } },
      })
      expect(verdict(await receiver.receive(wire))).toBe('replayed')
      expect(verdict(await receiver.receive(await sender.sign(BODIES[1])))).toBe('accepted')
    })

    test.each(['frame', 'frame with a dictionary'])('a signed batch in a %s', async (format) => {
      const { sender, receiver } = await parties(format)
      await expectBatchOnce(receiver, await sender.signBatch(BODIES, { recipient: 'server' }))
    })

    test.each(['json', 'compact'])('a batch of %s envelopes', async (format) => {
      const { sender, receiver } = await parties('json')
      const signed = await Promise.all(BODIES.map((body) => sender.sign({ ...body, recipient: 'server' })))
      const envelopes = signed.map((text) => JSON.parse(text))
      await expectBatchOnce(receiver, (await from.load('sealwire')).encodeEnvelopeBatch(envelopes, format))
    })
  })

  test('AATP records', async () => {
    const fields = { a: 'u8', b: 'u16', c: 'u32', d: 'u64', text: 'str', bytes: 'bytes' }
    const record = { a: 255, b: 65_535, c: 2 ** 32 - 1, d: 2n ** 64n - 1n, text: TEXT, bytes: BYTES }
    const frames = (await from.load('sealwire/frame')).defineMessage(fields).encodeFrames(7, [record])
    expect((await to.load('sealwire/frame')).defineMessage(fields).decodeFrames(frames)).toEqual([record])
  })

  test('a key document', async () => {
    const [publisher, reader] = [await from.load('sealwire/keys'), await to.load('sealwire/keys')]
    const id = 'client@example.com'
    const publish = publisher.serveWellKnownKeys(publisher.createKeyring([{ sender: id, ...KEYS.ED25519 }]), [
      id,
    ])
    const fetch = (url: string) => publish(new Request(url))
    const keys = reader.createWellKnownResolver({ hosts: ['example.com'], fetch })
    const { sender } = await from.party(id, 'server', 'ED25519')
    const { receiver } = await to.party('server', id, 'ED25519', {}, { keys })
    expect(verdict(await receiver.receive(await sender.sign(TASK)))).toBe('accepted')
  })
})
