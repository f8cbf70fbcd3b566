import type { Verifier } from '../crypto/provider.js'
import { copyBytes } from '../internal/bytes.js'
import { type MaybePromise, isPending } from '../internal/maybe-promise.js'

/** Takes a signature by either key, and tries `first` first. */
export const either = (first: Verifier, second: Verifier): Verifier => ({
  verify(data, signature) {
    const verdict = first.verify(data, signature)
    const orSecond = (result: unknown): MaybePromise<boolean> =>
      result === true || second.verify(data, signature)
    if (!isPending(verdict)) return orSecond(verdict)
    // They may be views of the core's memory, which the next message overwrites.
    data = copyBytes(data)
    signature = copyBytes(signature)
    return verdict.then(orSecond, orSecond)
  },
})
