// Streamed responses, in every middleware.
import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { brotliCompressSync, constants, createBrotliCompress, createGzip, gzipSync } from 'node:zlib'
import { createSignedFetch } from 'sealwire/http'
import { describe, expect, test } from 'vitest'
import { PROVIDERS } from '../../support/matrix.js'
import { SECRET, party } from '../../support/parties.js'
import { type Route, SERVERS, openResponse, readText } from './servers.js'
import { api, client, listen } from './support.js'

const MIB = 2 ** 20
const cases = Object.entries(SERVERS).flatMap(([server, build]) =>
  PROVIDERS.map(({ name, crypto }) => ({ title: `${server} on ${name}`, build, crypto })),
)

describe.each(cases)('$title', ({ build, crypto }) => {
  const serve = async (route: Route, options: object = {}) =>
    listen(await build({ ...api({ crypto }), onError() {}, ...options }, route))

  test.each([
    ['text/event-stream', true],
    ['application/x-ndjson', true],
    ['text/event-stream', false],
  ])('%s arrives as it is written (verified: %s)', async (type, verifyResponses) => {
    const stream = openResponse({ 'content-type': type })
    stream.write('one\n')
    const origin = await serve(() => stream.response)
    const response = await client({ verifyResponses }).fetch(`${origin}/feed`)
    expect(response).toBeInstanceOf(Response)
    expect([response.url, response.headers.get('content-type')]).toEqual([`${origin}/feed`, type])
    const reader = response.body!.getReader()
    expect(await readText(reader, 'one\n')).toBe('one\n')
    stream.write('two\n')
    expect(await readText(reader, 'two\n')).toBe('two\n')
    stream.end()
    expect((await reader.read()).done).toBe(true)
  })

  test('a body of 20 MiB keeps its length, and can be cloned', async () => {
    const body = randomBytes(20 * MIB)
    const headers = { 'content-length': String(body.length) }
    const origin = await serve(() => new Response(body, { headers }))
    const response = await client().fetch(origin)
    const clone = response.clone()
    expect([clone.url, clone.headers.get('content-length')]).toEqual([`${origin}/`, String(body.length)])
    expect(Buffer.from(await response.arrayBuffer()).equals(body)).toBe(true)
  })

  test('backpressure and cancellation reach the handler', async () => {
    let [written, isCancelled] = [0, false]
    const body = new ReadableStream({
      pull: (controller) => (written++, controller.enqueue(new Uint8Array(MIB))),
      cancel: () => void (isCancelled = true),
    })
    const response = await client().fetch(await serve(() => new Response(body)))
    for (let before = -1; before !== written && written < 64; await sleep(100)) before = written
    expect(written).toBeLessThan(32)
    await response.body!.cancel()
    await expect.poll(() => isCancelled).toBe(true)
  })

  test("aborting fails the read with the signal's reason, and reaches the handler", async () => {
    const stream = openResponse()
    stream.write('one')
    const controller = new AbortController()
    const response = await client().fetch(await serve(() => stream.response), { signal: controller.signal })
    const text = response.text()
    controller.abort()
    await expect(text).rejects.toMatchObject({ name: 'AbortError' })
    await expect.poll(() => stream.isCancelled).toBe(true)
  })

  test.each([
    ['gzip', () => createGzip({ flush: constants.Z_SYNC_FLUSH })],
    ['br', () => createBrotliCompress({ flush: constants.BROTLI_OPERATION_FLUSH })],
  ])('a stream that the handler encodes as %s arrives as it is written', async (coding, createEncoder) => {
    const encoder = createEncoder()
    encoder.write('one\n')
    const headers = { 'content-encoding': coding }
    const origin = await serve(() => new Response((ReadableStream as any).from(encoder), { headers }))
    const reader = (await client().fetch(origin)).body!.getReader()
    expect(await readText(reader, 'one\n')).toBe('one\n')
    encoder.end('two\n')
    expect(await readText(reader, 'two\n')).toBe('two\n')
    expect((await reader.read()).done).toBe(true)
  })

  test('a stream in codings that the client did not offer to undo is decoded for it', async () => {
    const body = randomBytes(600_000)
    const headers = { 'content-encoding': 'gzip, br' }
    const encoded = brotliCompressSync(gzipSync(body), { params: { [constants.BROTLI_PARAM_QUALITY]: 0 } })
    const response = await client().fetch(await serve(() => new Response(encoded, { headers })))
    expect(Buffer.from(await response.arrayBuffer()).equals(body)).toBe(true)
  })

  test('maxResponseBytes holds for a stream too, on either side', async () => {
    for (const [server, caller, code] of [
      [{ maxResponseBytes: 5 }, {}, 'truncated'],
      [{}, { maxResponseBytes: 5 }, 'too_large'],
    ] as const) {
      const stream = openResponse()
      stream.write('12345')
      const response = await client(caller).fetch(await serve(() => stream.response, server))
      stream.write('6')
      await expect(response.text()).rejects.toMatchObject({ code })
      await expect.poll(() => stream.isCancelled).toBe(true)
    }
  })
})

test('a stream outlives its messages, even while its reader pauses', async () => {
  let nowMs = Date.now()
  const clock = { now: () => nowMs }
  const stream = openResponse()
  stream.write('one ')
  const origin = await listen(SERVERS.Express!(api(clock), () => stream.response))
  const fetch = createSignedFetch({ ...party('client', 'api', clock, clock), recipient: 'api' })
  const response = await fetch(origin)
  nowMs += 3 * 86_400_000
  stream.write('two')
  stream.end()
  expect(await response.text()).toBe('one two')
})

test('a stream stops once its key is no longer trusted', async () => {
  let isTrusted = true
  const stream = openResponse()
  stream.write('one')
  const origin = await listen(SERVERS.Hono!(api(), () => stream.response))
  const keys = () => (isTrusted ? { alg: 'HS256', secret: SECRET } : undefined)
  const caller = party('client', 'api', {}, { keys })
  const reader = (await client(caller).fetch(origin)).body!.getReader()
  await readText(reader, 'one')
  isTrusted = false
  stream.write('two')
  await expect(reader.read()).rejects.toMatchObject({ code: 'unknown_key' })
})
