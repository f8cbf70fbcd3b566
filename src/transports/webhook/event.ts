import type { RunningLease } from '../../binding/index.js'
import type { Bytes } from '../../internal/bytes.js'

/** A verified webhook, as a handler gets it. */
export interface WebhookEvent extends RunningLease {
  /** Always from signed data. For GitHub it is the SHA-256 of the body, not the delivery id. */
  id: string
  /** The attempt's signed time. For GitHub, which signs none, the time of arrival. */
  timestampMs: number
  /** The raw bytes that were signed. */
  body: Bytes
}

const LEASE = /* @__PURE__ */ Symbol('lease')

// One getter serves every event, because engines make an object with a getter of its own slow.
const SIGNAL = {
  get(this: { [LEASE]: RunningLease }): AbortSignal {
    return this[LEASE].signal
  },
}

/** The event is a plain object and its signal is not enumerable, so that it can be cloned or put on a queue. */
export function eventOf(id: string, timestampMs: number, body: Bytes, lease: RunningLease): WebhookEvent {
  const event = { id, timestampMs, body, mayBeRepeat: lease.mayBeRepeat, [LEASE]: lease }
  return Object.defineProperty(event, 'signal', SIGNAL) as typeof event & RunningLease
}
