import { SealwireError } from '../../errors.js'

const QUIET_MS = 60_000
/** What an operator has to hear of, unlike an outage, which shows in every refusal. */
const NOTEWORTHY: readonly string[] = [
  'store_lost_data',
  'store_evicts',
  'store_unverifiable',
  'store_not_master',
  'store_not_replicated',
  'unsupported_store',
]

/** The wording differs between a command and a script, and between versions of Redis. */
const ACL_DENIAL = /\bNOPERM |ACL failure in script|The user executing the script can't/
const ACL_ADVICE =
  "Redis's ACL denies a command or a key that the store needs. Allow EVAL, SET, GET, DEL, TIME and INFO on the keys " +
  'under keyPrefix. Add HGETALL, HMGET, HSET and HSETNX for revocations, WAIT, APPEND and PUBSUB NUMSUB with ' +
  'replicas, and EVALSHA and CLUSTER SLOTS on a Cluster'

export const isNoteworthy = ({ code }: SealwireError): boolean => NOTEWORTHY.includes(code)

export const notMaster = (): SealwireError =>
  new SealwireError(
    'store_not_master',
    'This Redis is a read-only replica, or a master that has been replaced',
  )

export function toStoreError(cause: unknown): SealwireError {
  if (cause instanceof SealwireError) return cause
  const reason = cause instanceof Error ? cause.message : 'no reason given'
  if (/\bREADONLY /.test(reason)) return notMaster()
  if (ACL_DENIAL.test(reason)) return new SealwireError('store_unavailable', ACL_ADVICE)
  const code = /\bOOM /.test(reason) ? 'store_full' : 'store_unavailable'
  // The client's own error is left out: it can carry the arguments of a command, such as AUTH.
  return new SealwireError(code, `Redis failed: ${reason}`)
}

/** Makes an `onDegraded` that passes on every loss, and each other noteworthy failure once a minute. */
export function onlyNoteworthy(report: (error: SealwireError) => unknown): (error: SealwireError) => void {
  const reportedAt = new Map<string, number>()
  return (error) => {
    const now = performance.now()
    if (!isNoteworthy(error) || now < (reportedAt.get(error.code) ?? -Infinity) + QUIET_MS) return
    if (error.code !== 'store_lost_data') reportedAt.set(error.code, now)
    report(error)
  }
}
