import { SealwireError } from '../../../errors.js'
import type { MaybePromise } from '../../../internal/maybe-promise.js'
import { isRecord } from '../../../internal/options.js'
import { SerialQueue, throwUncaught } from '../../../internal/serial-queue.js'
import { type Rule, enforce, requireJson } from '../rules.js'

const PIN_VERSION = 1

/** Where approved identities are kept, as JSON text. A `Map` fits, and forgets on restart. */
export interface PinStore {
  /** Gives `undefined` or `null` only if there is no such pin, and throws if it cannot tell. */
  get(key: string): MaybePromise<string | null | undefined>
  set(key: string, pin: string): unknown
}

/** Gives `undefined` only if there is no pin. An unreadable pin throws, or an impostor could pair as a new peer. */
export async function readPin<T>(store: PinStore, key: string, rule: Rule): Promise<T | undefined> {
  try {
    const text = await store.get(key)
    if (text === undefined || text === null) return undefined
    const pin = requireJson(text.trim(), 'pin')
    if (isRecord(pin) && pin.version !== PIN_VERSION)
      throw new RangeError(`it is not of version ${PIN_VERSION}, and may need a newer Sealwire`)
    enforce(rule, pin, 'pin')
    return pin as T
  } catch (cause) {
    const detail = cause instanceof RangeError || cause instanceof SealwireError ? `: ${cause.message}` : ''
    throw new SealwireError('store_unavailable', `The pin ${key} cannot be read${detail}`, { cause })
  }
}

export async function writePin(store: PinStore, key: string, pin: object): Promise<void> {
  try {
    await store.set(key, JSON.stringify({ version: PIN_VERSION, ...pin }))
  } catch (cause) {
    throw new SealwireError('store_unavailable', `The pin ${key} cannot be written`, { cause })
  }
}

const queues = /* @__PURE__ */ new WeakMap<PinStore, SerialQueue>()

/** Runs one read-then-write of a store at a time. Otherwise two sockets could both find no pin, and both write one. */
export function withPinLock(store: PinStore, work: () => Promise<void>): Promise<void> {
  if (!queues.has(store)) queues.set(store, new SerialQueue(throwUncaught))
  return queues.get(store)!.run(work)
}
