// Both Redis clients need Node's APIs, so these exist wherever a client does.
import { backgroundTimer } from '../../internal/deadline.js'

/** Runs after the I/O callbacks of this turn of the event loop. */
export function afterThisTurn(task: () => void): void {
  setImmediate(task)
}

/** Runs in the next turn, after whatever the promises that are settling now go on to schedule for it. */
export function lastInNextTurn(task: () => void): void {
  queueMicrotask(() => process.nextTick(afterThisTurn, task))
}

/** Does not keep the process alive. */
export const sleep = (delayMs: number): Promise<void> =>
  new Promise((resolve) => backgroundTimer(resolve, delayMs))
