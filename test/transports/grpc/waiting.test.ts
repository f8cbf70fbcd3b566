import * as grpc from '@grpc/grpc-js'
import { once } from 'node:events'
import { connect as connectHttp2 } from 'node:http2'
import { connect, createServer } from 'node:net'
import { setTimeout as sleep } from 'node:timers/promises'
import { addSignedService, createServerInterceptor } from 'sealwire/grpc'
import { expect, onTestFinished, test } from 'vitest'
import { grpcBinding } from '../../../src/binding/built-in.js'
import { party } from '../../support/parties.js'
import { freePort } from '../../support/programs.js'
import { KEY, Notes, dial, run, serve, signing, startServer } from './rig.js'

const { CANCELLED, DEADLINE_EXCEEDED, OK, UNAUTHENTICATED, UNAVAILABLE } = grpc.status
const KINDS = ['Unary', 'Download', 'Upload', 'Chat']
const waitForReady = () => new grpc.Metadata({ waitForReady: true })

test.each([
  ['is down', true],
  ['is slow to answer', false],
])('calls of every kind outlive their ttlMs while the server %s', async (_, isDown) => {
  let lateMs = 0
  const clock = { now: () => Date.now() + lateMs }
  const [serverPort, port] = [(await startServer(clock, clock)).address.split(':')[1], await freePort()]
  const waited = sleep(200).then(() => (lateMs = 3_600_000))
  const relay = createServer((socket) =>
    waited.then(() =>
      socket.pipe(connect(Number(serverPort), '127.0.0.1').on('error', () => {})).pipe(socket),
    ),
  )
  onTestFinished(() => void relay.close())
  if (!isDown) await once(relay.listen(port, '127.0.0.1'), 'listening')

  const client = dial(`127.0.0.1:${port}`, [signing(clock, clock)])
  const calls = KINDS.map((name) =>
    run(client, name, ['a', 'b'], isDown ? waitForReady() : new grpc.Metadata()),
  )
  if (isDown) waited.then(() => relay.listen(port, '127.0.0.1'))
  expect(await Promise.all(calls)).toMatchObject([
    { code: OK, replies: ['a'] },
    { code: OK, replies: ['a'] },
    { code: OK },
    { code: OK, replies: ['a', 'b'] },
  ])
})

test.each(KINDS)('%s keeps its deadline while it waits, and can be cancelled', async (name) => {
  const client = dial(`127.0.0.1:${await freePort()}`, [signing()])
  const cancelled = run(client, name, ['a'], waitForReady())
  const late = await run(client, name, ['a'], waitForReady(), { deadline: Date.now() + 50 })
  cancelled.call.cancel()
  expect([late.code, (await cancelled).code]).toEqual([DEADLINE_EXCEEDED, CANCELLED])
})

test('a call keeps its own credentials, and replaces an envelope in metadata that it forwards', async () => {
  const tokens: unknown[] = []
  const watching = (_: unknown, call: any) =>
    new grpc.ServerInterceptingCall(call, {
      start: (next) =>
        next({ onReceiveMetadata: (seen, pass) => (tokens.push(...seen.get('token')), pass(seen)) }),
    })
  const { address } = await startServer({}, {}, [watching])
  const credentials = grpc.credentials.createFromMetadataGenerator((_, give) =>
    give(null, grpc.Metadata.fromHttp2Headers({ token: 'mine' })),
  )
  const forwarded = new grpc.Metadata()
  forwarded.set(KEY, Buffer.from('from another call'))
  const { code } = await run(dial(address, [signing()]), 'Unary', ['a'], forwarded, { credentials })
  expect([code, tokens]).toEqual([OK, ['mine']])
})

test.each(KINDS)('%s outlives its ttlMs while its own credentials are fetched', async (name) => {
  let lateMs = 0
  const clock = { now: () => Date.now() + lateMs }
  const client = dial((await startServer(clock, clock)).address, [signing(clock, clock)])
  const credentials = grpc.credentials.createFromMetadataGenerator((_, give) =>
    sleep(100).then(() => ((lateMs = 3_600_000), give(null, new grpc.Metadata()))),
  )
  expect((await run(client, name, ['a'], new grpc.Metadata(), { credentials })).code).toBe(OK)
})

test.each(KINDS)('%s fails with the error of its own credentials', async (name) => {
  const credentials = grpc.credentials.createFromMetadataGenerator((_, give) =>
    give(Object.assign(new Error('no token'), { code: UNAUTHENTICATED })),
  )
  const client = dial((await startServer()).address, [signing()])
  expect(await run(client, name, ['a'], new grpc.Metadata(), { credentials })).toMatchObject({
    code: UNAUTHENTICATED,
    details: expect.stringContaining('no token'),
  })
})

test('a retry policy resends the same envelope, so a call that has run is refused', async () => {
  let runs = 0
  const server = new grpc.Server({ interceptors: [createServerInterceptor(grpc, party('server', 'client'))] })
  addSignedService(server, Notes.service, {
    Unary: (_: unknown, reply: any) => (runs++, reply({ code: UNAVAILABLE })),
  })
  const backoff = { initialBackoff: '0.01s', maxBackoff: '0.01s', backoffMultiplier: 1 }
  const retryPolicy = { ...backoff, maxAttempts: 3, retryableStatusCodes: ['UNAVAILABLE'] }
  const client = new Notes(await serve(server), grpc.credentials.createInsecure(), {
    interceptors: [signing()],
    'grpc.enable_http_proxy': 0,
    'grpc.service_config': JSON.stringify({ methodConfig: [{ name: [{ service: 'Notes' }], retryPolicy }] }),
  })
  onTestFinished(() => client.close())
  expect([(await run(client, 'Unary', ['a'])).code, runs]).toEqual([UNAUTHENTICATED, 1])
})

test("a server refuses a stranger's call without waiting for its request", async () => {
  const session = connectHttp2(`http://${(await startServer()).address}`)
  onTestFinished(() => session.destroy())
  const { sender } = party('stranger', 'server')
  const envelope = await grpcBinding.sign(
    sender,
    { recipient: 'server', intent: 'TASK', content: 'v1' },
    { format: 'json' },
  )
  const stream = session.request({
    ':method': 'POST',
    ':path': '/Notes/Unary',
    'content-type': 'application/grpc',
    [KEY]: Buffer.from(envelope).toString('base64'),
  })
  // The start of a message of 4 MB.
  stream.on('error', () => {}).write(Uint8Array.of(0, 0, 0x3d, 0x09, 0, 1, 2, 3))
  expect((await once(stream, 'response'))[0]['grpc-status']).toBe(String(UNAUTHENTICATED))
})
