import { MAX_TTL_MS } from '../internal/limits.js'
import { isPending } from '../internal/maybe-promise.js'
import { optionChecker } from '../internal/option-names.js'
import { optionalFunction, requireFunction, requireInteger } from '../internal/options.js'
import { type Grant, LeaseKeeper, type RunningLease } from './lease-keeper.js'

/** What a lease's `run` takes. */
export interface RunOptions<Result = unknown> {
  /** How long the lease may last in all. Default: an hour, or `leaseMs` if that is longer. At most 24 hours. */
  maxLeaseMs?: number | undefined
  /** For a handler that can fail without throwing. Unless this gives `true`, the lease is released. */
  isSuccess?: ((result: Result) => boolean) | undefined
}

/** What came of running a handler under a lease. */
export type RunOutcome<Result> =
  | { status: 'handled'; result: Result }
  /** The handler succeeded, but the store could not record that. */
  | { status: 'uncommitted'; result: Result; error: unknown }
  /** The handler threw. */
  | { status: 'failed'; error: unknown }
  /** `isSuccess` refused the result. */
  | { status: 'failed'; result: Result }

/** A claim that lapses unless it is committed, so that a process that dies loses no message. */
export interface HeldLease {
  /** Whether the store cannot rule out that the message was handled before. */
  readonly mayBeRepeat: boolean
  /** Runs a handler and renews the lease meanwhile. Then it commits, or releases if the handler failed. */
  run<Result>(
    handler: (lease: RunningLease) => Result,
    options?: RunOptions<Awaited<Result>>,
  ): Promise<RunOutcome<Awaited<Result>>>
  /** Marks the message as handled. Rejects if the store cannot record that. */
  commit(): Promise<void>
  /** Lets the message be delivered again. It never rejects, since the lease lapses anyway. */
  release(): Promise<void>
}

const DEFAULT_MAX_LEASE_MS = 3_600_000

const checkRunOptions = /* @__PURE__ */ optionChecker<RunOptions>({
  maxLeaseMs: ['leaseMs', 'maxRunMs', 'timeoutMs'],
  isSuccess: [],
})

/** Throws unless `lease` and `run` would take these. Call it when your transport is set up. */
export function checkLeaseTerms(leaseMs: number, maxLeaseMs: number | undefined): void {
  const range = { max: MAX_TTL_MS, unit: 'milliseconds' }
  requireInteger('leaseMs', leaseMs, range)
  if (maxLeaseMs !== undefined) requireInteger('maxLeaseMs', maxLeaseMs, { ...range, min: leaseMs })
}

async function release({ store, entry, lease, now }: Grant): Promise<void> {
  try {
    await store.release(entry, now(), lease)
  } catch {
    // The lease lapses anyway.
  }
}

async function run<Result>(
  grant: Grant,
  mayBeRepeat: boolean,
  handler: (lease: RunningLease) => Result,
  options: RunOptions<Awaited<Result>> = {},
): Promise<RunOutcome<Awaited<Result>>> {
  checkRunOptions(options)
  requireFunction('handler', handler)
  const { store, entry, leaseMs, now } = grant
  const { maxLeaseMs } = options
  if (maxLeaseMs !== undefined) checkLeaseTerms(leaseMs, maxLeaseMs)
  const isSuccess = optionalFunction('isSuccess', options.isSuccess)
  const keeper = new LeaseKeeper(grant, mayBeRepeat, maxLeaseMs ?? Math.max(leaseMs, DEFAULT_MAX_LEASE_MS))

  // Only promises are awaited: the queue and webhook benchmarks measure this path.
  let result: Awaited<Result>
  try {
    const returned = handler(keeper)
    result = (isPending(returned) ? await keeper.keepDuring(returned) : returned) as Awaited<Result>
    if (isSuccess && isSuccess(result) !== true) {
      await release(grant)
      return { status: 'failed', result }
    }
  } catch (error) {
    await release(grant)
    return { status: 'failed', error }
  }
  try {
    const committed = store.commit(entry, now(), grant.lease)
    if (isPending(committed)) await committed
    return { status: 'handled', result }
  } catch (error) {
    return { status: 'uncommitted', result, error }
  }
}

/** Its members are plain properties, so that it can be spread into a result. */
export const holdLease = (grant: Grant, mayBeRepeat: boolean): HeldLease => ({
  mayBeRepeat,
  run: (handler, options) => run(grant, mayBeRepeat, handler, options),
  commit: async () => grant.store.commit(grant.entry, grant.now(), grant.lease),
  release: () => release(grant),
})
