import * as grpc from '@grpc/grpc-js'
import { once } from 'node:events'
import { promisify } from 'node:util'
import { createSender } from 'sealwire'
import {
  addSignedService,
  createClientInterceptor,
  createServerInterceptor,
  verifiedEnvelope,
} from 'sealwire/grpc'
import { describe, expect, test } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'
import { party } from '../../support/parties.js'
import { runExample } from '../../support/run-example.js'
import { KEY, Notes, dial, handlers, loadNotes, run, serve, signing, startServer } from './rig.js'

const { CANCELLED, DEADLINE_EXCEEDED, INTERNAL, NOT_FOUND, OK } = grpc.status
const many = Array.from({ length: 200 }, (_, index) => `${index} é`)

describe.each(PROVIDERS)('on $name', ({ crypto }) => {
  async function setUp() {
    const { address, seen } = await startServer({ crypto }, { crypto })
    return { seen, client: dial(address, [signing({ crypto }, { crypto })]) }
  }

  test.each<[string, string[], unknown[]]>([
    ['Unary', ['héllo 🙂'], ['héllo 🙂']],
    ['Unary', [undefined as any], [undefined]],
    ['Unary', ['x'.repeat(3_000_000)], ['x'.repeat(3_000_000)]],
    ['Upload', many, [[...many, '(end)'].join()]],
    ['Upload', [], ['(end)']],
    ['Download', ['abc'], ['a', 'b', 'c']],
    ['Download', [''], []],
    ['Chat', [...many, undefined as any], [...many, undefined]],
  ])('%s works (case %#)', async (name, texts, replies) => {
    expect(await run((await setUp()).client, name, texts)).toMatchObject({ code: OK, replies })
  })

  test('a bidirectional call answers each message before the next is written', async () => {
    const call = (await setUp()).client.Chat()
    for (const text of ['a', 'b']) {
      call.write({ text })
      expect(await once(call, 'data')).toEqual([{ text }])
    }
    await once(call.end(), 'end')
  })

  test("concurrent calls share the caller's metadata without changing it", async () => {
    const { client } = await setUp()
    const metadata = new grpc.Metadata()
    const results = await Promise.all(many.map((text) => run(client, 'Unary', [text], metadata)))
    expect(results.flatMap(({ replies }) => replies)).toEqual(many)
    expect(results[0].metadata.get('caller')).toEqual(['client'])
    expect(metadata.get(KEY)).toEqual([])
  })

  test.each(['Unary', 'Upload', 'Download', 'Chat'])(
    '%s can be cancelled or be late while it is signed',
    async (name) => {
      const { client, seen } = await setUp()
      const cancelled = run(client, name, ['a'])
      cancelled.call.cancel()
      expect((await cancelled).code).toBe(CANCELLED)
      expect(seen).toEqual([])
      expect((await run(client, name, ['a'], { deadline: Date.now() - 1 })).code).toBe(DEADLINE_EXCEEDED)
    },
  )
})

test("a handler's error arrives as it was", async () => {
  const client = dial((await startServer()).address, [signing()])
  expect(await run(client, 'Unary', ['fail'])).toMatchObject({ code: NOT_FOUND, details: 'no such note' })
})

test('a stream can be cancelled half way', async () => {
  const call = dial((await startServer()).address, [signing()]).Chat()
  call.write({ text: 'a' })
  await once(call, 'data')
  call.cancel()
  expect(await once(call, 'error')).toMatchObject([{ code: CANCELLED }])
})

test('a field that the server does not know is no obstacle, and a message changed after the call is sent as it was', async () => {
  const Newer = loadNotes({ extra: { type: 'int32', id: 2 } })
  const client = dial((await startServer()).address, [signing()], Newer)
  const note = { text: 'before', extra: 7 }
  const reply = promisify(client.Unary.bind(client))(note)
  note.text = 'after'
  expect(await reply).toEqual({ text: 'before' })
})

test('handlers may be methods of a class under their other names, and a missing one is unimplemented', async () => {
  class Handlers {
    text = 'mine'
    unary(_: unknown, reply: any) {
      reply(null, { text: this.text })
    }
  }
  const server = new grpc.Server({ interceptors: [createServerInterceptor(grpc, party('server', 'client'))] })
  addSignedService(server, Notes.service, new Handlers())
  const client = dial(await serve(server), [signing()])
  expect((await run(client, 'Unary', ['a'])).replies).toEqual(['mine'])
  expect((await run(client, 'Other', ['a'])).code).toBe(grpc.status.UNIMPLEMENTED)
})

test('non-ASCII ids survive the metadata', async () => {
  const server = new grpc.Server({ interceptors: [createServerInterceptor(grpc, party('報\r\n', 'é🙂'))] })
  addSignedService(server, Notes.service, handlers([]))
  const client = dial(await serve(server), [
    createClientInterceptor(grpc, { ...party('é🙂', '報\r\n'), peer: '報\r\n' }),
  ])
  expect((await run(client, 'Unary', ['a'])).metadata.get('caller')).toEqual([encodeURI('é🙂')])
})

test('interceptors nearer the application see parsed messages and the caller', async () => {
  const events: unknown[] = []
  const note = (value: any, next: any) => (events.push(value), next(value))
  const onServer: grpc.ServerInterceptor = (_, call) =>
    new grpc.ServerInterceptingCall(call, {
      start: (next) =>
        next({
          onReceiveMetadata: (metadata, pass) =>
            note(verifiedEnvelope({ metadata }).header.sender, () => pass(metadata)),
          onReceiveMessage: note,
        }),
    })
  const onClient: grpc.Interceptor = (options, nextCall) =>
    new grpc.InterceptingCall(nextCall(options), {
      start: (metadata, _, next) => next(metadata, { onReceiveMessage: note }),
    })
  const client = dial((await startServer({}, {}, [onServer])).address, [onClient, signing()])
  await run(client, 'Unary', ['a'])
  await run(client, 'Unary', ['fail'])
  expect(events).toEqual(['client', { text: 'a' }, { text: 'a' }, 'client', { text: 'fail' }, null])
})

test('an interceptor that makes a second attempt gets a fresh signature', async () => {
  const twice: grpc.Interceptor = (options, nextCall) => {
    const attempt = nextCall(options)
    attempt.start(new grpc.Metadata())
    attempt.sendMessage({ text: 'first' })
    attempt.halfClose()
    return new grpc.InterceptingCall(nextCall(options))
  }
  const { address, seen } = await startServer()
  expect(await run(dial(address, [twice, signing()]), 'Unary', ['second'])).toMatchObject({
    replies: ['second'],
  })
  await expect.poll(() => seen.toSorted(), { timeout: 30_000 }).toEqual(['first', 'second'])
})

test("a key source's failure ends the call, and a server keeps its reason to itself", async () => {
  const key = { signingKey: () => Promise.reject(new Error('vault.internal is down')) }
  const sender = createSender({ id: 'client', key })
  const failing = createClientInterceptor(grpc, { ...party('client', 'server'), sender, peer: 'server' })
  expect(await run(dial((await startServer()).address, [failing]), 'Unary', ['a'])).toMatchObject({
    code: INTERNAL,
  })
  const result = await run(dial((await startServer({ key })).address, [signing()]), 'Unary', ['a'])
  expect(result).toMatchObject({ code: INTERNAL, replies: [], details: expect.not.stringContaining('vault') })
})

describe('a half-finished set-up fails closed', () => {
  test('a service that is not signed is closed, but for its public methods', async () => {
    const options = { ...party('server', 'client'), publicMethods: ['/Notes/Download'] }
    const server = new grpc.Server({ interceptors: [createServerInterceptor(grpc, options)] })
    const seen: string[] = []
    server.addService(Notes.service, handlers(seen))
    const client = dial(await serve(server), [])
    expect(await run(client, 'Chat', ['a'])).toMatchObject({
      code: INTERNAL,
      details: expect.stringContaining('addSignedService'),
    })
    expect(await run(client, 'Download', ['b'])).toMatchObject({ code: OK, replies: ['b'] })
    expect(seen).toEqual(['b'])
  })

  test.each(['Unary', 'Download', 'Upload', 'Chat'])(
    'without the interceptor, no %s handler starts',
    async (name) => {
      const server = new grpc.Server()
      const seen: string[] = []
      addSignedService(server, Notes.service, {
        [name]: (call: any) => (seen.push(name), call.emit('error', {})),
      })
      expect((await run(dial(await serve(server), []), name, [])).code).toBe(INTERNAL)
      expect(seen).toEqual([])
    },
  )

  test('mistakes name their fix', () => {
    const options = party('a', 'b')
    expect(() => createServerInterceptor(options as any, options)).toThrow('@grpc/grpc-js')
    expect(() => createServerInterceptor(grpc, { ...options, publicMethods: ['Check'] })).toThrow(
      'publicMethods',
    )
    expect(() => createClientInterceptor(grpc, options as any)).toThrow('peer')
    expect(() => addSignedService(new grpc.Server(), Notes, {})).toThrow('Greeter.service')
    expect(() => verifiedEnvelope({ metadata: new grpc.Metadata() })).toThrow('not verified')
  })
})

test('the example runs', async () => {
  expect(await runExample('grpc')).toBe(
    'report 7, summarised for planner\n16 UNAUTHENTICATED: 7h3: request verification failed\n',
  )
})
