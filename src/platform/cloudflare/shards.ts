import { SealwireError } from '../../errors.js'
import { requireTimeout, sleep, withDeadline } from '../../internal/deadline.js'
import { placementHash } from '../../internal/fnv.js'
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

export interface CallOptions {
  /** For a write that must not be dropped. Other calls fail at once while their object is left alone. */
  waitsOutOverload?: boolean
  /** Objects of 0.1.0 refuse a URL with a query, so give one with a message that they would misread. */
  query?: string
}

/** An overloaded object is left alone for once to twice this long: more calls would keep it overloaded. */
const OVERLOAD_PAUSE_MS = 500

/** Until when each object is left alone. By binding, since many Workers make a store for each request. */
const pausesByNamespace = /* @__PURE__ */ new WeakMap<DurableNamespace, Map<string, number>>()

const isOverload = (error: unknown): boolean =>
  (error as { overloaded?: unknown } | undefined)?.overloaded === true

/** How an object says that its storage is of another kind or version. */
export const WRONG_FORMAT = 409

/** Calls the object that owns a key. No stub is kept between calls, since it belongs to one request. */
export class Shards {
  readonly timeoutMs: number
  readonly #namespace: DurableNamespace
  readonly #kind: string
  readonly #count: number
  readonly #pauses: Map<string, number>

  constructor(namespace: DurableNamespace, kind: string, options: ShardOptions) {
    if (typeof namespace?.idFromName !== 'function')
      throw invalidArgument(
        'Pass a Durable Object binding: is it under durable_objects in the Wrangler configuration?',
      )
    this.timeoutMs = requireTimeout(options.timeoutMs ?? 5000)
    this.#namespace = namespace
    this.#kind = kind
    this.#count = requireInteger('shards', options.shards ?? 16, { max: 1024 })
    this.#pauses = pausesByNamespace.get(namespace) ?? new Map<string, number>()
    pausesByNamespace.set(namespace, this.#pauses)
  }

  call<T>(key: string, message: unknown, options: CallOptions = {}): Promise<T> {
    const name = `${this.#kind}-${placementHash(key) % this.#count}`
    const pauseMs = Math.min((this.#pauses.get(name) ?? 0) - Date.now(), 2 * OVERLOAD_PAUSE_MS)
    const send = (): Promise<T> =>
      withDeadline(
        this.#exchange<T>(name, message, options.query ?? ''),
        this.timeoutMs,
        'The Durable Object',
      )
    if (pauseMs <= 0) return send()
    if (options.waitsOutOverload) return sleep(pauseMs).then(send)
    return Promise.reject(new SealwireError('store_unavailable', 'The Durable Object is overloaded'))
  }

  async #exchange<T>(name: string, message: unknown, query: string): Promise<T> {
    const id = this.#namespace.idFromName(name)
    let cause: unknown
    try {
      const init = { method: 'POST', body: JSON.stringify(message) }
      const response = await this.#namespace
        .get(id as never)
        .fetch(`https://sealwire.invalid/${this.#kind}${query}`, init)
      const text = await response.text()
      if (response.status === 200) return JSON.parse(text) as T
      if (response.status === WRONG_FORMAT) throw new SealwireError('unsupported_store', text)
    } catch (error) {
      if (error instanceof SealwireError) throw error
      // The pause varies, so that isolates do not all come back together.
      if (isOverload(error)) this.#pauses.set(name, Date.now() + OVERLOAD_PAUSE_MS * (1 + Math.random()))
      cause = error
    }
    throw new SealwireError('store_unavailable', 'The Durable Object failed', { cause })
  }
}
