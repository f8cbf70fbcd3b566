// Turns the contract into checks that any test runner can call.
import { optionChecker } from '../internal/option-names.js'
import { optionalFunction, requireFunction, requireInteger } from '../internal/options.js'
import { REPLAY_STORE_CONTRACT } from './replay-store-contract.js'
import { lossContract } from './replay-store-loss.js'
import { RENEWAL_CONTRACT } from './replay-store-renewal.js'
import type { OpenStore } from './replay-store-steps.js'

/** One check of a replay store, for any test runner to call. */
export interface ReplayStoreCheck {
  readonly name: string
  /** Rejects with an error that says what the store did wrong. */
  readonly run: () => Promise<void>
}

/** What `replayStoreChecks` takes. */
export interface ReplayStoreCheckOptions {
  /** How long the store may take to free an entry whose lease has ended. Default 3 seconds. */
  lapseTimeoutMs?: number
  /**
   * Empties the store behind its nodes' backs, as a crash would. It adds checks that the store notices. Run the checks
   * one at a time then, on a store that nobody else uses.
   */
  lose?: () => unknown
  /** How long after `lose` the store may go on refusing fresh messages. Default 5 seconds. */
  recoveryTimeoutMs?: number
}

const checkOptionNames = /* @__PURE__ */ optionChecker<ReplayStoreCheckOptions>({
  lapseTimeoutMs: ['timeout', 'timeoutMs'],
  lose: ['flush', 'reset', 'clear'],
  recoveryTimeoutMs: [],
})

/**
 * Gives the checks that every replay store must pass. Each call of `open` stands for another node, and all must see
 * the same entries. The checks use random ids and the real time, so without `lose` they can share a store with other
 * users.
 *
 * @example
 * ```ts
 * import { test } from 'node:test'
 * import { replayStoreChecks } from 'sealwire/testing'
 *
 * for (const { name, run } of replayStoreChecks(() => replayCache)) test(name, run)
 * ```
 */
export function replayStoreChecks(
  open: OpenStore,
  options: ReplayStoreCheckOptions = {},
): ReplayStoreCheck[] {
  requireFunction('open', open)
  checkOptionNames(options)
  const lapseTimeoutMs = requireInteger('lapseTimeoutMs', options.lapseTimeoutMs ?? 3000, {
    unit: 'milliseconds',
  })
  const recoveryTimeoutMs = requireInteger('recoveryTimeoutMs', options.recoveryTimeoutMs ?? 5000, {
    unit: 'milliseconds',
  })
  const lose = optionalFunction('lose', options.lose)
  // Losses come last, since the other checks expect a store that is not recovering.
  const contract = {
    ...REPLAY_STORE_CONTRACT,
    ...RENEWAL_CONTRACT,
    ...(lose && lossContract(lose, recoveryTimeoutMs)),
  }
  return Object.entries(contract).map(([name, check]) => ({
    name,
    run: async () => check({ store: await open(), otherNode: await open(), lapseTimeoutMs }),
  }))
}
