// Streamed uploads, in every middleware.
import express from 'express'
import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { expressMiddleware, verifiedRequest } from 'sealwire/http'
import { describe, expect, test } from 'vitest'
import { type Route, SERVERS, openResponse, readText } from './servers.js'
import { JSON_TYPE, api, client, listen } from './support.js'

const STREAMS = { streamUploads: true }
const put = (body: unknown) => ({ method: 'PUT', body, duplex: 'half' }) as RequestInit
const echo: Route = async (request) => new Response(await request.arrayBuffer())

/** Collects an upload, as a buffering proxy does, and sends it on in one piece. */
const buffering =
  (change = (bytes: Buffer) => bytes) =>
  async (request: Request) =>
    fetch(request.url, {
      method: request.method,
      headers: request.headers,
      body: change(Buffer.from(await request.arrayBuffer())) as any,
    })

/** A small body that is too slow to be signed whole. */
function slowBody(text: string) {
  const upload = openResponse()
  upload.write(text)
  setTimeout(upload.end, 20)
  return upload.response.body
}

describe.each(Object.entries(SERVERS))('%s', (_, build) => {
  const serve = async (route: Route, options: object = STREAMS) =>
    listen(await build({ ...api(), ...options }, route))

  test.each([0, 100, 5_000_000])('takes a body of %i bytes', async (size) => {
    const body = randomBytes(size)
    const response = await client(STREAMS).fetch(await serve(echo), put(body))
    expect(Buffer.from(await response.arrayBuffer()).equals(body)).toBe(true)
  })

  test('the handler reads the upload as it is written', async () => {
    const upload = openResponse()
    upload.write('one')
    const origin = await serve(async (request) => {
      const reader = request.body!.getReader()
      const first = await readText(reader, 'one')
      upload.write('two')
      upload.end()
      return new Response(first + (await readText(reader, 'two')) + (await reader.read()).done)
    })
    expect(await (await client(STREAMS).fetch(origin, put(upload.response.body))).text()).toBe('onetwotrue')
  })

  test('a handler that does not read holds the upload back', async () => {
    let written = 0
    const body = new ReadableStream({
      pull: (stream) => (written++, stream.enqueue(new Uint8Array(2 ** 20))),
    })
    const origin = await serve(async () => {
      for (let before = -1; before !== written && written < 64; await sleep(100)) before = written
      return new Response(String(written))
    })
    expect(Number(await (await client(STREAMS).fetch(origin, put(body))).text())).toBeLessThan(32)
  })

  test.each(['', 'small'])('takes the slow body %j when a proxy sends it in one piece', async (text) => {
    const response = await client({ ...STREAMS, fetch: buffering() }).fetch(
      await serve(echo),
      put(slowBody(text)),
    )
    expect(await response.text()).toBe(text)
  })

  test.each([
    [
      'edited',
      5,
      (bytes: Buffer) => Buffer.from(bytes.toString('latin1').replace('xxxxx', 'yyyyy'), 'latin1'),
    ],
    ['edited', 900_000, (bytes: Buffer) => bytes.fill('y', 600_000, 600_001)],
    ['cut', 5, (bytes: Buffer) => bytes.subarray(0, -1)],
    ['cut', 900_000, (bytes: Buffer) => bytes.subarray(0, -1)],
  ])('an %s upload of %i bytes is refused, and never read to its end', async (_, size, change) => {
    const seen = { text: '', hasEnded: false }
    const origin = await serve(async (request) => {
      for await (const chunk of request.body as any) seen.text += Buffer.from(chunk)
      seen.hasEnded = true
      return new Response('stored')
    })
    const sent = client({ ...STREAMS, fetch: buffering(change) }).fetch(
      origin,
      put(slowBody('x'.repeat(size))),
    )
    await expect(sent).rejects.toMatchObject({ code: 'unauthorized' })
    expect([/^x*$/.test(seen.text), seen.hasEnded]).toEqual([true, false])
  })

  test.each([[{}], [{ ...STREAMS, maxBodyBytes: 1_000_000 }]])(
    'answers 413 with the options %j',
    async (options) => {
      const sent = client(STREAMS).fetch(await serve(echo, options), put(Buffer.alloc(3_000_000)))
      await expect(sent).rejects.toMatchObject({ code: 'too_large', status: 413 })
    },
  )

  test('answers 401 to a stranger', async () => {
    const sent = client({ ...STREAMS, recipient: 'other' }).fetch(
      await serve(echo),
      put(Buffer.alloc(3_000_000)),
    )
    await expect(sent).rejects.toMatchObject({ code: 'unauthorized' })
  })
})

test('a body parser reads an upload as usual, and the raw body says where it is', async () => {
  const app = express().use(expressMiddleware({ ...api(), ...STREAMS }), express.json({ limit: '1mb' }))
  app.use((request, response) => {
    expect(() => verifiedRequest(request).body).toThrow(/read it from the request/)
    response.json([verifiedRequest(request).streamed, request.body.length])
  })
  const init = { ...put(JSON.stringify(Array(200_000).fill(0))), headers: JSON_TYPE }
  expect(await (await client(STREAMS).fetch(await listen(app), init)).json()).toEqual([true, 200_000])
})
