// Turns the contract into checks that any test runner can call.
import { optionChecker } from '../internal/option-names.js'
import { requireFunction, requireInteger } from '../internal/options.js'
import { type OpenStore, REPLAY_STORE_CONTRACT } from './replay-store-contract.js'

export interface ReplayStoreCheck {
  readonly name: string
  /** Rejects with an error that says what the store did wrong. */
  readonly run: () => Promise<void>
}

export interface ReplayStoreCheckOptions {
  /** How long the store may take to free an entry whose lease has ended. Default 3 seconds. */
  lapseTimeoutMs?: number
}

const checkOptionNames = /* @__PURE__ */ optionChecker<ReplayStoreCheckOptions>({
  lapseTimeoutMs: ['timeout', 'timeoutMs'],
})

/**
 * What every replay store must do. Each call of `open` stands for another node, and all must see the same entries.
 * The checks use random ids and the real time, so they can share a store with each other and with other users.
 *
 * @example
 * for (const { name, run } of replayStoreChecks(() => createMyStore(database))) test(name, run)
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
  return Object.entries(REPLAY_STORE_CONTRACT).map(([name, check]) => ({
    name,
    run: async () => check({ store: await open(), otherNode: await open(), lapseTimeoutMs }),
  }))
}
