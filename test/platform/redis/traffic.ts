import { setTimeout as sleep } from 'node:timers/promises'
import { nodeCrypto } from 'sealwire/node'
import { expect, onTestFinished } from 'vitest'
import { party } from '../../support/parties.js'
import { eventually } from '../fixtures.js'

/** Gives whole numbers below a limit, the same for the same seed. */
export function seeded(seed: number): (limit: number) => number {
  let state = seed
  return (limit) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0
    return Math.floor((state / 2 ** 32) * limit)
  }
}

/** Offers every node each fresh message at once, and old ones at random, until `finish` checks the verdicts. */
export function startTraffic(nodes: { store: any }[], pick = seeded(1)) {
  const { sender } = party('planner', 'worker', { ttlMs: 600_000, crypto: nodeCrypto })
  const receivers = nodes.map(
    ({ store }) => party('worker', 'planner', {}, { replayCache: store, crypto: nodeCrypto }).receiver,
  )
  const messages: { wire: any; verdicts: string[] }[] = []
  const acceptedBy = nodes.map(() => 0)
  let [isRunning, unanswered] = [true, 0]
  onTestFinished(() => void (isRunning = false))

  async function offer(node: number, { wire, verdicts }: (typeof messages)[number]) {
    unanswered++
    const result = await receivers[node]!.receive(wire)
    unanswered--
    verdicts.push(result.ok ? 'accepted' : result.code)
    if (result.ok) acceptedBy[node]!++
  }
  async function signOne() {
    const wire = await sender.sign({ recipient: 'worker', intent: 'TASK', content: `${messages.length}` })
    return messages[messages.push({ wire, verdicts: [] }) - 1]!
  }
  const running = (async () => {
    for (; isRunning; await sleep(15)) {
      const shared = await signOne()
      for (const node of nodes.keys()) void offer(node, shared)
      void offer(pick(nodes.length), await signOne())
      void offer(pick(nodes.length), messages[pick(messages.length)]!)
    }
  })()

  return {
    /** Resolves once every node has accepted some more. */
    async flows() {
      const before = [...acceptedBy]
      await eventually(() =>
        expect(before.map((count, node) => acceptedBy[node]! > count + 5)).not.toContain(false),
      )
    },
    async finish() {
      isRunning = false
      await running
      await Promise.all(messages.map((message) => offer(pick(nodes.length), message)))
      await eventually(() => expect(unanswered).toBe(0))
      const all = messages.map(({ verdicts }) => verdicts)
      expect(all.filter((list) => list.indexOf('accepted') !== list.lastIndexOf('accepted'))).toEqual([])
      expect(all.filter((list) => list.includes('replayed') && !list.includes('accepted'))).toEqual([])
      expect(all.flat()).toContain('replayed')
    },
  }
}
