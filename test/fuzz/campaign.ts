import { inspect } from 'node:util'
import { SealwireError, useBackend } from '../../src/index.js'
import { mutate } from './mutate.js'
import { Random } from './random.js'
import { POISONS, coreFault, poisonScratch } from './watched-core.js'

export interface Target {
  name: string
  /** Its share of a campaign's cases. */
  weight: number
  /** Valid inputs, before `mend`. */
  samples: readonly Buffer[]
  /** What to insert, in place of the usual tokens. */
  tokens?: readonly Buffer[]
  /** Puts checksums or an encoding around the mutated bytes, so that they reach the parser behind. */
  mend?(bytes: Buffer): Buffer
  /** A refusal is `undefined`, `{ ok: false }` or, where `mayThrow` is set, a coded error. */
  run(input: Buffer): unknown
  mayThrow?: boolean
  /** Set where the core plays no part, so that one run is enough. */
  skipsCore?: boolean
  /** Says what is wrong with a result, if anything. */
  judge?(result: any, input: Buffer): string | false | undefined
}

export interface Find {
  index: number
  input: Buffer
  problem: string
}

class Thrown {
  constructor(readonly error: any) {}
}

/** Several times faster than `isDeepStrictEqual`, which would take most of a campaign's time. */
export function same(left: any, right: any): boolean {
  if (typeof left !== 'object' || typeof right !== 'object' || !left || !right) return Object.is(left, right)
  if (left instanceof Uint8Array) return right instanceof Uint8Array && Buffer.compare(left, right) === 0
  if (left instanceof Error && left.message !== right.message) return false
  const keys = Object.keys(left)
  return keys.length === Object.keys(right).length && keys.every((key) => same(left[key], right[key]))
}

const show = (value: unknown) =>
  inspect(value, { depth: 5, maxStringLength: 300, breakLength: Infinity, compact: true })

function attempt(target: Target, input: Buffer): unknown {
  try {
    const result = target.run(input)
    return result instanceof Promise ? result.catch((error) => new Thrown(error)) : result
  } catch (error) {
    return new Thrown(error)
  }
}

const isAccepted = (result: any): boolean =>
  Array.isArray(result)
    ? result.some(isAccepted)
    : result !== undefined && !(result instanceof Thrown) && result?.ok !== false

function resultFault(target: Target, result: unknown, input: Buffer): string | false | undefined {
  if (!(result instanceof Thrown)) return target.judge?.(result, input)
  if (!target.mayThrow) return `It threw where a result is promised: ${show(result.error)}`
  return !(result.error instanceof SealwireError) && `It threw an error without a code: ${show(result.error)}`
}

/** Runs one input on the twin, and on the core under each poison. */
export async function examine(target: Target, input: Buffer, poisons: readonly number[]) {
  useBackend('pure')
  let expected = attempt(target, input)
  if (expected instanceof Promise) expected = await expected
  useBackend('wasm')
  let problem = resultFault(target, expected, input)
  const results = []
  for (const poison of target.skipsCore ? [] : poisons) {
    poisonScratch(poison)
    const result = attempt(target, input)
    results.push(result instanceof Promise ? await result : result)
    problem ||= coreFault()
  }
  const odd = results.findIndex((result) => !same(result, expected))
  if (odd >= 0) {
    problem ||= results.every((result) => same(result, results[0]))
      ? `The backends disagree: pure ${show(expected)}, wasm ${show(results[odd])}`
      : `The result depends on stale memory: ${show(results)}`
  }
  return { accepted: isAccepted(expected), problem: problem || undefined }
}

const MAX_FINDS = 3

/** A case depends only on the seed and its index, so it can be repeated alone. */
export async function runCampaign(target: Target, { seed = 1, from = 0, cases = 1000 }) {
  const tally = { cases: 0, accepted: 0, finds: [] as Find[] }
  for (let index = from; index < from + cases && tally.finds.length < MAX_FINDS; index++) {
    const random = new Random(seed, index)
    const mutated = mutate(random, target.samples, target.tokens)
    const input = target.mend?.(mutated) ?? mutated
    const first = random.below(POISONS.length)
    const second = (first + 1 + random.below(POISONS.length - 1)) % POISONS.length
    const { accepted, problem } = await examine(target, input, [POISONS[first]!, POISONS[second]!])
    tally.cases++
    if (accepted) tally.accepted++
    if (problem) tally.finds.push({ index, input, problem })
  }
  return tally
}
