// What every replay store must do. No check passes a `nowMs` in the future: that could make a shared store forget
// entries that others still need.
import { type ClaimStatus, type ReplayStore, createReceiver } from '../index.js'
import { sleep } from '../internal/deadline.js'
import { MAX_ID_LENGTH } from '../internal/limits.js'
import { createTestPair } from './pair.js'
import {
  SENDER,
  type Subject,
  claim,
  expectAnswer,
  newEntry,
  newLease,
  takeOver,
} from './replay-store-steps.js'

const WEEK_MS = 7 * 86_400_000
const RACERS = 30
const CLOCK_STEP_MS = 15_000

/** Ids that collide, or break a query, in a store that trims, folds case, normalises or does not escape. */
// prettier-ignore
export const AWKWARD_IDS: readonly string[] = [
  'a', 'A', 'a|', 'a%7C', 'a ', 'a\0', 'a\0b', '{a}', 'a\'"', 'a\r\n', 'é', 'e\u0301', '🙂',
  '__proto__', ':', 'version', '1', '1.0',
]

/** Such as `1 claimed, 29 replayed`. */
function tally(statuses: ClaimStatus[]): string {
  const countOf = (status: ClaimStatus): number => statuses.filter((other) => other === status).length
  return [...new Set(statuses)]
    .sort()
    .map((status) => `${countOf(status)} ${status}`)
    .join(', ')
}

export const REPLAY_STORE_CONTRACT: Record<string, (subject: Subject) => Promise<void>> = {
  async 'takes an entry once'({ store, otherNode }) {
    const entry = newEntry()
    expectAnswer('The first claim', await claim(store, entry), 'claimed')
    for (const node of [store, otherNode]) {
      expectAnswer('A repeated claim', await claim(node, entry), 'replayed')
      expectAnswer('A repeated claim with a lease', await claim(node, entry, newLease()), 'replayed')
    }
  },

  async 'gives one of many concurrent copies the claim, on one node or several'({ store, otherNode }) {
    for (const losers of ['replayed', 'leased']) {
      const entry = newEntry()
      const claims = Array.from({ length: RACERS }, (_, index) =>
        claim(index % 2 ? otherNode : store, entry, losers === 'leased' ? newLease() : undefined),
      )
      const expected = `1 claimed, ${RACERS - 1} ${losers}`
      expectAnswer(`${RACERS} concurrent claims of one entry`, tally(await Promise.all(claims)), expected)
    }
  },

  async 'answers claims made together each by its own entry'({ store, otherNode }) {
    const entries = Array.from({ length: 40 }, () => newEntry())
    const taken = entries.filter((_, index) => index % 5 === 0 || index % 3 === 1)
    await Promise.all(taken.map((entry) => claim(otherNode, entry)))
    const statuses = await Promise.all(entries.map((entry) => claim(store, entry)))
    for (const [index, entry] of entries.entries()) {
      const expected = taken.includes(entry) ? 'replayed' : 'claimed'
      expectAnswer(`Claim ${index + 1} of ${entries.length} made together`, statuses[index], expected)
    }
  },

  async 'keeps apart ids that differ in any way'({ store }) {
    const base = newEntry()
    const longest = (start: string): string => start.padEnd(MAX_ID_LENGTH, '語')
    const entries = [
      ...AWKWARD_IDS.flatMap((id) => [
        { ...base, sender: id },
        { ...base, nonce: id },
        { ...base, messageId: id, nonce: base.messageId },
      ]),
      ...['|', ':', ' ', '\0', ''].flatMap((separator) => [
        { ...base, sender: `x${separator}y`, messageId: 'z', nonce: base.messageId },
        { ...base, sender: 'x', messageId: `y${separator}z`, nonce: base.messageId },
      ]),
      ...['', 'sender', 'messageId', 'nonce'].map((field) => {
        // They differ only in the last character of one id, for a store that cuts long keys.
        const id = (name: string, start = ''): string =>
          longest(start).slice(0, -1) + (name === field ? 'x' : 'y')
        return {
          ...base,
          sender: id('sender'),
          messageId: id('messageId', base.messageId),
          nonce: id('nonce'),
        }
      }),
    ]
    for (const expected of ['claimed', 'replayed']) {
      const statuses = await Promise.all(entries.map((entry) => claim(store, entry)))
      for (const [index, { sender, messageId, nonce }] of entries.entries()) {
        const ids = JSON.stringify([sender, messageId, nonce].map((id) => id.slice(0, 32)))
        expectAnswer(`A claim of the sender, messageId and nonce ${ids}`, statuses[index], expected)
      }
    }
  },

  async 'holds an entry through its last instant, be that now or days away'({ store, otherNode }) {
    for (const lifeMs of [0, WEEK_MS]) {
      let statuses: ClaimStatus[] = []
      // If another user of the store passes a later time in between, the store may rightly say that it cannot tell.
      for (let attempt = 0; attempt < 20; attempt++) {
        const nowMs = Date.now()
        const entry = { ...newEntry(nowMs + lifeMs), timestampMs: nowMs }
        statuses = [await store.claim(entry, nowMs), await otherNode.claim(entry, nowMs)]
        if (lifeMs > 0 || !statuses.includes('unavailable')) break
      }
      expectAnswer(`Two claims ${lifeMs} ms before expiresAtMs`, statuses, ['claimed', 'replayed'])
    }
  },

  async 'a lease holds until it is committed, and no release undoes the commit'({ store, otherNode }) {
    const [entry, lease] = [newEntry(), newLease()]
    expectAnswer('The first claim', await claim(store, entry, lease), 'claimed')
    expectAnswer('A claim during a lease', await claim(otherNode, entry), 'leased')
    expectAnswer('A second lease during the first', await claim(otherNode, entry, newLease()), 'leased')
    await store.commit(entry, Date.now(), lease)
    await store.release(entry, Date.now(), lease)
    expectAnswer('A claim after a commit and a release', await claim(otherNode, entry), 'replayed')
  },

  async 'a commit outlasts its lease'({ store, otherNode }) {
    const [entry, lease] = [newEntry(), newLease(100)]
    expectAnswer('The first claim', await claim(store, entry, lease), 'claimed')
    await store.commit(entry, Date.now(), lease)
    await sleep(150)
    expectAnswer('A claim after a committed lease had ended', await claim(otherNode, entry), 'replayed')
  },

  async 'only its own lease releases an entry'({ store, otherNode }) {
    const [leased, lease, committed] = [newEntry(), newLease(), newEntry()]
    await claim(store, leased, lease)
    await claim(otherNode, committed)
    for (const entry of [leased, committed, newEntry()]) await store.release(entry, Date.now(), newLease())
    const step = 'After a release with the wrong token, a claim of'
    expectAnswer(`${step} a leased entry`, await claim(otherNode, leased), 'leased')
    expectAnswer(`${step} a committed entry`, await claim(otherNode, committed), 'replayed')
    await store.release(leased, Date.now(), lease)
    expectAnswer('A claim after a release', await claim(otherNode, leased), 'claimed')
  },

  async 'a lapsed lease frees the entry, cannot release the next, and can still commit'(subject) {
    const { store, otherNode, lapseTimeoutMs } = subject
    const [entry, first] = [newEntry(), newLease(30)]
    expectAnswer('The first claim', await claim(store, entry, first), 'claimed')
    const second = await takeOver(otherNode, entry, Date.now() + 30 + lapseTimeoutMs)
    await store.release(entry, Date.now(), first)
    expectAnswer('A claim after a release by the lapsed lease', await claim(otherNode, entry), 'leased')
    await store.commit(entry, Date.now(), first)
    await otherNode.release(entry, Date.now(), second)
    expectAnswer('A claim after a commit by the lapsed lease', await claim(otherNode, entry), 'replayed')
  },

  async 'a lapsed lease is no replay when the clock steps back'({ store, lapseTimeoutMs }) {
    const [entry, earlierMs] = [newEntry(), Date.now() - CLOCK_STEP_MS]
    const lease = { ...newLease(), untilMs: earlierMs + 30 }
    expectAnswer('The first claim', await store.claim(entry, earlierMs, lease), 'claimed')
    await sleep(50)
    // This lets the store see that the lease has lapsed, and tidy it away.
    await claim(store, newEntry())
    const status = await store.claim(entry, earlierMs, { ...lease, token: newLease().token })
    expectAnswer('A claim at a time within a lapsed lease', status, 'leased', 'claimed', 'unavailable')
    await takeOver(store, entry, Date.now() + 30 + lapseTimeoutMs)
  },

  async 'serves a receiver'({ store, otherNode }) {
    const { client, server, keys } = await createTestPair({ clientId: SENDER })
    const wire = await client.sender.sign({ recipient: server.id, intent: 'TASK', content: 'x' })
    const receive = async (replayCache: ReplayStore): Promise<object> => {
      const result = await createReceiver({ id: server.id, keys: [keys.client], replayCache }).receive(wire)
      return result.ok ? { ok: true } : { code: result.code, retryable: result.retryable }
    }
    expectAnswer('Receiving a message', await receive(store), { ok: true })
    expectAnswer('Receiving it again', await receive(otherNode), { code: 'replayed', retryable: false })
  },
}
