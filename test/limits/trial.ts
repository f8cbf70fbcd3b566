import assert from 'node:assert/strict'
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import { SECRET } from '../support/parties.js'

export const MIB = 1_048_576
export const NOW_MS = 1_800_000_000_000

export interface Trial {
  heapMib: number
  /** For the whole process, with Node itself and the trial's own input. */
  peakMib: number
  /** Left out of `npm test`. */
  isSlow?: boolean
  run(): unknown
}

/** What a trial of small input may use. */
export const SMALL = { heapMib: 64, peakMib: 256 }

export const task = (content: string) => ({ recipient: 'worker', intent: 'TASK', content }) as const

/** A sender and a receiver on a clock that stands still. */
export function pair(senderOptions: object = {}, receiverOptions: object = {}) {
  const key = { alg: 'HS256', keyId: 'k1', secret: SECRET } as const
  const shared = { crypto: nodeCrypto, now: () => NOW_MS }
  const replayCache = createMemoryReplayStore()
  return {
    sender: createSender({ id: 'planner', key, ...shared, ...senderOptions }),
    receiver: createReceiver({ id: 'worker', keys: () => key, replayCache, ...shared, ...receiverOptions }),
  }
}

/** `'ok'`, or the code of the refusal, whether it is returned or thrown. */
export async function verdictOf(attempt: () => any): Promise<string> {
  try {
    const result = await attempt()
    return (Array.isArray(result) ? result : [result]).find((each) => each?.ok === false)?.code ?? 'ok'
  } catch (error: any) {
    if (!error.code) throw error
    return error.code
  }
}

/** Passes at the limit, and is refused with `code` one past it. */
export async function holdsAt(limit: number, code: string, attempt: (size: number) => unknown) {
  assert.deepEqual(
    [await verdictOf(() => attempt(limit)), await verdictOf(() => attempt(limit + 1))],
    ['ok', code],
  )
}
