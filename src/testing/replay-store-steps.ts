// The steps that checks of a replay store are made of.
import type { ClaimStatus, Lease, ReplayEntry, ReplayStore } from '../index.js'
import { sleep } from '../internal/deadline.js'
import { randomHex } from '../internal/random.js'

/** @inline */
export type OpenStore = () => ReplayStore | Promise<ReplayStore>

/** `store` and `otherNode` are two views of the same entries. */
export interface Subject {
  store: ReplayStore
  otherNode: ReplayStore
  lapseTimeoutMs: number
}

export const SENDER = 'sealwire-check'

export const newEntry = (expiresAtMs = Date.now() + 600_000): ReplayEntry => ({
  sender: SENDER,
  messageId: randomHex(16),
  nonce: 'n',
  timestampMs: Date.now(),
  expiresAtMs,
})

export const newLease = (lifeMs = 300_000): Lease => ({ token: randomHex(16), untilMs: Date.now() + lifeMs })

export const claim = async (store: ReplayStore, entry: ReplayEntry, lease?: Lease): Promise<ClaimStatus> =>
  store.claim(entry, Date.now(), lease)

/** Throws unless the answer is one of those expected. */
export function expectAnswer(step: string, answer: unknown, ...expected: unknown[]): void {
  const got = JSON.stringify(answer)
  const wanted = expected.map((each) => JSON.stringify(each))
  if (!wanted.includes(got))
    throw new Error(`The replay store broke its contract. ${step} gave ${got}, not ${wanted.join(' or ')}`)
}

/** Takes the entry over as soon as its lease has lapsed. Only a claim that starts late counts as a failure. */
export async function takeOver(store: ReplayStore, entry: ReplayEntry, deadlineMs: number): Promise<Lease> {
  for (;;) {
    const [lease, isLate] = [newLease(), Date.now() > deadlineMs]
    const status = await claim(store, entry, lease)
    if (status === 'claimed') return lease
    if (isLate) expectAnswer('A claim after the lease had ended', status, 'claimed')
    await sleep(20)
  }
}
