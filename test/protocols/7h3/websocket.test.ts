import fc from 'fast-check'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { wrapWebSocket } from 'sealwire/7h3'
import { expect, onTestFinished, test, vi } from 'vitest'
import { WebSocket, WebSocketServer } from 'ws'
import { json, keysOf, open } from './peer.mjs'
import { FAULTS, TEXT, node } from './support.js'

const frame = (counter: unknown, fields?: object, content = `f${counter}`) =>
  json(content, { correlationId: String(counter), ...fields })
const until = (check: () => unknown) => vi.waitFor(check, { timeout: 30_000, interval: 5 })

function watch(socket: any, options: object = {}) {
  const seen: unknown[] = []
  const ours = wrapWebSocket(socket, { ...node(), onVerifyFail: ({ code }) => seen.push(code), ...options })
  ours.onMessage((payload) => seen.push(payload))
  return { ours, seen }
}

/** A socket that cannot be paused, as in a browser. */
function standardSocket() {
  const socket = Object.assign(new EventTarget(), {
    readyState: 1,
    bufferedAmount: 0,
    send: vi.fn(),
    close: vi.fn(),
  })
  return Object.assign(socket, {
    deliver: (data: unknown) => socket.dispatchEvent(new MessageEvent('message', { data })),
  })
}

async function listen() {
  const server = new WebSocketServer({ port: 0, host: '127.0.0.1' })
  await once(server, 'listening')
  const client = new WebSocket(`ws://127.0.0.1:${(server.address() as any).port}`).on('error', () => {})
  onTestFinished(() => (client.terminate(), server.close()))
  return { server, client, closed: new Promise((resolve) => client.on('close', resolve)) }
}

async function connect(options?: object) {
  const { server, client, closed } = await listen()
  const [[socket]] = await Promise.all([once(server, 'connection'), once(client, 'open')])
  return { ...watch(socket, options), peer: client, closed }
}

const slowKeys = (delayMs: () => number) => async (_: unknown, sender: string) => (
  await sleep(delayMs()),
  { alg: 'ED25519', publicKey: keysOf(sender).publicKey }
)

test('7h3 reads our frames in order, even those sent before the socket opened or after a failure', async () => {
  const { server, client } = await listen()
  const frames: any[] = []
  server.on('connection', (socket) =>
    socket.on('message', (data, isBinary) => frames.push(isBinary || open(String(data)))),
  )
  const { ours } = watch(client, { recipient: 'old' })
  const sends = await Promise.allSettled(['x'.repeat(200_000), '\ud800', { a: 1 }, TEXT].map(ours.send))
  expect(sends.map(({ status }) => status)).toEqual(['fulfilled', 'rejected', 'fulfilled', 'fulfilled'])
  await until(() => expect(frames.map(({ correlationId }) => correlationId)).toEqual(['1', '2', '3']))
  expect(frames.slice(1)).toMatchObject([
    { content: '{"a":1}', intent: 'TASK', ttlMs: 30_000, recipient: 'old' },
    { content: TEXT },
  ])
  expect(ours.seq).toBe(3)
  client.close()
  await expect(ours.send('late')).rejects.toMatchObject({ code: 'closed' })
})

test('frames are delivered in order when an earlier one is slower to verify', async () => {
  let delayMs = 60
  const { peer, seen } = await connect(node('new', { keys: slowKeys(() => (delayMs /= 4)) }))
  for (const [at, content] of ['{"a":1}', TEXT, '', 'null'].entries())
    peer.send(frame(at + 1, {}, content), { binary: at === 1 })
  await until(() => expect(seen).toEqual([{ a: 1 }, TEXT, '', null]))
})

test('frames that overtook each other are put in order, whatever junk comes between', () => {
  const frames = [1, 2, 3, 4].map((counter) => frame(counter))
  const arrivals = fc
    .array(fc.oneof(fc.string(), fc.json(), fc.uint8Array()), { maxLength: 3 })
    .chain((junk) => fc.shuffledSubarray([...frames, ...junk], { minLength: frames.length + junk.length }))
  return fc.assert(
    fc.asyncProperty(arrivals, async (wires) => {
      const socket = standardSocket()
      const { seen } = watch(socket)
      wires.forEach(socket.deliver)
      await until(() => expect(seen).toHaveLength(wires.length))
      expect(seen.filter((each) => each !== 'malformed')).toEqual(['f1', 'f2', 'f3', 'f4'])
    }),
    { numRuns: 60 },
  )
})

test('a dropped frame closes the socket, and nothing after it is delivered or used up', async () => {
  const options = { ...node(), reorderMs: 20 }
  const { peer, seen, closed } = await connect(options)
  const third = frame(3)
  for (const wire of [frame(1), third, frame(4)]) peer.send(wire)
  expect(await closed).toBe(1008)
  expect(seen).toEqual(['f1', 'binding_mismatch'])
  expect((await options.receiver.receive(third)).ok).toBe(true)
})

test('a frame that is not the peer’s next is reported, and takes no place', async () => {
  const { peer, seen } = await connect()
  const first = frame(1)
  const odd = [frame('02'), frame('2.0'), json('no counter')]
  for (const wire of [first, first]) peer.send(wire)
  await until(() => expect(seen).toEqual(['f1', 'replayed']))
  seen.length = 0
  for (const wire of [...odd, ...FAULTS.map(([, fields]) => frame(2, fields)), frame(2)]) peer.send(wire)
  await until(() =>
    expect(seen).toEqual([...odd.map(() => 'binding_mismatch'), ...FAULTS.map(([code]) => code), 'f2']),
  )
})

test('a named peer is the only one, and replies go to whoever proved itself', async () => {
  const [named, unnamed] = [await connect({ recipient: 'other' }), await connect()]
  for (const { peer } of [named, unnamed]) peer.send(frame(1))
  await until(() => expect([named.seen, unnamed.seen]).toEqual([['binding_mismatch'], ['f1']]))
  const [[data]] = await Promise.all([once(unnamed.peer, 'message'), unnamed.ours.send('hi')])
  expect(open(String(data)).recipient).toBe('old')
})

test('a conversation cannot be replayed on another socket', async () => {
  const options = node()
  const [first, second] = [await connect(options), await connect(options)]
  const wires = [frame(1), frame(2)]
  first.peer.send(wires[0])
  await until(() => expect(first.seen).toEqual(['f1']))
  for (const wire of wires) second.peer.send(wire)
  expect([await second.closed, second.seen]).toEqual([1008, ['replayed']])
})

test('a frame that the policy denies, or a handler that fails, stops nothing', async () => {
  const onError = vi.fn()
  const { peer, ours, seen } = await connect({
    ...node('new', { policy: ({ body }: any) => body.content !== 'f2' }),
    onError,
  })
  ours.onMessage(() => Promise.reject(new Error('handler')))
  for (const counter of [1, 2, 3]) peer.send(frame(counter))
  await until(() => expect([seen, onError.mock.calls.length]).toEqual([['f1', 'policy_denied', 'f3'], 2]))
})

test('a peer that is faster than the verifier is slowed down, not dropped', async () => {
  const delays = [100]
  const { peer, seen } = await connect({
    ...node('new', { keys: slowKeys(() => delays.pop() ?? 0) }),
    maxBacklogBytes: 1,
  })
  for (let counter = 1; counter <= 150; counter++) peer.send(frame(counter, {}, 'x'.repeat(20_000)))
  await until(() => expect(seen).toHaveLength(150))
  expect(new Set(seen).size).toBe(1)
})

test("a stranger's unfinished message is cut off", async () => {
  const { peer, seen, closed } = await connect(node('new', { maxBytes: 1000 }))
  peer.send('x'.repeat(400_000), { fin: false })
  await closed
  expect(seen).toEqual(['too_large'])
})

test.each(['', frame(9, { sender: 'stranger' })])("a stranger's backlog is bounded %#", (wire) => {
  const socket = standardSocket()
  const { seen } = watch(socket)
  for (let count = 0; count < 5000; count++) socket.deliver(wire)
  expect([seen, socket.close.mock.calls.length]).toEqual([['too_large'], 1])
})

test('a peer that reads nothing cannot make sends pile up', async () => {
  const socket = Object.assign(standardSocket(), { bufferedAmount: 2 ** 25 })
  await expect(watch(socket).ours.send('x')).rejects.toMatchObject({ code: 'busy' })
})

test('mistakes throw at set-up', () => {
  const wrap = (options: object) => () => wrapWebSocket(standardSocket() as any, options as any)
  expect(wrap({ sender: node().sender, keyRegistry: {} })).toThrow('did you mean receiver')
  expect(wrap({ ...node(), peer: 'old' })).toThrow('did you mean recipient')
  expect(wrap({ ...node(), ttlMs: '30' })).toThrow('ttlMs')
  expect(() => wrapWebSocket({} as any, node())).toThrow('WebSocket')
})
