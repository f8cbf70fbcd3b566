// A claim in Redis does not show that its node heard the reply and accepted the message. So each batch is followed by
// a receipt, and only a claim with a receipt makes a copy `replayed`.
import { BoundedMap } from '../../internal/bounded-map.js'
import { sleep } from './node-timers.js'
import { LIFE_SLACK_MS, type Write } from './write-script.js'
import type { Writer } from './writer.js'

const RECEIPTS_REMEMBERED = 1024
const LONGEST_WAIT_MS = 2000
const FIRST_RETRY_MS = 2

/** The keys that the batch took without accepting their messages. */
type Receipt = readonly string[]

const keyOf = (token: string): string => `#sealwire:receipt:${token}`

export class Receipts {
  readonly #writer: Writer
  readonly #waitMs: number
  readonly #known = new BoundedMap<string, Receipt>(RECEIPTS_REMEMBERED)
  readonly #awaited = new Map<string, Promise<Receipt | undefined>>()
  /** Of the batch that is being settled: the accepted claim that lives longest, and the keys of the refused. */
  #longest: Write | undefined
  #refused: string[] = []

  constructor(writer: Writer, timeoutMs: number) {
    this.#writer = writer
    this.#waitMs = Math.min(timeoutMs / 2, LONGEST_WAIT_MS)
  }

  note(claim: Write, isAccepted: boolean): void {
    if (!isAccepted) this.#refused.push(claim.key)
    else if (!this.#longest || claim.holdMs > this.#longest.holdMs) this.#longest = claim
  }

  /** The write that stores the receipt for what has been noted, unless nothing was accepted. */
  issue(token: string): Write | undefined {
    const [longest, refused] = [this.#longest, this.#refused]
    this.#longest = undefined
    this.#refused = []
    if (!longest) return undefined
    this.#known.set(token, refused)
    const { sender, nowMs } = longest
    const holdMs = longest.holdMs + LIFE_SLACK_MS
    return { action: 'set', key: keyOf(token), value: JSON.stringify(refused), sender, nowMs, holdMs }
  }

  /** Waits briefly for the receipt. Rejects if Redis cannot be asked. */
  async showsAccepted(token: string, key: string): Promise<boolean> {
    if (!this.#known.has(token) && !this.#awaited.has(token))
      this.#awaited.set(
        token,
        this.#waitFor(token).finally(() => this.#awaited.delete(token)),
      )
    const receipt = this.#known.get(token) ?? (await this.#awaited.get(token))
    return receipt !== undefined && !receipt.includes(key)
  }

  async #waitFor(token: string): Promise<Receipt | undefined> {
    const read: Write = { action: 'get', key: keyOf(token), value: '', sender: '', nowMs: 0, holdMs: 0 }
    const deadline = performance.now() + this.#waitMs
    for (let delayMs = FIRST_RETRY_MS; ; delayMs *= 2) {
      const leftMs = deadline - performance.now()
      const outcome = await this.#writer.run(read)
      if (outcome && typeof outcome === 'string') this.#known.set(token, JSON.parse(outcome) as Receipt)
      if (this.#known.has(token)) return this.#known.get(token)
      if (outcome instanceof Error) throw outcome
      if (leftMs <= 0) return undefined
      await sleep(Math.min(delayMs, leftMs))
    }
  }
}
