import { SealwireError } from '../../errors.js'
import { requireTimeout, withDeadline } from '../../internal/deadline.js'
import { invalidArgument, requireInteger } from '../../internal/options.js'

/** A Durable Object binding, described by shape. */
export interface DurableNamespace {
  idFromName(name: string): unknown
  get(id: never): {
    fetch(
      url: string,
      init: { method: string; body: string },
    ): Promise<{ status: number; text(): Promise<string> }>
  }
}

export interface ShardOptions {
  /** How many objects share the load. Default 16. Every Worker must use the same number. */
  shards?: number
  /** How long a call to an object may take. Default 5 seconds. */
  timeoutMs?: number
}

/** How an object says that its storage is of another kind or version. */
export const WRONG_FORMAT = 409

/** FNV-1a, with the high bits mixed in. It decides where entries are stored, so it can never change. */
function hash(text: string): number {
  let state = 0x811c9dc5
  for (let index = 0; index < text.length; index++)
    state = Math.imul(state ^ text.charCodeAt(index), 0x01000193)
  return (state ^ (state >>> 16)) >>> 0
}

/** Calls the object that owns a key. Nothing is kept between calls, since a stub belongs to one request. */
export class Shards {
  readonly timeoutMs: number
  readonly #namespace: DurableNamespace
  readonly #kind: string
  readonly #count: number

  constructor(namespace: DurableNamespace, kind: string, options: ShardOptions) {
    if (typeof namespace?.idFromName !== 'function')
      throw invalidArgument(
        'Pass a Durable Object binding: is it under durable_objects in the Wrangler configuration?',
      )
    this.timeoutMs = requireTimeout(options.timeoutMs ?? 5000)
    this.#namespace = namespace
    this.#kind = kind
    this.#count = requireInteger('shards', options.shards ?? 16, { max: 1024 })
  }

  call<T>(key: string, message: unknown): Promise<T> {
    return withDeadline(this.#exchange<T>(key, message), this.timeoutMs, 'The Durable Object')
  }

  async #exchange<T>(key: string, message: unknown): Promise<T> {
    const id = this.#namespace.idFromName(`${this.#kind}-${hash(key) % this.#count}`)
    let cause: unknown
    try {
      const init = { method: 'POST', body: JSON.stringify(message) }
      const response = await this.#namespace
        .get(id as never)
        .fetch(`https://sealwire.invalid/${this.#kind}`, init)
      const text = await response.text()
      if (response.status === 200) return JSON.parse(text) as T
      if (response.status === WRONG_FORMAT) throw new SealwireError('unsupported_store', text)
    } catch (error) {
      if (error instanceof SealwireError) throw error
      cause = error
    }
    throw new SealwireError('store_unavailable', 'The Durable Object failed', { cause })
  }
}
