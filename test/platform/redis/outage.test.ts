import { once } from 'node:events'
import { withRevocationCheck } from 'sealwire/keys'
import { createRedisReplayStore, createRedisRevocationStore } from 'sealwire/redis'
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest'
import { SECRET, party } from '../../support/parties.js'
import { findProgram } from '../../support/programs.js'
import { coded, eventually, newEntry, newLease, tally } from '../fixtures.js'
import { signMany } from '../fleet.js'
import { type RedisServer, connect, startRedis } from '../redis-server.js'
import { startRelay } from './relay.js'

const TIMEOUT_MS = 500
const isClaim = (request: string) => request.includes('planner|') && !request.includes('\r\nrelease\r\n')

describe.skipIf(!findProgram('redis-server'))('Redis outages', () => {
  let server: RedisServer
  beforeEach(async () => void (server = await startRedis('--appendonly', 'yes', '--appendfsync', 'always')))
  afterEach(() => server.stop())

  async function clientAt(port: number, options = {}) {
    const client = connect(port, options)
    onTestFinished(() => client.disconnect())
    await once(client, 'ready')
    return client
  }

  async function openNode(options = {}, client?: any) {
    const store = createRedisReplayStore(client ?? (await clientAt(server.port)), {
      timeoutMs: TIMEOUT_MS,
      onDegraded() {},
      ...options,
    })
    await eventually(() => store.check())
    return store
  }

  async function behindRelay(options = {}, autoResendUnfulfilledCommands = false) {
    const relay = await startRelay(server.port)
    onTestFinished(relay.stop)
    const client = await clientAt(relay.port, { autoResendUnfulfilledCommands })
    return { relay, client, store: await openNode(options, client) }
  }

  const hasArrived = () =>
    eventually(async () => expect(await server.admin.keys('*planner|*')).toHaveLength(1))
  const settled = (store: { pendingWrites: number }) => eventually(() => expect(store.pendingWrites).toBe(0))
  /** The first verdict that is not an outage. */
  const verdictOf = (store: any, entry: any) =>
    eventually(async () => {
      const status = await store.claim(entry, Date.now())
      expect(status).not.toBe('unavailable')
      return status
    })

  test('after a lost reply, the node that claimed accepts one of its retries', async () => {
    const [{ relay, client, store }, entry] = [await behindRelay(), newEntry()]
    const copies = () => Promise.all(Array.from({ length: 20 }, () => store.claim(entry, Date.now())))
    relay.mode = 'lose replies'
    expect(tally(await copies())).toEqual({ unavailable: 20 })
    relay.heal()
    await once(client, 'ready')
    const statuses = [...(await copies()), await verdictOf(store, entry)]
    await settled(store)
    expect(tally(statuses).claimed).toBe(1)
    expect(await verdictOf(await openNode(), entry)).toBe('replayed')
  })

  test('a claim that arrived unanswered is no replay on other nodes, and is free once it is released', async () => {
    const [{ relay, store }, other, entry] = [await behindRelay(), await openNode(), newEntry()]
    relay.mode = 'hold requests'
    expect(await store.claim(entry, Date.now())).toBe('unavailable')
    await relay.deliverHeld(isClaim)
    expect(await verdictOf(other, entry)).toBe('uncertain')
    relay.heal()
    await settled(store)
    expect([await verdictOf(other, entry), await verdictOf(store, entry)]).toEqual(['claimed', 'replayed'])
  })

  test('a lease whose reply was lost is never a replay, on any node', async () => {
    const [{ relay, store }, other, entry] = [await behindRelay(), await openNode(), newEntry()]
    relay.mode = 'hold requests'
    expect(await store.claim(entry, Date.now(), newLease())).toBe('unavailable')
    await relay.deliverHeld(isClaim)
    expect(await verdictOf(other, entry)).toBe('leased')
    relay.heal()
    await settled(store)
    expect(await verdictOf(other, entry)).toBe('claimed')
  })

  test("a long outage does not pile claims up in the client's own queue", async () => {
    const client = await clientAt(server.port)
    const store = await openNode({ timeoutMs: 50 }, client)
    const send = vi.spyOn(client, 'eval')
    server.signal('SIGSTOP')
    for (let round = 0; round < 30; round++)
      expect(await store.claim(newEntry(), Date.now())).toBe('unavailable')
    server.signal('SIGCONT')
    expect(send.mock.calls.filter(([, keyCount]) => Number(keyCount) > 1).length).toBeLessThan(5)
    expect(await verdictOf(store, newEntry())).toBe('claimed')
  })

  test('a claim and its release that arrive after the retry was accepted change nothing', async () => {
    const [{ relay, store }, entry] = [await behindRelay(), newEntry()]
    relay.mode = 'hold requests'
    expect(await store.claim(entry, Date.now())).toBe('unavailable')
    await eventually(() => expect(relay.held.length).toBeGreaterThan(0))
    relay.heal()
    expect(await verdictOf(store, entry)).toBe('claimed')
    await relay.deliverHeld()
    expect([await verdictOf(store, entry), await verdictOf(await openNode(), entry)]).toEqual([
      'replayed',
      'replayed',
    ])
  })

  test('a claim that its own release overtook does not cost the message', async () => {
    const [{ relay, store }, entry] = [await behindRelay(), newEntry()]
    relay.mode = 'hold requests'
    await store.claim(entry, Date.now())
    relay.heal()
    await settled(store)
    await relay.deliverHeld(isClaim)
    await hasArrived()
    expect([await verdictOf(store, entry), await verdictOf(store, entry)]).toEqual(['claimed', 'replayed'])
  })

  test('a claim that the client sends again is not its own replay', async () => {
    const [{ relay, store }, entry] = [await behindRelay({ timeoutMs: 30_000 }, true), newEntry()]
    relay.mode = 'lose replies'
    const statuses = Promise.all([store.claim(entry, Date.now()), store.claim(entry, Date.now())])
    await hasArrived()
    relay.heal()
    expect(await statuses).toEqual(['claimed', 'replayed'])
  })

  test('a commit that fails throws, and is written later; reserveMany reports an outage as one', async () => {
    const [{ relay, store }, entry, lease] = [
      await behindRelay({ onDegraded: () => Promise.reject(new Error()) }),
      newEntry(),
      newLease(),
    ]
    relay.mode = 'hold requests'
    await expect(store.commit(entry, Date.now(), lease)).rejects.toEqual(coded('timeout'))
    await expect(store.reserve('a', Date.now() + 1000)).rejects.toEqual(coded('store_unavailable'))
    relay.heal()
    await settled(store)
    expect(await verdictOf(store, entry)).toBe('replayed')
  })

  test("'local' knows what it accepted before, goes on alone, and writes back", async () => {
    const [store, twin] = [await openNode({ onOutage: 'local' }), await openNode({ onOutage: 'local' })]
    const [before, during, shared, leased, lease] = [
      newEntry(),
      newEntry(),
      newEntry(),
      newEntry(),
      newLease(),
    ]
    const claim = (entry: any, held?: any) => store.claim(entry, Date.now(), held)
    expect(await claim(before)).toBe('claimed')
    await server.kill()
    expect(await Promise.all([claim(before), claim(during), claim(during)])).toEqual([
      'replayed',
      'claimed',
      'replayed',
    ])
    expect([await claim(shared), await twin.claim(shared, Date.now())]).toEqual(['claimed', 'claimed'])
    expect([await claim(leased, lease), await claim(leased)]).toEqual(['claimed', 'leased'])
    await store.commit(leased, Date.now(), lease)
    // Once the outage is known, no call waits for Redis.
    await eventually(() => expect(claim(before)).toBe('replayed'))
    await server.start()
    await settled(store)
    const other = await openNode()
    for (const entry of [during, shared, leased]) expect(await verdictOf(other, entry)).toBe('replayed')
    await server.admin.flushall()
    expect(await verdictOf(other, before)).toBe('uncertain')
    expect(await claim(before)).toBe('replayed')
  })

  test("'local' is bounded, and refuses rather than forgets", async () => {
    const store = await openNode({ onOutage: 'local', local: { capacity: 2, senderCapacity: 1 } })
    await server.kill()
    const statuses = await Promise.all(
      ['a', 'a', 'b', 'c'].map((sender) => store.claim(newEntry({ sender }), Date.now())),
    )
    expect(statuses).toEqual(['claimed', 'full', 'claimed', 'full'])
  })

  test("one sender's writes that wait for Redis are bounded, and leave room for others", async () => {
    const store = await openNode({ onOutage: 'local' })
    const entry = newEntry()
    const claim = (changes: object) => store.claim({ ...entry, ...changes }, Date.now())
    await server.kill()
    await claim({})
    await eventually(() => expect(claim({})).toBe('replayed'))
    const statuses = Array.from({ length: 125_000 }, (_, index) => claim({ nonce: `${index}` }))
    expect(tally(statuses as string[])).toEqual({ claimed: 124_999, unavailable: 1 })
    expect(claim({ sender: 'other' })).toBe('claimed')
  })

  test('revocation fails closed, as retryable, and resumes', async () => {
    const store = createRedisRevocationStore(await clientAt(server.port), {
      timeoutMs: TIMEOUT_MS,
      cacheMs: 0,
    })
    const keys = withRevocationCheck(
      [{ sender: 'planner', alg: 'HS256', keyId: 'k1', secret: SECRET }],
      store,
    )
    const { receiver } = party('worker', 'planner', {}, { keys })
    const [first, second] = await signMany(2)
    await eventually(async () => expect(await receiver.receive(first!)).toMatchObject({ ok: true }))
    server.signal('SIGSTOP')
    expect(await receiver.receive(second!)).toMatchObject({ code: 'key_lookup_failed', retryable: true })
    await expect(store.revoke('planner', 'k0')).rejects.toEqual(coded('timeout'))
    server.signal('SIGCONT')
    await eventually(async () => expect(await receiver.receive(second!)).toMatchObject({ ok: true }))
  })
})
