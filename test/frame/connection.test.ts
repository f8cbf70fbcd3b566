import { once } from 'node:events'
import { connect, createServer } from 'node:net'
import { Session, encodeFrame, openConnection } from 'sealwire/frame'
import { expect, onTestFinished, test } from 'vitest'
import { codeOf, text, utf8 } from '../support/arbitraries.js'

async function socketPair() {
  const server = createServer({ allowHalfOpen: true }).listen(0, '127.0.0.1')
  await once(server, 'listening')
  const near = connect({ port: (server.address() as any).port, host: '127.0.0.1', allowHalfOpen: true })
  const [far] = await once(server, 'connection')
  onTestFinished(() => void [near.destroy(), far.destroy(), server.close()])
  return [near.on('error', () => {}), far]
}

async function readAll(connection: AsyncIterable<Uint8Array>) {
  const seen: string[] = []
  try {
    for await (const payload of connection) seen.push(text(payload))
  } catch (error: any) {
    seen.push(error.code)
  }
  return seen
}

test('a session has three legal moves, and the other six change nothing', () => {
  const session = new Session()
  const illegal = (...events: any[]) => events.map((event) => codeOf(() => session.apply(event)))
  expect([...illegal('Data', 'Bye'), session.state]).toEqual([
    'illegal_transition',
    'illegal_transition',
    'Handshake',
  ])
  expect([session.apply('Hello'), ...illegal('Hello'), session.apply('Data')]).toEqual([
    'Active',
    'illegal_transition',
    'Active',
  ])
  expect(session.apply('Bye')).toBe('Closed')
  expect([...illegal('Hello', 'Data', 'Bye'), session.state]).toEqual([
    ...Array(3).fill('illegal_transition'),
    'Closed',
  ])
})

function webPair() {
  const [there, back] = [new TransformStream(), new TransformStream()]
  return [
    { readable: back.readable, writable: there.writable },
    { readable: there.readable, writable: back.writable },
  ]
}

test.each([socketPair, webPair])('hello, data and bye flow both ways over a $name', async (pair) => {
  const [client, server] = await Promise.all((await pair()).map((stream) => openConnection(stream)))
  const sent = ['one', '', 'x'.repeat(3_000_000)]
  const received = readAll(server)
  for (const message of sent) await client.send(utf8(message))
  await client.close()
  expect(await received).toEqual(sent)
  await expect(client.send(utf8('late'))).rejects.toMatchObject({ code: 'illegal_transition' })
  const replies = readAll(client)
  await server.send(utf8('reply'))
  await server.close()
  expect(await replies).toEqual(['reply'])
})

const hello = encodeFrame(1, utf8(''))

test.each([
  ['closed', new Uint8Array()],
  ['too_short', hello.subarray(0, 5)],
  ['illegal_transition', hello],
  ['illegal_transition', encodeFrame(9, utf8(''))],
  ['bad_magic', utf8('not a frame')],
])('a peer that goes wrong gives %s, after its good data', async (code, tail) => {
  const [peer, socket] = await socketPair()
  peer.end(Buffer.concat([hello, encodeFrame(2, utf8('good')), tail]))
  expect(await readAll(await openConnection(socket))).toEqual(['good', code])
})

test('a peer must say hello first, and in time', async () => {
  const [[rude, first], [, second]] = [await socketPair(), await socketPair()]
  rude.write(encodeFrame(2, utf8('data')))
  await expect(openConnection(first)).rejects.toMatchObject({ code: 'illegal_transition' })
  await expect(openConnection(second, { helloTimeoutMs: 20 })).rejects.toMatchObject({ code: 'timeout' })
  await expect.poll(() => second.destroyed).toBe(true)
})

test.each([0, 1])(
  'a side that reads %i replies and never asks for the bye frees its socket',
  async (replies) => {
    const [near, far] = await socketPair()
    const [client, server] = await Promise.all([openConnection(near), openConnection(far)])
    await client.send(utf8('request'))
    await client.close()
    expect(await readAll(server)).toEqual(['request'])
    if (replies) {
      await server.send(utf8('reply'))
      for await (const reply of client) {
        expect(text(reply)).toBe('reply')
        break
      }
    }
    await server.close()
    await expect.poll(() => [near.destroyed, far.destroyed], { timeout: 5000 }).toEqual([true, true])
  },
)
