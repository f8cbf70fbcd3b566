// The ways in which a Node handler writes a stream, and compression around it.
import compression from 'compression'
import express from 'express'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { expressMiddleware, nodeHandler } from 'sealwire/http'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { readText } from './servers.js'
import { api, client, listen, startRequest } from './support.js'

const WRITERS = {
  'waits for drain': async (response: any, chunk: Buffer) => response.write(chunk) || once(response, 'drain'),
  'waits for the callback': (response: any, chunk: Buffer) =>
    new Promise((done) => response.write(chunk, done)),
}

test.each(Object.entries(WRITERS))(
  'a handler that %s may reuse its buffer, and is held back',
  async (_, write) => {
    const chunk = Buffer.alloc(700_000)
    let written = 0
    const origin = await listen(
      nodeHandler(api(), async (_request: any, response: any) => {
        for (; written < 60; written++) await write(response, chunk.fill(written))
        response.end()
      }),
    )
    const response = await client().fetch(origin)
    for (let before = -1; before !== written; await sleep(100)) before = written
    expect(written).toBeLessThan(40)
    const expected = Buffer.concat(
      Array.from({ length: 60 }, (_, index) => Buffer.alloc(chunk.length, index)),
    )
    expect(Buffer.from(await response.arrayBuffer()).equals(expected)).toBe(true)
  },
)

test.each([100, 300_000])(
  'a handler may end every response with the same buffer of %i bytes',
  async (size) => {
    const scratch = Buffer.alloc(size)
    const origin = await listen(
      nodeHandler(api(), (request: any, response: any) => response.end(scratch.fill(request.url.slice(1)))),
    )
    const { fetch } = client()
    const letters = [...'abcdefghijklmnop']
    // The second time, the connections are open, so the requests arrive together.
    for (let round = 0; round < 2; round++) {
      const answers = await Promise.all(
        letters.map(async (letter) => (await fetch(`${origin}/${letter}`)).text()),
      )
      expect(letters.filter((letter, index) => answers[index] !== letter.repeat(size))).toEqual([])
    }
  },
)

test('a response leaves while a test has stopped the timers', async () => {
  const origin = await listen(nodeHandler(api(), (_request: any, response: any) => response.end('done')))
  const { outgoing, answer } = startRequest(await client().sign(origin))
  vi.useFakeTimers()
  onTestFinished(() => void vi.useRealTimers())
  outgoing.end()
  expect(await answer).toEqual({ status: 200, text: 'done' })
})

test('flushHeaders() sends the head of a stream, and answers a HEAD', async () => {
  const origin = await listen(nodeHandler(api(), (_request: any, response: any) => response.flushHeaders()))
  for (const method of ['GET', 'HEAD']) expect((await client().fetch(origin, { method })).status).toBe(200)
})

test('a write that waits learns that the client has gone', async () => {
  let outcome: unknown
  const origin = await listen(
    nodeHandler(api(), async (_request: any, response: any) => {
      while (!outcome) outcome = await WRITERS['waits for the callback'](response, Buffer.alloc(2 ** 20))
    }),
  )
  await (await client().fetch(origin)).body!.cancel()
  await expect.poll(() => outcome).toMatchObject({ code: 'closed' })
})

describe.each(['before', 'after'])('with compression() mounted %s', (order) => {
  function serve(handler: any) {
    const stack = [compression({ threshold: 0, filter: () => true }), expressMiddleware(api())]
    return listen(express().use(...(order === 'before' ? stack : stack.reverse()), handler))
  }

  test.each(['gzip', 'br'])('events arrive in %s as they are flushed', async (coding) => {
    const origin = await serve((_request: any, response: any) => {
      response.type('text/event-stream').write('data: 1\n\n')
      response.flush()
    })
    const response = await client().fetch(origin, { headers: { 'accept-encoding': coding } })
    expect(response.headers.get('content-encoding')).toBe(coding)
    expect(await readText(response.body!.getReader(), 'data: 1\n\n')).toBe('data: 1\n\n')
  })

  test('a large body that waits for drain arrives whole', async () => {
    const chunk = Buffer.from(crypto.getRandomValues(new Uint8Array(60_000)))
    const origin = await serve(async (_request: any, response: any) => {
      // compression() cannot remove a listener, so this one stays.
      let resume = () => {}
      response.on('drain', () => resume())
      for (let count = 0; count < 50; count++)
        if (!response.write(chunk)) await new Promise<void>((resolve) => (resume = resolve))
      response.end()
    })
    const body = Buffer.from(await (await client().fetch(origin)).arrayBuffer())
    expect(body.equals(Buffer.concat(Array(50).fill(chunk)))).toBe(true)
  })
})
