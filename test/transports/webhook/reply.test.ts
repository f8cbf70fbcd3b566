import { gzipSync } from 'node:zlib'
import { createMemoryReplayStore } from 'sealwire'
import { createWebhookSigner, createWebhookVerifier, generateWebhookSecret } from 'sealwire/webhook'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { listen } from '../http/support.js'

const secret = generateWebhookSecret()
const body = '{}'
const BINARY = Uint8Array.of(0xff, 0)

/** Delivers one event through a wrapper, and gives what the sender sees. */
async function deliver(wrapper: string, handler: () => unknown) {
  const errors: string[] = []
  const onError = (error: any) => errors.push(error.code)
  const verifier = createWebhookVerifier({
    name: 'orders',
    secret,
    replayCache: createMemoryReplayStore(),
    onError,
  })
  const init = {
    method: 'POST',
    body,
    headers: await createWebhookSigner({ secret }).sign({ id: 'evt_1', body }),
  }
  async function send(): Promise<Response> {
    if (wrapper === 'nodeHandler') return fetch(await listen(verifier.nodeHandler(handler)), init)
    if (wrapper === 'handler') return verifier.handler(handler)(new Request('http://127.0.0.1', init))
    const answer = await verifier.handle(body, init.headers, handler)
    return new Response(answer.body || null, answer)
  }
  const response = await send()
  return {
    status: response.status,
    headers: response.headers,
    body: Buffer.from(await response.arrayBuffer()),
    errors,
    send,
  }
}

describe.each(['handle', 'handler', 'nodeHandler'])('%s', (wrapper) => {
  test.each([
    [200, 204],
    [429, 429],
  ])('passes on a Response of status %i', async (status, nextStatus) => {
    const seen = await deliver(wrapper, () =>
      Response.json({ challenge: 'é' }, { status, headers: { 'x-slack-no-retry': '1' } }),
    )
    expect([seen.status, String(seen.body)]).toEqual([status, '{"challenge":"é"}'])
    expect(Object.fromEntries(seen.headers)).toMatchObject({
      'content-type': 'application/json',
      'x-slack-no-retry': '1',
    })
    expect((await seen.send()).status).toBe(nextStatus)
  })

  test('passes on a fetched Response without the encoding that fetch has undone', async () => {
    const origin = await listen((_: unknown, response: any) =>
      response.setHeader('content-encoding', 'gzip').end(gzipSync('stored')),
    )
    const seen = await deliver(wrapper, () => fetch(origin))
    expect([String(seen.body), seen.headers.get('content-encoding')]).toEqual(['stored', null])
  })

  test('sends only the status of a spent Response, or of a look-alike', async () => {
    const spent = new Response('read', { status: 202 })
    await spent.text()
    for (const returned of [spent, { ok: true, status: 202, body: 'private' }])
      expect(await deliver(wrapper, () => returned)).toMatchObject({
        status: 202,
        body: Buffer.of(),
        errors: [],
      })
  })

  test('a Response that is too large is reported, and its event stays handled', async () => {
    expect((await deliver(wrapper, () => new Response('a'.repeat(2 ** 20)))).body.length).toBe(2 ** 20)
    const seen = await deliver(wrapper, () => new Response('a'.repeat(2 ** 20 + 1)))
    expect(seen).toMatchObject({ status: 200, body: Buffer.of(), errors: ['invalid_argument'] })
    expect((await seen.send()).status).toBe(204)
  })
})

test.each(['handler', 'nodeHandler'])('%s passes on bytes and repeated headers', async (wrapper) => {
  const seen = await deliver(
    wrapper,
    () =>
      new Response(BINARY, {
        headers: [
          ['set-cookie', 'a=1'],
          ['set-cookie', 'b=2'],
        ],
      }),
  )
  expect([seen.body, seen.headers.getSetCookie()]).toEqual([Buffer.from(BINARY), ['a=1', 'b=2']])
})

test('handle reports a body that is not text', async () => {
  expect(await deliver('handle', () => new Response(BINARY))).toMatchObject({
    status: 200,
    errors: ['invalid_argument'],
  })
})

test('gives up on a body that never ends', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout'] })
  onTestFinished(() => void vi.useRealTimers())
  const pull = () => void vi.advanceTimersByTimeAsync(10_000)
  const seen = await deliver('handle', () => new Response(new ReadableStream({ pull }, { highWaterMark: 0 })))
  expect(seen).toMatchObject({ status: 200, errors: ['timeout'] })
})
