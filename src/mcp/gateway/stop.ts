import type { Answer } from './answer.js'

/**
 * Ends a call early, with the answer that its caller gets. It is a promise and no `AbortSignal`, because on Workers
 * only a promise may cross from the request that cancels to the one that is cancelled.
 */
export class Stop {
  readonly stopped: Promise<Answer>
  answer: Answer | undefined
  #resolve!: (answer: Answer) => void

  constructor() {
    this.stopped = new Promise((resolve) => (this.#resolve = resolve))
  }

  request(answer: Answer): void {
    this.#resolve((this.answer ??= answer))
  }
}
