// Checks Ed25519 signatures on this thread, or in Node's thread pool when several are waiting. The trip to the pool
// would nearly double the time of a lone check.
import { type KeyObject, verify } from 'node:crypto'
import { setImmediate } from 'node:timers'
import { copyBytes } from '../../internal/bytes.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'

/** Runs a check that has waited. */
type Waiting = (isAlone: boolean) => void

/** The checks that came after the first in this turn of the event loop. */
let waiting: Waiting[] | undefined
let checksInPool = 0

function inPool(key: KeyObject, data: Uint8Array, signature: Uint8Array): Promise<boolean> {
  return new Promise((resolve, reject) => {
    // Node copies the bytes before it returns.
    verify(null, data, key, signature, (error, isValid) => {
      checksInPool--
      if (error) reject(error)
      else resolve(isValid)
    })
    checksInPool++
  })
}

function endTurn(): void {
  const checks = waiting!
  waiting = undefined
  for (const run of checks) run(checks.length === 1)
}

export function verifyEd25519(
  key: KeyObject,
  data: Uint8Array,
  signature: Uint8Array,
): MaybePromise<boolean> {
  if (checksInPool > 0) return inPool(key, data, signature)
  if (!waiting) {
    waiting = []
    setImmediate(endTurn)
    return verify(null, data, key, signature)
  }
  const [ownData, ownSignature] = [copyBytes(data), copyBytes(signature)]
  return new Promise<boolean>((resolve) => waiting!.push(resolve)).then((isAlone) =>
    isAlone ? verify(null, ownData, key, ownSignature) : inPool(key, ownData, ownSignature),
  )
}
