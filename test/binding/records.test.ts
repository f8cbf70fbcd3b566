import fc from 'fast-check'
import { setTimeout as sleep } from 'node:timers/promises'
import { defineBinding, encodeRecords, readRecord, recordSize } from 'sealwire/binding'
import { describe, expect, test } from 'vitest'
import { PROVIDERS } from '../support/matrix.js'
import { SECRET, party } from '../support/parties.js'

const binding = defineBinding({ name: 'acme.stream' })
const body = (content: string) => ({ intent: 'TASK', content }) as const
const outcomes = (results: any[]) =>
  results.map((result) => result.envelope?.body.content ?? result.code).join()

describe.each(PROVIDERS)('on $name', ({ crypto }) => {
  const signerFor = (id = 'planner', streamId = 's1') =>
    binding.recordSigner(party(id, 'worker', { crypto }).sender, { streamId, recipient: 'worker' })
  const keys = ['planner', 'other'].map((sender) => ({ sender, alg: 'HS256', keyId: 'k1', secret: SECRET }))
  const worker = (options = {}) => party('worker', 'planner', {}, { crypto, keys, ...options }).receiver

  async function signAll(contents: string, signer = signerFor()) {
    return Promise.all([...contents].map((content) => signer.sign(body(content))))
  }
  async function verifyAll(records: any[], options = {}, receiver = worker()) {
    const verifier = binding.recordVerifier(receiver, { streamId: 's1', ...options })
    return (await Promise.all(records.map((record) => verifier.verify(record)))).map(outcomes)
  }

  test('records, attachments and batches arrive in order', async () => {
    const signer = signerFor()
    const records = await Promise.all([
      signer.sign(body('a')),
      signer.sign(body('b'), Uint8Array.of(1, 2), 'json'),
      signer.signBatch([body('c'), body('d')], Uint8Array.of(3)),
    ])
    expect(await verifyAll(records)).toEqual(['a', 'b', 'c,d'])
  })

  describe.each([true, false])('with skipReplayStore: %s', (skipReplayStore) => {
    const refused = 'binding_mismatch'

    test('after a record that is out of place, every later one is refused', async () => {
      const [a, b, c] = await signAll('abc')
      const [, foreign] = await signAll('xy', signerFor('planner', 's2'))
      const [, impostor] = await signAll('xy', signerFor('other'))
      const altered = { ...b, attachment: Uint8Array.of(1) }
      for (const second of [a, c, foreign, impostor, altered])
        expect(await verifyAll([a, second, c], { skipReplayStore })).toEqual(['a', refused, refused])
    })

    test('a JSON batch of copies is no record', async () => {
      const { seal, attachment } = await signerFor().sign(body('a'), undefined, 'json')
      const text = Buffer.from(seal).toString()
      const copies = { seal: Buffer.from(`[${text},${text}]`), attachment }
      expect(await verifyAll([copies], { skipReplayStore })).toEqual([refused])
    })

    test('only the named peer may start the stream', async () => {
      expect(await verifyAll(await signAll('a'), { skipReplayStore, peer: 'other' })).toEqual([refused])
    })
  })

  test('by default a whole stream cannot be replayed, even under the same id', async () => {
    const [records, receiver] = [await signAll('ab'), worker()]
    expect(await verifyAll(records, {}, receiver)).toEqual(['a', 'b'])
    expect(await verifyAll(records, {}, receiver)).toEqual(['replayed', 'replayed'])
  })

  test('a record is no single message, and the reverse', async () => {
    const [[record], receiver] = [await signAll('a'), worker()]
    expect(await binding.receive(receiver, record!.seal)).toMatchObject({ code: 'wrong_capability' })
    const message = { ...body('a'), recipient: 'worker', correlationId: 's1.0' }
    const seal = await binding.sign(party('planner', 'worker').sender, message)
    expect(await verifyAll([{ seal }], {}, receiver)).toEqual(['wrong_capability'])
  })

  test('a cut record is refused, and ends the stream', async () => {
    const [a, b] = await signAll('ab')
    expect(await verifyAll([readRecord(encodeRecords([a!]).subarray(0, 20)), b])).toEqual([
      'malformed',
      'binding_mismatch',
    ])
  })

  test('a mistaken attachment or format loses no position, and a failure to sign ends the stream', async () => {
    const signer = signerFor()
    const sign = async (...args: any[]) => (signer as any).sign(...args)
    await expect(sign(body('a'), 'text')).rejects.toThrow('attachment must')
    await expect(sign(body('a'), undefined, 'jsn')).rejects.toThrow('format must')
    expect(await verifyAll([await sign(body('a'), new ArrayBuffer(2))])).toEqual(['a'])
    await expect(sign(body('\ud800'), Uint8Array.of(1))).rejects.toThrow('surrogate')
    await expect(sign(body('b'))).rejects.toMatchObject({ code: 'closed' })
  })

  test('a slow refusal still stops the faster record behind it', async () => {
    const policy = async ({ body }: any) => body.content !== 'a' || sleep(20, false)
    expect(await verifyAll(await signAll('ab'), {}, worker({ policy }))).toEqual([
      'policy_denied',
      'binding_mismatch',
    ])
  })

  test("a batch's messages are checked in order, and one refusal refuses them all", async () => {
    const record = await signerFor().signBatch([...'abcd'].map(body))
    for (const wrap of [(value: boolean) => value, async (value: boolean) => value]) {
      for (const [bad, checked, outcome] of [
        ['c', 'abc', 'policy_denied'],
        ['none', 'abcd', 'a,b,c,d'],
      ]) {
        let seen = ''
        const policy = ({ body }: any) => ((seen += body.content), wrap(body.content !== bad))
        expect([await verifyAll([record], {}, worker({ policy })), seen]).toEqual([[outcome], checked])
      }
    }
    expect(await worker().receiveBatch(record.seal)).toMatchObject([{ code: 'wrong_capability' }])
  })
})

test('records are read back as written, and a cut one is not read', () => {
  const record = fc.record({ seal: fc.uint8Array(), attachment: fc.uint8Array() })
  fc.assert(
    fc.property(record, record, fc.nat(), fc.uint8Array({ maxLength: 40 }), (first, second, cut, junk) => {
      const bytes = encodeRecords([first, second])
      expect([readRecord(bytes), readRecord(bytes, recordSize(first))]).toEqual([first, second])
      expect(readRecord(bytes.subarray(0, cut % recordSize(first)))).toBeUndefined()
      const found = readRecord(junk)
      expect(found ? recordSize(found) : 0).toBeLessThanOrEqual(junk.length)
    }),
  )
})
