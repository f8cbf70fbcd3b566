/** A request that a server is still working on. */
export interface OpenCall {
  readonly sender: string
  /** Whether the configuration now in force would admit it. */
  isAllowed(): boolean
  /** Ends it at once, with an answer if none has begun. */
  cut(reason: 'access_withdrawn' | 'shutting_down'): void
}

export const MAX_CALLS_PER_SENDER = 1024

/** Knows the open calls, so that they can be bounded, and ended by a reload or a shutdown. */
export class OpenCalls {
  /** Lists, because the old tables of a busy `Set` keep ended calls alive until a full collection. */
  readonly #bySender = new Map<string, OpenCall[]>()

  get size(): number {
    return this.#all().length
  }

  /** Gives `false` if the sender has too many already. */
  add(call: OpenCall): boolean {
    const calls = this.#bySender.get(call.sender) ?? []
    if (calls.length >= MAX_CALLS_PER_SENDER) return false
    calls.push(call)
    this.#bySender.set(call.sender, calls)
    return true
  }

  delete(call: OpenCall): void {
    const calls = this.#bySender.get(call.sender) ?? []
    const index = calls.indexOf(call)
    if (index >= 0) calls.splice(index, 1)
  }

  cutForbidden(): void {
    for (const call of this.#all()) if (!call.isAllowed()) call.cut('access_withdrawn')
  }

  cutAll(): void {
    for (const call of this.#all()) call.cut('shutting_down')
  }

  #all(): OpenCall[] {
    return [...this.#bySender.values()].flat()
  }
}
