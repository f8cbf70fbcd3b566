import type { SealwireError } from '../../errors.js'
import type { ErrorHook } from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import type { ReplayStore } from '../../replay/store.js'
import { sleep } from './node-timers.js'

const PROBE_INTERVAL_MS = 400
const PROBE_LIFE_MS = 1000
/** A fault that comes and goes is still one incident. */
const PROBES_TO_END_INCIDENT = 5

/** A lease lapses by itself, and leaves no receipt behind. */
async function takesClaims(store: ReplayStore): Promise<boolean> {
  const [nowMs, token] = [Date.now(), randomHex(16)]
  const untilMs = nowMs + PROBE_LIFE_MS
  const entry = { sender: '#probe', messageId: token, nonce: '', timestampMs: nowMs, expiresAtMs: untilMs }
  return (await store.claim(entry, nowMs, { token, untilMs })) === 'claimed'
}

/** Knows whether a store takes claims, by making its own. It passes on each cause once in an incident. */
export class Readiness {
  readonly #onError: ErrorHook
  readonly #told = new Set<string>()
  /** Since the last failure. */
  #goodProbes = 0
  #isStopped = false

  constructor(onError: ErrorHook) {
    this.#onError = onError
  }

  get isReady(): boolean {
    return this.#goodProbes > 0 && !this.#isStopped
  }

  noteFailure(error: SealwireError): void {
    this.#goodProbes = 0
    const { code, message } = error
    // This one code stands for many causes.
    const cause = code === 'store_unavailable' ? message : code
    // Once something has been told, a timeout is only its symptom.
    const isKnown = code === 'timeout' ? this.#told.size > 0 : this.#told.has(cause)
    if (this.#isStopped || (isKnown && code !== 'store_lost_data')) return
    this.#told.add(cause)
    this.#onError(error)
  }

  /** Resolves after the first probe, and goes on until `stop`. */
  async watch(store: ReplayStore): Promise<void> {
    if (this.#isStopped) return
    this.#goodProbes = (await takesClaims(store)) ? this.#goodProbes + 1 : 0
    if (this.#goodProbes === PROBES_TO_END_INCIDENT) this.#told.clear()
    void sleep(PROBE_INTERVAL_MS).then(() => this.watch(store))
  }

  stop(): void {
    this.#isStopped = true
  }
}
