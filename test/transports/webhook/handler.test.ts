import express from 'express'
import { createMemoryReplayStore } from 'sealwire'
import {
  createWebhookSigner,
  createWebhookVerifier,
  generateWebhookSecret,
  keepRawBody,
} from 'sealwire/webhook'
import { describe, expect, test, vi } from 'vitest'
import { JSON_TYPE, listen } from '../http/support.js'

const secret = generateWebhookSecret()
const body = '{ "total": 1.0 }'
const DAY_MS = 86_400_000

function setUp(options: object = {}) {
  const clock = { ms: 1_800_000_000_000 }
  const errors: any[] = []
  const now = () => clock.ms
  const verifier = createWebhookVerifier({
    name: 'orders',
    secret,
    now,
    replayCache: createMemoryReplayStore(),
    onError: (error) => errors.push(error),
    ...options,
  })
  const sign = () => createWebhookSigner({ secret, now }).sign({ id: 'evt_1', body })
  const deliver = async (handler: any) => (await verifier.handle(body, await sign(), handler)).status
  return { clock, errors, verifier, sign, deliver }
}

test('only a success uses up an id', async () => {
  const { deliver, errors, clock } = setUp()
  const failure = new Error('database down')
  const handler = vi
    .fn()
    .mockRejectedValueOnce(failure)
    .mockReturnValueOnce(new Response(null, { status: 429 }))
  expect([await deliver(handler), await deliver(handler), await deliver(handler)]).toEqual([500, 429, 204])
  clock.ms += 60_000
  expect(await deliver(handler)).toBe(204)
  expect(handler).toHaveBeenCalledTimes(3)
  expect(errors).toEqual([failure])
})

test('remembers an id for as long as the last retry can be replayed', async () => {
  const { deliver, clock, sign, verifier } = setUp()
  const handler = vi.fn()
  await deliver(handler)
  clock.ms += 4 * DAY_MS
  const lastRetry = await sign()
  clock.ms += 300_000
  expect((await verifier.handle(body, lastRetry, handler)).status).toBe(204)
  expect(handler).toHaveBeenCalledTimes(1)
  clock.ms += 1000
  await deliver(handler)
  expect(handler).toHaveBeenCalledTimes(2)
})

test('a copy is not acknowledged while a handler runs, and is handled if that one never ends', async () => {
  const { deliver, clock } = setUp()
  await new Promise((started) => deliver(() => new Promise(() => started(undefined))))
  const handler = vi.fn()
  expect(await deliver(handler)).toBe(503)
  clock.ms += 300_001
  expect(await deliver(handler)).toBe(204)
  expect(handler).toHaveBeenCalledTimes(1)
})

test('endpoints that share a store each handle the same id, and must be named', async () => {
  const replayCache = createMemoryReplayStore()
  const handler = vi.fn()
  for (const name of ['orders', 'audit']) await setUp({ name, replayCache }).deliver(handler)
  expect(handler).toHaveBeenCalledTimes(2)
  expect(() => setUp({ name: undefined }).verifier.handler(handler)).toThrow(/name/)
})

test('a store that is down gives 503, and one that fails to commit is reported', async () => {
  const down = () => Promise.reject(new Error('down'))
  const handler = vi.fn()
  expect(await setUp({ replayCache: { claim: down } }).deliver(handler)).toBe(503)
  expect(handler).not.toHaveBeenCalled()
  const { deliver, errors } = setUp({ replayCache: { claim: () => 'claimed', commit: down } })
  expect([await deliver(handler), errors.length]).toEqual([204, 1])
})

test('the fetch handler verifies, caps, reports and passes its arguments on', async () => {
  const events: any[] = []
  const telemetry = (event: any) => events.push(event.code ?? event.phase)
  const { verifier, sign } = setUp({ maxBodyBytes: 100, telemetry })
  const seen: any[] = []
  const handler = verifier.handler(async (event, request, env: string) => {
    seen.push(event.id, Buffer.from(event.body).toString(), await request.text(), env)
  })
  const headers = await sign()
  const statuses = []
  for (const text of ['forged', 'x'.repeat(101), body])
    statuses.push(
      (await handler(new Request('http://127.0.0.1', { method: 'POST', headers, body: text }), 'env')).status,
    )
  expect(statuses).toEqual([401, 413, 204])
  expect(seen).toEqual(['evt_1', body, body, 'env'])
  expect(events).toEqual(['bad_signature', 'too_large', 'accepted'])
})

describe('in Express', () => {
  async function post(parsers: any[], text = body) {
    const { verifier, sign, errors } = setUp({ maxBodyBytes: 100 })
    const seen: string[] = []
    const route = verifier.nodeHandler((event) => seen.push(Buffer.from(event.body).toString()))
    const origin = await listen(express().post('/', ...parsers, route))
    const { status } = await fetch(origin, {
      method: 'POST',
      headers: { ...JSON_TYPE, ...(await sign()) },
      body: text,
    })
    return { status, seen, errors: errors.map((error) => error.code) }
  }

  test.each([
    ['no parser', []],
    ['express.raw()', [express.raw({ type: '*/*' })]],
    ['express.json() that keeps the raw body', [express.json({ verify: keepRawBody })]],
  ])('works behind %s', async (_, parsers) => {
    expect(await post(parsers)).toEqual({ status: 204, seen: [body], errors: [] })
    expect(await post(parsers, '{"total":1}')).toEqual({ status: 401, seen: [], errors: [] })
    expect(await post(parsers, body.padEnd(101))).toEqual({ status: 413, seen: [], errors: [] })
  })

  test('reports a spent body as a mistake in the set-up, which the sender will retry', async () => {
    expect(await post([express.json()])).toEqual({ status: 500, seen: [], errors: ['body_consumed'] })
  })
})

test('after the store has lost claims, a retry is a possible repeat for the whole retry horizon', async () => {
  const lostAtMs = 1_800_000_000_000
  const claim = ({ timestampMs }: any, _nowMs: number, lease: unknown) =>
    timestampMs > lostAtMs ? 'claimed' : lease ? 'claimed_uncertain' : 'uncertain'
  const { clock, deliver, sign, verifier } = setUp({ replayCache: { claim, commit() {} } })
  expect(await verifier.verify(body, await sign())).toMatchObject({ code: 'possibly_replayed' })
  const repeats: boolean[] = []
  for (const laterMs of [1000, 4 * DAY_MS + 300_000, 4 * DAY_MS + 301_000]) {
    clock.ms = lostAtMs + laterMs
    expect(await deliver((event: any) => repeats.push(event.mayBeRepeat))).toBe(204)
    expect((await verifier.verify(body, await sign())).ok).toBe(true)
  }
  expect(repeats).toEqual([true, true, false])
})

test('an event can be cloned, as it must be to go on a queue', async () => {
  const { deliver } = setUp()
  let clone: object = {}
  await deliver((event: any) => (clone = structuredClone(event)))
  expect(Object.keys(clone)).toEqual(['id', 'timestampMs', 'body', 'mayBeRepeat'])
})
