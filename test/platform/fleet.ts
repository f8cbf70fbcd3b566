import { fork } from 'node:child_process'
import { once } from 'node:events'
import { nodeCrypto } from 'sealwire/node'
import { expect, onTestFinished } from 'vitest'
import { SECRET, party } from '../support/parties.js'
import { tally } from './fixtures.js'

export function signMany(count: number): Promise<string[]> {
  const { sender } = party('planner', 'worker', { format: 'compact', ttlMs: 600_000, crypto: nodeCrypto })
  return Promise.all(
    Array.from({ length: count }, (_, index) =>
      sender.sign({ recipient: 'worker', intent: 'TASK', content: `${index}` }),
    ),
  ) as Promise<any>
}

export async function startNode(store: { path: string } | { port: number }) {
  const child = fork(
    new URL('fleet-node.mjs', import.meta.url),
    [JSON.stringify({ ...store, secret: SECRET })],
    { execArgv: [] },
  )
  onTestFinished(() => void child.kill('SIGKILL'))
  await once(child, 'message')
  /** Gives the verdicts so far, as soon as there are `enough`. */
  function offer(wires: string[], enough = wires.length) {
    const verdicts: string[] = []
    child.send(wires)
    return new Promise<string[]>((done) =>
      child.on('message', (more: string[]) => verdicts.push(...more) >= enough && done(verdicts)),
    )
  }
  return { child, offer }
}

export async function expectFourProcessesToAgree(store: { path: string } | { port: number }) {
  const [wires, ...nodes] = await Promise.all([
    signMany(20_000),
    startNode(store),
    startNode(store),
    startNode(store),
    startNode(store),
  ])
  const verdicts = await Promise.all(nodes.map((node) => node.offer(wires)))
  expect(tally(verdicts.flat())).toEqual({ accepted: 20_000, replayed: 60_000 })
  expect(wires.every((_, index) => verdicts.some((list) => list[index] === 'accepted'))).toBe(true)
}
