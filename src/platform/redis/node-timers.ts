// Both Redis clients need Node's APIs, so these exist wherever a client does.

/** Runs after the I/O callbacks of this turn of the event loop. */
export function afterThisTurn(task: () => void): void {
  setImmediate(task)
}

/** Does not keep the process alive. */
export function inBackground(task: () => void, delayMs: number): void {
  setTimeout(task, delayMs).unref()
}

/** Does not keep the process alive. */
export const sleep = (delayMs: number): Promise<void> =>
  new Promise((resolve) => inBackground(resolve, delayMs))
