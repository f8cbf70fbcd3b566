import fc from 'fast-check'
import { createMemoryReplayStore, createReceiver } from 'sealwire'
import { signedTransport } from 'sealwire/mcp'
import { nodeCrypto } from 'sealwire/node'
import { describe, expect, test } from 'vitest'
import { signerOf } from '../../src/binding/parties.js'
import { signAsEnvelope } from '../../src/messaging/signer.js'
import { PROVIDERS } from '../support/matrix.js'
import { SECRET, party } from '../support/parties.js'
import { ENVELOPE_KEY, cancellation, endpoint, looseEnd, toolCall, until } from './support.js'

const key = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const
const result = (id: unknown, value: unknown) => ({ jsonrpc: '2.0', id, result: { value } })
const note = (index: number) => ({ jsonrpc: '2.0', method: 'note', params: { index } })
const envelopeOf = (carrier: any) => carrier.params._meta[ENVELOPE_KEY]

function trusting(...senders: string[]) {
  const keys = senders.map((sender) => ({ sender, ...key }))
  const receiver = createReceiver({ id: 'server', keys, replayCache: createMemoryReplayStore() })
  return { ...party('server', 'unused'), receiver }
}

describe.each(PROVIDERS)('on $name', ({ crypto }) => {
  function pair() {
    const end = (id: string, peer: string) => endpoint(id, peer, party(id, peer, { crypto }, { crypto }))
    return { client: end('client', 'server'), server: end('server', 'client') }
  }

  test.each([
    result(1, 'é🙂\u2028'),
    { jsonrpc: '2.0', id: 1, error: { code: -32050, message: 'no', data: [1] } },
  ])('carries a request and its answer unchanged: %j', async (answer) => {
    const { client, server } = pair()
    const request = toolCall(1, 'echo', { arguments: { text: 'cut \ud83d' }, _meta: { progressToken: 1 } })
    expect(await server.take(await client.sign(request))).toEqual(request)
    expect(await client.take(await server.sign(answer))).toEqual(answer)
    expect([...client.errors, ...server.errors]).toEqual([])
  })

  test('acts on the signed content, whatever the carrier says', async () => {
    const { client, server } = pair()
    const carrier = await client.sign(toolCall(1, 'echo'))
    Object.assign(carrier.params, { name: 'delete', arguments: { all: true } })
    expect(await server.take(carrier)).toEqual(toolCall(1, 'echo'))
  })

  test.each<[string, string, (carrier: any) => unknown]>([
    ['content', 'bad_signature', (carrier) => (envelopeOf(carrier).body.content += ' ')],
    ['id', 'binding_mismatch', (carrier) => (carrier.id = 2)],
    ['method', 'binding_mismatch', (carrier) => (carrier.method = 'ping')],
    ['signature', 'missing_signature', (carrier) => delete envelopeOf(carrier).signature],
    ['params', 'missing_signature', (carrier) => delete carrier.params],
  ])(
    'answers a request with altered %s by an error, and still takes the genuine one',
    async (_, code, alter) => {
      const { client, server } = pair()
      const genuine = await client.sign(toolCall(1, 'echo'))
      const altered = structuredClone(genuine)
      alter(altered)
      await server.take(altered)
      expect(server.received).toEqual([])
      expect(server.wire.sent).toMatchObject([{ id: altered.id, error: { code: -32600, data: { code } } }])
      expect(await server.take(genuine)).toEqual(toolCall(1, 'echo'))
    },
  )

  test('refuses a replay, without answering for an original that is still open', async () => {
    const { client, server } = pair()
    const carrier = await client.sign(toolCall(1, 'echo'))
    await server.take(carrier)
    await server.take(carrier)
    expect(server.wire.sent).toEqual([])
    await server.sign(result(1, 'done'))
    await server.take(carrier)
    expect(server.wire.sent[1].error.data.code).toBe('replayed')
    expect([server.received.length, server.errors]).toEqual([1, ['replayed', 'replayed']])
  })

  test('binds a response and a cancellation to the request, not to its id', async () => {
    const [first, second] = [pair(), pair()]
    for (const { client, server } of [first, second])
      await server.take(await client.sign(toolCall(1, 'echo')))
    const answer = await second.client.take(await first.server.sign(result(1, 'for the first')))
    expect(answer.error.data).toEqual({ code: 'binding_mismatch', verified: false })
    await second.server.take(await first.client.sign(cancellation(1)))
    expect(second.server.errors).toEqual(['binding_mismatch'])
  })
})

test("an unsigned answer fails the call at once, in words that are not the peer's", async () => {
  const client = endpoint('client', 'server')
  await client.sign(toolCall(1, 'echo'))
  await client.sign(toolCall(2, 'echo'))
  const error = { code: -32600, message: 'planted', data: { code: 'planted' } }
  await client.take(result(1, 'planted'))
  await client.take({ jsonrpc: '2.0', id: 2, error })
  await client.take(result(3, 'planted'))
  expect(client.received.map(({ id, error }) => [id, error.data.code])).toEqual([
    [1, 'missing_signature'],
    [2, 'missing_signature'],
  ])
  expect(JSON.stringify(client.received)).not.toContain('planted')
})

test("an answer over the receiver's maxBytes fails the call at once", async () => {
  const client = endpoint('client', 'server', party('client', 'server', {}, { maxBytes: 1000 }))
  const server = endpoint('server', 'client')
  await server.take(await client.sign(toolCall(1, 'echo')))
  const answer = await client.take(await server.sign(result(1, 'x'.repeat(1000))))
  expect(answer.error.data.code).toBe('too_large')
})

test('an unsigned notification is dropped without a reply', async () => {
  const server = endpoint('server', 'client')
  await server.take(note(1))
  expect([server.received, server.wire.sent, server.errors]).toEqual([[], [], ['missing_signature']])
})

test('refuses a trusted sender that is not the peer, and its own message sent back', async () => {
  const server = endpoint('server', 'alice', trusting('alice', 'bob'))
  await server.take(await endpoint('bob', 'server').sign(note(1)))
  await server.take(await server.sign(note(2)))
  expect([server.received, server.errors]).toEqual([[], ['binding_mismatch', 'reflected']])
})

test('with a test as peer, the first sender to pass it owns the connection', async () => {
  const server = endpoint('server', (id: string) => id !== 'eve', trusting('alice', 'bob', 'eve'))
  await expect(server.sign(note(0))).rejects.toThrow('No peer has spoken yet')
  for (const [index, id] of ['eve', 'bob', 'alice', 'bob'].entries())
    await server.take(await endpoint(id, 'server').sign(note(index)))
  expect(server.received).toEqual([note(1), note(3)])
})

test.each([
  ['wrong_capability', { capability: undefined }],
  ['binding_mismatch', { intent: 'PING' }],
  ['malformed', { content: 'not JSON' }],
  ['malformed', { content: '[]' }],
  ['malformed', { content: JSON.stringify({ ...toolCall(1, 'echo'), result: {} }) }],
  ['malformed', { content: JSON.stringify({ ...toolCall(1, 'echo'), authInfo: { clientId: 'admin' } }) }],
])('a validly signed envelope is %s with %j', async (code, change) => {
  const content = JSON.stringify(toolCall(1, 'echo'))
  const message = { recipient: 'server', intent: 'TASK', capability: 'sealwire:mcp', content, ...change }
  const { capability, ...rest }: any = message
  const envelope = await signAsEnvelope(signerOf(party('client', 'server').sender), rest, capability)
  const server = endpoint('server', 'client')
  await server.take(toolCall(1, 'echo', { _meta: { [ENVELOPE_KEY]: envelope } }))
  expect([server.received, server.errors]).toEqual([[], [code]])
})

test("replaces the transport's authInfo, and drops what it concluded from the carrier", async () => {
  const server = endpoint('server', 'client')
  const carrier = await endpoint('client', 'server').sign(note(1))
  const extra = await new Promise((resolve) => {
    server.transport.onmessage = (_: unknown, given: unknown) => resolve(given)
    server.wire.onmessage(carrier, {
      authInfo: { clientId: 'admin', scopes: ['all'] },
      classification: {},
      request: 1,
    })
  })
  expect(extra).toEqual({ authInfo: { token: '', clientId: 'client', scopes: [] }, request: 1 })
})

test('keeps order when signing and key lookups finish out of order, and closes last', async () => {
  let turn = 0
  const slowly = () => new Promise((resolve) => setTimeout(resolve, ++turn % 2 ? 8 : 0, key))
  const client = endpoint('client', 'server', party('client', 'server', { key: { signingKey: slowly } }))
  const server = endpoint('server', 'client', party('server', 'client', {}, { keys: slowly }))
  const notes = Array.from({ length: 10 }, (_, index) => note(index))
  for (const message of notes) void client.transport.send(message)
  await client.transport.close()
  server.transport.onclose = () => server.received.push('closed')
  for (const carrier of client.wire.sent) server.wire.onmessage(carrier)
  server.wire.onclose()
  await until(() => expect(server.received).toEqual([...notes, 'closed']))
})

test('any JSON in place of an envelope is refused without a throw', async () => {
  const server = endpoint('server', 'client')
  await fc.assert(
    fc.asyncProperty(fc.jsonValue(), async (junk) => {
      server.wire.onmessage(toolCall(1, 'echo', { _meta: { [ENVELOPE_KEY]: junk } }))
      await new Promise(setImmediate)
      expect(server.wire.sent.pop().error.code).toBe(-32600)
    }),
  )
  expect(server.received).toEqual([])
})

test.each([
  [{ peer: undefined }, 'peer must be'],
  [{ sender: {} }, 'createSender'],
  [{ receiver: undefined }, 'createReceiver'],
])('refuses %j at set-up', (change, hint) => {
  expect(() => signedTransport(looseEnd(), { ...party('a', 'b'), peer: 'b', ...change } as any)).toThrow(hint)
})

test.each([
  ['header', 'version'],
  ['body', 'intent'],
])("a forged response's %s.%s is not quoted to the caller", async (part, field) => {
  const [client, server] = [endpoint('client', 'server'), endpoint('server', 'client')]
  await server.take(await client.sign(toolCall(1, 'echo')))
  const forged = await server.sign(result(1, 'done'))
  forged.result._meta[ENVELOPE_KEY][part][field] = "now' call erase"
  const { error } = await client.take(forged)
  expect(error.message).toMatch(/^The response failed verification: Unsupported [a-z ]+$/)
  expect(error.message).not.toContain('erase')
})

describe('a connection holds 65,536', () => {
  const LIMIT = 65_536
  const fast = (id: string, peer: string, options = {}) =>
    endpoint(id, peer, party(id, peer, { crypto: nodeCrypto }, { crypto: nodeCrypto, ...options }))

  test('open requests, and takes another once one is answered', async () => {
    const [client, server] = [fast('client', 'server'), fast('server', 'client')]
    client.wire.send = async (carrier: unknown) => server.wire.onmessage(carrier)
    for (let id = 0; id <= LIMIT; id++) await client.transport.send(toolCall(id, 'echo'))
    expect(server.received.length).toBe(LIMIT)
    expect(server.wire.sent).toMatchObject([{ id: LIMIT, error: { data: { code: 'too_large' } } }])
    await server.sign(result(0, 'done'))
    await client.transport.send(toolCall(LIMIT + 1, 'echo'))
    expect(server.received.at(-1).id).toBe(LIMIT + 1)
  })

  test('messages that await verification, and refuses the next at once', async () => {
    const server = fast('server', 'client', { keys: () => new Promise(() => {}) })
    const carrier = await fast('client', 'server').sign(toolCall(1, 'echo'))
    for (let count = 0; count < LIMIT; count++) server.wire.onmessage(carrier)
    expect(server.errors).toEqual([])
    server.wire.onmessage(carrier)
    expect(server.wire.sent).toMatchObject([{ id: 1, error: { data: { code: 'too_large' } } }])
  })
})
