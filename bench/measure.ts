import { type Backend, useBackend } from 'sealwire'
import { Bench } from 'tinybench'
import type { Comparison, Contender, Job } from './comparison.js'

/** Times are nanoseconds an operation. */
export interface Row {
  work: string
  wasm: number
  pure: number
  peers: Record<string, number>
  context: Record<string, number>
  baseline?: string
  target?: number
  notes: string[]
}

export interface Effort {
  warmUpMs: number
  rounds: number
  msPerRound: number
}

export const FULL_EFFORT: Effort = { warmUpMs: 120, rounds: 5, msPerRound: 50 }
export const ONCE: Effort = { warmUpMs: 0, rounds: 1, msPerRound: 0 }

interface Entrant {
  backend: Backend
  job: Job
  means: number[]
}

async function timeRound({ backend, job }: Entrant, time: number): Promise<number> {
  useBackend(backend)
  // The last contender's garbage is not this one's cost.
  globalThis.gc?.({ type: 'minor' })
  const bench = new Bench({ time, iterations: 1, warmup: false, throws: true })
  bench.add('job', async () => job.run(), {
    async: true,
    beforeEach: async () => void (await job.prepare?.()),
  })
  const [task] = await bench.run()
  if (task?.result.state !== 'completed') throw new Error('The benchmark did not complete')
  return (task.result.latency.mean * 1e6) / (job.operations ?? 1)
}

const median = (values: number[]): number => values.toSorted((a, b) => a - b)[values.length >> 1]!

/** Contenders take turns, so that drift hits all alike. A round's mean counts its garbage collection. */
export async function measure(comparison: Comparison, effort: Effort): Promise<Row> {
  const { work, ours, peers, context = {}, baseline, target, isLong } = comparison
  const { warmUpMs, rounds, msPerRound } = isLong ? ONCE : effort
  const entrants = new Map<string, Entrant>()
  const enter = async (name: string, contender: Contender, backend: Backend): Promise<void> => {
    useBackend(backend)
    entrants.set(name, { backend, job: await contender(), means: [] })
  }
  await enter('wasm', ours, 'wasm')
  await enter('pure', ours, 'pure')
  for (const [name, contender] of Object.entries({ ...peers, ...context }))
    await enter(name, contender, 'wasm')

  if (warmUpMs > 0) for (const entrant of entrants.values()) await timeRound(entrant, warmUpMs)
  for (let round = 0; round < rounds; round++) {
    for (const entrant of entrants.values()) entrant.means.push(await timeRound(entrant, msPerRound))
  }

  const notes = new Set<string>()
  for (const { job } of entrants.values()) {
    const note = await job.close?.()
    if (typeof note === 'string') notes.add(note)
  }
  const time = (name: string): number => median(entrants.get(name)!.means)
  const times = (group: object): Record<string, number> =>
    Object.fromEntries(Object.keys(group).map((name) => [name, time(name)]))
  return {
    work,
    wasm: time('wasm'),
    pure: time('pure'),
    peers: times(peers),
    context: times(context),
    baseline,
    target,
    notes: [...notes],
  }
}
