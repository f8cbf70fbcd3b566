import type { Contender } from './comparison.js'

export function check(condition: unknown): asserts condition {
  if (!condition) throw new Error('A contender gave a wrong result')
}

/** How many inputs of this size make a run of a few milliseconds. */
export const countFor = (bytes: number, most = 1024): number =>
  Math.max(1, Math.min(most, Math.floor(2 ** 21 / bytes)))

/** Runs a synchronous operation on each input. A falsy result counts as wrong, and `isRight` judges each once, untimed. */
export function eachOf<T>(
  setUp: () => {
    inputs: T[]
    operation(input: T): unknown
    isRight?(output: unknown, index: number, input: T): boolean
    operations?: number
  },
): Contender {
  return () => {
    const { inputs, operation, isRight, operations = 1 } = setUp()
    if (isRight) inputs.forEach((input, index) => check(isRight(operation(input), index, input)))
    return {
      operations: inputs.length * operations,
      run() {
        for (const input of inputs) check(operation(input))
      },
    }
  }
}

/** Keeps `width` operations in flight until every input is done. */
export async function inFlight<T>(
  width: number,
  inputs: T[],
  operation: (input: T) => Promise<unknown>,
): Promise<void> {
  let next = 0
  const lane = async (): Promise<void> => {
    while (next < inputs.length) check(await operation(inputs[next++]!))
  }
  await Promise.all(Array.from({ length: width }, lane))
}

/** As a socket would deliver it, rather than as a chain of pieces. */
export const flatten = (text: string): string => new TextDecoder().decode(new TextEncoder().encode(text))
