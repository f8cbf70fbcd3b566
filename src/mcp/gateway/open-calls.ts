// Counts each caller's open calls, and the bytes held for it: requests under way, and answers that it has yet to read.
import { BoundedMap } from '../../internal/bounded-map.js'
import type { Access } from './authority.js'
import { CALL_CANCELLED } from './answer.js'
import type { Stop } from './stop.js'

export const MAX_OPEN_CALLS = 1024

export interface OpenCall extends Access {
  messageId: string
  method: string
  stop: Stop
}

interface Account {
  /** A list, because the old tables of a busy `Set` keep ended calls alive until a full collection. */
  calls: OpenCall[]
  heldBytes: number
}

/** Calls go by sender and signed `messageId`: JSON-RPC ids repeat between callers, and between one caller's clients. */
export class OpenCalls {
  readonly #maxBytes: number
  readonly #accounts = new Map<string, Account>()
  /** Over HTTP, a cancellation can overtake its request. */
  readonly #cancelled = new BoundedMap<string, true>(4096)
  #heldBytes = 0

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  get all(): OpenCall[] {
    return [...this.#accounts.values()].flatMap(({ calls }) => calls)
  }

  /** One caller may fill half, so that it cannot shut out the others. The message that fills it may pass the limit. */
  hasRoom(sender: string): boolean {
    return (
      this.#heldBytes < this.#maxBytes && (this.#accounts.get(sender)?.heldBytes ?? 0) < this.#maxBytes / 2
    )
  }

  /** A negative number gives bytes back. */
  hold(sender: string, bytes: number): void {
    this.#heldBytes += bytes
    this.#update(sender, (account) => (account.heldBytes += bytes))
  }

  /** Gives `false` if the sender has too much open. */
  add(call: OpenCall, bytes: number): boolean {
    const { sender } = call.identity
    if (!this.hasRoom(sender) || this.#accounts.get(sender)?.calls.length === MAX_OPEN_CALLS) return false
    this.hold(sender, bytes)
    this.#update(sender, ({ calls }) => calls.push(call))
    if (this.#cancelled.size > 0 && this.#cancelled.delete(JSON.stringify([sender, call.messageId])))
      call.stop.request(CALL_CANCELLED)
    return true
  }

  remove(call: OpenCall, bytes: number): void {
    this.#update(call.identity.sender, ({ calls }) => calls.splice(calls.indexOf(call), 1))
    this.hold(call.identity.sender, -bytes)
  }

  cancel(sender: string, messageId: string): void {
    const call = this.#accounts.get(sender)?.calls.find((open) => open.messageId === messageId)
    if (call) call.stop.request(CALL_CANCELLED)
    else this.#cancelled.set(JSON.stringify([sender, messageId]), true)
  }

  #update(sender: string, change: (account: Account) => unknown): void {
    let account = this.#accounts.get(sender)
    if (!account) this.#accounts.set(sender, (account = { calls: [], heldBytes: 0 }))
    change(account)
    if (account.heldBytes === 0 && account.calls.length === 0) this.#accounts.delete(sender)
  }
}
