import { BoundedMap } from '../../internal/bounded-map.js'
import { MAX_ID_LENGTH } from '../../internal/limits.js'

export const MAX_OPEN_CALLS = 1024

/** Calls by sender and signed `messageId`: JSON-RPC ids repeat between callers, and between one caller's clients. */
export class OpenCalls {
  readonly #bySender = new Map<string, Map<AbortController, string>>()
  /** Over HTTP, a cancellation can overtake its request. */
  readonly #cancelled = new BoundedMap<string, true>(4096)

  /** Gives nothing if the sender has too many open. */
  add(sender: string, messageId: string): AbortController | undefined {
    const calls = this.#bySender.get(sender) ?? new Map<AbortController, string>()
    if (calls.size >= MAX_OPEN_CALLS) return undefined
    const call = new AbortController()
    this.#bySender.set(sender, calls.set(call, messageId))
    if (this.#cancelled.delete(JSON.stringify([sender, messageId]))) call.abort()
    return call
  }

  remove(sender: string, call: AbortController): void {
    const calls = this.#bySender.get(sender)!
    calls.delete(call)
    if (calls.size === 0) this.#bySender.delete(sender)
  }

  cancel(sender: string, messageId: string): void {
    for (const [call, openId] of this.#bySender.get(sender) ?? []) {
      if (openId === messageId) return call.abort()
    }
    if (messageId.length <= MAX_ID_LENGTH) this.#cancelled.set(JSON.stringify([sender, messageId]), true)
  }
}
