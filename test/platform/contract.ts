// What every store must do. `open` gives a node's view of the one shared state.
import { randomUUID } from 'node:crypto'
import type { ReplayStore } from 'sealwire'
import type { RevocationStore } from 'sealwire/keys'
import { expect, test } from 'vitest'
import { party } from '../support/parties.js'
import { eventually, newEntry, newLease, tally } from './fixtures.js'

const DAY_MS = 86_400_000
const AWKWARD = [
  'a',
  'A',
  'a|',
  'a%7C',
  'a ',
  'a\0',
  'a\0b',
  '{a}',
  'a\'"',
  'a\r\n',
  'é',
  'e\u0301',
  '🙂',
  '__proto__',
  ':',
  'version',
  '1',
  '1.0',
]

export function replayContract(open: () => ReplayStore) {
  const claim = (entry: any, lease?: any) => open().claim(entry, Date.now(), lease)

  test('takes an entry once', async () => {
    const entry = newEntry()
    expect([await claim(entry), await claim(entry), await claim(entry, newLease())]).toEqual([
      'claimed',
      'replayed',
      'replayed',
    ])
  })

  test('gives one of many concurrent copies the claim, on one node or several', async () => {
    const [entry, leased, nodes] = [newEntry(), newEntry(), [open(), open()]]
    const race = (run: (store: ReplayStore) => any) =>
      Promise.all(Array.from({ length: 30 }, (_, index) => run(nodes[index % 2]!)))
    expect(tally(await race((store) => store.claim(entry, Date.now())))).toEqual({ claimed: 1, replayed: 29 })
    expect(tally(await race((store) => store.claim(leased, Date.now(), newLease())))).toEqual({
      claimed: 1,
      leased: 29,
    })
  })

  test('answers claims made together each by its own entry', async () => {
    const [store, entries] = [open(), Array.from({ length: 40 }, () => newEntry())]
    await Promise.all(entries.filter((_, index) => index % 3 === 0).map((entry) => claim(entry)))
    expect(await Promise.all(entries.map((entry) => store.claim(entry, Date.now())))).toEqual(
      entries.map((_, index) => (index % 3 === 0 ? 'replayed' : 'claimed')),
    )
  })

  test('keeps apart ids that differ in any way', async () => {
    const [store, base] = [open(), newEntry()]
    const entries = [
      ...AWKWARD.flatMap((text) => [
        { ...base, sender: text },
        { ...base, nonce: text },
      ]),
      { ...base, sender: 'x|y', messageId: 'z', nonce: base.messageId },
      { ...base, sender: 'x', messageId: 'y|z', nonce: base.messageId },
      {
        ...base,
        sender: '語'.repeat(1024),
        messageId: base.messageId.padEnd(1024, '語'),
        nonce: '語'.repeat(1024),
      },
    ]
    for (const status of ['claimed', 'replayed'])
      expect(tally(await Promise.all(entries.map((entry) => store.claim(entry, Date.now()))))).toEqual({
        [status]: entries.length,
      })
  })

  test('holds an entry through its last instant, be that now or days away', async () => {
    const nowMs = Date.now()
    for (const entry of [newEntry({ expiresAtMs: nowMs }), newEntry({ expiresAtMs: nowMs + 7 * DAY_MS })])
      for (const status of ['claimed', 'replayed']) expect(await open().claim(entry, nowMs)).toBe(status)
  })

  test('a lease holds until it is committed', async () => {
    const [store, entry, lease] = [open(), newEntry(), newLease()]
    expect(await store.claim(entry, Date.now(), lease)).toBe('claimed')
    expect([await claim(entry), await claim(entry, newLease())]).toEqual(['leased', 'leased'])
    await store.commit(entry, Date.now(), lease)
    await store.release(entry, Date.now(), lease)
    expect(await claim(entry)).toBe('replayed')
  })

  test('only its own lease releases an entry', async () => {
    const [store, entry, lease, plain] = [open(), newEntry(), newLease(), newEntry()]
    await store.claim(entry, Date.now(), lease)
    await claim(plain)
    for (const other of [entry, plain, newEntry()]) await store.release(other, Date.now(), newLease())
    expect([await claim(entry), await claim(plain)]).toEqual(['leased', 'replayed'])
    await store.release(entry, Date.now(), lease)
    expect(await claim(entry)).toBe('claimed')
  })

  test('a lapsed lease frees the entry, cannot release the next, and can still commit', async () => {
    const [store, entry, first] = [open(), newEntry(), newLease(30)]
    expect(await store.claim(entry, Date.now(), first)).toBe('claimed')
    const second = await eventually(async () => {
      const lease = newLease()
      expect(await claim(entry, lease)).toBe('claimed')
      return lease
    })
    await store.release(entry, Date.now(), first)
    expect(await claim(entry)).toBe('leased')
    await store.commit(entry, Date.now(), first)
    await open().release(entry, Date.now(), second)
    expect(await claim(entry)).toBe('replayed')
  })

  test('serves a receiver', async () => {
    const wire = await party('planner', 'worker').sender.sign({
      recipient: 'worker',
      intent: 'TASK',
      content: 'x',
    })
    const receive = () => party('worker', 'planner', {}, { replayCache: open() }).receiver.receive(wire)
    expect(await receive()).toMatchObject({ ok: true })
    expect(await receive()).toMatchObject({ ok: false, code: 'replayed', retryable: false })
  })
}

export function revocationContract(open: () => Pick<RevocationStore, 'revoke' | 'isRevoked' | 'list'>) {
  test('revokes exactly one pair, at once on this node and for any node that asks afresh', async () => {
    const [store, sender] = [open(), randomUUID()]
    expect(await store.isRevoked(sender, 'k1')).toBe(false)
    await store.revoke(sender, 'k1')
    for (const node of [store, open()]) {
      const pairs = [
        [sender, 'k1'],
        [sender, 'k2'],
        [`${sender}x`, 'k1'],
      ] as const
      expect(await Promise.all(pairs.map(([name, keyId]) => node.isRevoked(name, keyId)))).toEqual([
        true,
        false,
        false,
      ])
    }
  })

  test('has no collisions between names', async () => {
    const [store, sender] = [open(), randomUUID()]
    for (const separator of [' ', '|', ':', '\0']) {
      await store.revoke(`${sender}${separator}b`, 'c')
      expect(await store.isRevoked(sender, `b${separator}c`)).toBe(false)
    }
    await Promise.all(AWKWARD.map((keyId) => store.revoke(sender, keyId)))
    expect((await open().list(sender)).map(({ keyId }) => keyId).sort()).toEqual(AWKWARD.toSorted())
  })

  test('a timed revocation ends at untilMs, and can be lengthened but not shortened', async () => {
    const [store, sender, untilMs] = [open(), randomUUID(), Date.now() + DAY_MS]
    await store.revoke(sender, 'k1', { untilMs })
    await store.revoke(sender, 'k1', { untilMs: untilMs - 5 })
    const at = (nowMs: number) => store.isRevoked(sender, 'k1', nowMs)
    expect([await at(untilMs - 1), await at(untilMs), await at(untilMs - 1)]).toEqual([true, false, true])
    await store.revoke(sender, 'k1')
    await store.revoke(sender, 'k1', { untilMs })
    expect(await at(untilMs + 9000 * DAY_MS)).toBe(true)
  })

  test('keeps a fingerprint of the key, and not the key', async () => {
    const [sender, secret] = [randomUUID(), 'a secret that is being revoked']
    await open().revoke(sender, 'k1', { key: { alg: 'HS256', secret } })
    expect(await open().list(sender)).toEqual([
      { keyId: 'k1', fingerprint: expect.stringMatching(/^[\w-]{43}$/), untilMs: Number.MAX_SAFE_INTEGER },
    ])
  })

  test('refuses what would revoke nothing', async () => {
    await expect(open().revoke('a', 'k1', { untilMs: Math.floor(Date.now() / 1000) + 60 })).rejects.toThrow(
      'milliseconds',
    )
    await expect(open().revoke('a', ' ')).rejects.toThrow('keyId')
  })
}
