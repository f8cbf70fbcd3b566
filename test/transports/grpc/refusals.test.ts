import * as grpc from '@grpc/grpc-js'
import { createClientInterceptor } from 'sealwire/grpc'
import { describe, expect, test } from 'vitest'
import { SECRET, party } from '../../support/parties.js'
import { type Half, KEY, capture, dial, run, sendRaw, signing, startRelay, startServer } from './rig.js'

const { OK, UNAUTHENTICATED, UNAVAILABLE } = grpc.status

const changed = (bytes: Buffer) => Buffer.concat([bytes.subarray(0, -1), Buffer.from('!')])

function metadataOf(...values: (string | Uint8Array)[]) {
  const metadata = new grpc.Metadata()
  values.forEach((value) => metadata.add(KEY, Buffer.from(value)))
  return metadata
}

describe('requests', () => {
  test.each(['Unary', 'Download', 'Upload', 'Chat'])(
    '%s needs a signature, and takes it once',
    async (name) => {
      const { address, seen } = await startServer()
      expect((await run(dial(address, []), name, ['a'])).code).toBe(UNAUTHENTICATED)
      expect(seen).toEqual([])
      const request = await capture(name, ['a'])
      expect((await sendRaw(address, name, request)).code).toBe(OK)
      expect((await sendRaw(address, name, request)).code).toBe(UNAUTHENTICATED)
      expect(seen.filter((text) => text === 'a')).toHaveLength(1)
    },
  )

  test('an envelope on another method or other bytes is refused, and is not used up', async () => {
    const { address, seen } = await startServer()
    const { metadata, messages } = await capture('Unary', ['pay 1'])
    const withUnknownField = Buffer.concat([messages[0]!, Buffer.of(0x10, 1)])
    const attempts: [string, Buffer[]][] = [
      ['Other', messages],
      ['Chat', messages],
      ['Unary', messages.map(changed)],
      ['Unary', [withUnknownField]],
      ['Unary', []],
    ]
    for (const [name, sent] of attempts)
      expect((await sendRaw(address, name, { metadata, messages: sent })).code).toBe(UNAUTHENTICATED)
    expect(seen).toEqual([])
    expect((await sendRaw(address, 'Unary', { metadata, messages })).code).toBe(OK)
  })

  test('a second message on a unary call is refused', async () => {
    const { address, seen } = await startServer()
    const { metadata, messages } = await capture('Unary', ['a'])
    expect((await sendRaw(address, 'Unary', { metadata, messages: [...messages, ...messages] })).code).toBe(
      UNAUTHENTICATED,
    )
    expect(seen).toEqual([])
  })

  test.each<[string, (own: Buffer[], other: Buffer[]) => unknown[], number, string[]]>([
    ['reordered', ([a, b, end]) => [b, a, end], 16, []],
    ['missing a message', ([a, , end]) => [a, end], 16, ['a']],
    ['repeating a message', ([a, b, end]) => [a, a, b, end], 16, ['a']],
    ['altered', ([a, b, end]) => [a, changed(b!), end], 16, ['a']],
    ['cut short', ([a, b]) => [a, b], 16, ['a', 'b']],
    ['prolonged', ([a, b, end]) => [a, b, end, b], 16, ['a', 'b']],
    ['mixed with another call', ([a, , end], [, b]) => [a, b, end], 16, ['a']],
    ['given trailing bytes', ([a, b, end]) => [a, Buffer.concat([b!, b!]), end], 3, ['a']],
    ['given a bare message', ([a]) => [a, Buffer.from('\n\x01b')], 3, ['a']],
  ])(
    'a request stream that is %s is refused, and its handler sees no end',
    async (_, edit, code, delivered) => {
      const { address, seen } = await startServer()
      const [own, other] = [await capture('Upload', ['a', 'b']), await capture('Upload', ['a', 'b'])]
      const messages = edit(own.messages, other.messages) as Buffer[]
      expect((await sendRaw(address, 'Upload', { ...own, messages })).code).toBe(code)
      expect(seen).toEqual(delivered)
    },
  )

  test("failures have 7h3's statuses, and say nothing of which keys exist", async () => {
    const { address, seen } = await startServer()
    const statusOf = async (senderOptions: object) => {
      const { code, details } = await run(dial(address, [signing(senderOptions)]), 'Unary', ['a'])
      return `${code} ${details}`
    }
    const REFUSED = '16 7h3: request verification failed'
    expect(await statusOf({ now: () => Date.now() - 61_000 })).toBe('4 7h3: expired')
    expect(await statusOf({ now: () => Date.now() + 3_600_000 })).toBe('4 7h3: clock_skew')
    expect(await statusOf({ key: { alg: 'HS256', keyId: 'k2', secret: SECRET } })).toBe(REFUSED)
    expect(await statusOf({ key: { alg: 'HS256', keyId: 'k1', secret: `${SECRET}!` } })).toBe(REFUSED)

    const { metadata, messages } = await capture('Unary', ['a'])
    const envelope = metadata.get(KEY)[0]!
    const { sender } = party('client', 'server', { format: 'json' })
    const { content } = JSON.parse(String(envelope)).body
    const plain = await sender.sign({ recipient: 'server', intent: 'TASK', content })
    const codeOf = async (...values: (string | Uint8Array)[]) =>
      (await sendRaw(address, 'Unary', { metadata: metadataOf(...values), messages })).code
    expect([await codeOf('{'), await codeOf(envelope, envelope), await codeOf(plain)]).toEqual([3, 3, 16])
    expect(seen).toEqual([])
  })

  test('an outage of the store is UNAVAILABLE', async () => {
    const { address } = await startServer({}, { replayCache: { claim: () => 'unavailable' } })
    expect((await run(dial(address, [signing()]), 'Unary', ['a'])).code).toBe(UNAVAILABLE)
  })
})

describe('responses', () => {
  type Edit = (own: Half, other: Half) => Partial<Half>

  /** `other` is the genuine response to an identical call, which this client has never seen. */
  async function relayed(name: string, edit: Edit) {
    const { address } = await startServer()
    const other = await sendRaw(address, name, await capture(name, ['ab']))
    const relay = await startRelay(async (request) => {
      const own = await sendRaw(address, name, request)
      return { ...own, ...edit(own, other) }
    })
    return run(dial(relay, [signing()]), name, ['ab'])
  }

  test.each(['Unary', 'Upload', 'Download', 'Chat'])('%s passes through an honest relay', async (name) => {
    expect((await relayed(name, () => ({}))).code).toBe(OK)
  })

  test.each<[string, string, Edit, string[]]>([
    ['Unary', 'altered', ({ messages }) => ({ messages: messages.map(changed) }), []],
    ['Unary', "another call's", (_, other) => other, []],
    ['Unary', 'unsigned', () => ({ metadata: metadataOf() }), []],
    ['Unary', 'removed', () => ({ messages: [] }), []],
    ['Unary', 'doubled', ({ messages }) => ({ messages: [...messages, ...messages] }), []],
    ['Upload', 'altered', ({ messages }) => ({ messages: messages.map(changed) }), []],
    ['Download', 'reordered', ({ messages }) => ({ messages: messages.toReversed() }), []],
    ['Download', 'cut short', ({ messages }) => ({ messages: messages.slice(0, 1) }), ['a']],
    ['Download', 'without its signed end', () => ({ metadata: metadataOf() }), ['a', 'b']],
    ['Chat', "another call's", (_, other) => other, []],
  ])('a %s response that is %s is refused', async (name, _, edit, replies) => {
    expect(await relayed(name, edit)).toMatchObject({ code: UNAUTHENTICATED, replies })
  })

  test('a response signed by another trusted sender is refused', async () => {
    const { address } = await startServer({ id: 'intern' })
    const keys = ['server', 'intern'].map((sender) => ({ sender, alg: 'HS256', keyId: 'k1', secret: SECRET }))
    const interceptor = createClientInterceptor(grpc, {
      ...party('client', '', {}, { keys }),
      peer: 'server',
    })
    const { code, details } = await run(dial(address, [interceptor]), 'Unary', ['a'])
    expect([code, details]).toEqual([UNAUTHENTICATED, expect.stringContaining('other than the peer')])
  })
})
