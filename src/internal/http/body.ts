import { SealwireError } from '../../errors.js'
import { type Bytes, NO_BYTES } from '../bytes.js'
import { type Fault, malformed, tooLarge } from '../fault.js'
import { requireInteger } from '../options.js'
import { readAtMost } from '../read-stream.js'

const LARGEST_BODY_BYTES = 2 ** 30

export const requireBodyLimit = (name: string, maxBytes: unknown): number =>
  requireInteger(name, maxBytes, { max: LARGEST_BODY_BYTES, unit: 'bytes' })

export const brokenBody = (): Fault => malformed('The body was cut short')

export const bodyConsumed = (fix: string): SealwireError =>
  new SealwireError('body_consumed', `The body was read before Sealwire could see its bytes: ${fix}`)

const retained = /* @__PURE__ */ new WeakMap<object, object[]>()

/** Keeps `held` alive as long as `owner`. Node's `fetch` cancels bodies and drops signals when it is collected. */
export function retain(owner: object, held: object): void {
  retained.set(owner, [...(retained.get(owner) ?? []), held])
}

/** A copy whose body can be read while the original's stays unread. */
export function cloneUnread<T extends Request | Response>(message: T): T {
  if (message.bodyUsed || message.body?.locked)
    throw bodyConsumed('sign or verify first, and read it afterwards')
  const clone = message.clone() as T
  // Some versions of Node cancel a message's body when its clone is collected.
  retain(message, clone)
  return clone
}

/** Reads a body up to a limit, and leaves it for the next reader. */
export async function peekBody(message: Request | Response, maxBytes: number): Promise<Bytes | Fault> {
  if (!message.body) return NO_BYTES
  const copy = cloneUnread(message).body
  try {
    return (await readAtMost(copy, maxBytes)) ?? tooLarge(maxBytes)
  } catch {
    return brokenBody()
  }
}
