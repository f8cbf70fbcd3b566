import { optionChecker } from '../../internal/option-names.js'
import { randomHex } from '../../internal/random.js'
import { CLOCK_GRACE_MS, requireSenderCapacity } from '../../replay/shared.js'
import {
  LEDGER_SCHEMA,
  LEDGER_VERSION,
  type LedgerRequest,
  applyRequests,
  ledgerRequest,
  sweepLedger,
} from '../../replay/sql-ledger.js'
import type { ClaimStatus, ReplayStore } from '../../replay/store.js'
import { type DurableNamespace, type ShardOptions, Shards } from './shards.js'
import { type DurableState, SqlObject } from './sql-object.js'

export interface DurableReplayStoreOptions extends ShardOptions {
  /** Entries for any one sender in each shard. Default one million. */
  senderCapacity?: number
}

const checkStoreOptions = /* @__PURE__ */ optionChecker<DurableReplayStoreOptions>({
  shards: ['shardCount', 'numShards'],
  timeoutMs: [],
  senderCapacity: ['capacity', 'maxEntries'],
})

type Message = [request: LedgerRequest, senderCapacity: number]

const KIND = 'replay'

/** One shard of the replay store. Export it from the Worker, and bind it. */
export class ReplayObject extends SqlObject<Message> {
  constructor(state: DurableState) {
    super(state, { kind: KIND, version: LEDGER_VERSION, schema: LEDGER_SCHEMA })
  }

  protected handle([request, senderCapacity]: Message): [ClaimStatus, number] {
    const [status] = applyRequests(this.sql, [request], senderCapacity)
    return [status!, Math.min(request.expiresAtMs, request.leasedUntilMs ?? Infinity) + CLOCK_GRACE_MS + 1]
  }

  protected cleanUp(nowMs: number): number | undefined {
    return sweepLedger(this.sql, nowMs)
  }
}

/** One verdict per message for every isolate, everywhere. It does no I/O until it is used. */
export function createDurableReplayStore(
  namespace: DurableNamespace,
  options: DurableReplayStoreOptions = {},
): ReplayStore {
  checkStoreOptions(options)
  const shards = new Shards(namespace, KIND, options)
  const senderCapacity = requireSenderCapacity(options.senderCapacity ?? 1_000_000)
  const send = (request: LedgerRequest): Promise<ClaimStatus> =>
    shards.call(request.key, [request, senderCapacity] satisfies Message)

  return {
    async claim(entry, nowMs, lease) {
      const request = ledgerRequest('claim', entry, nowMs, lease)
      request.token ??= randomHex(8)
      try {
        return await send(request)
      } catch {
        // The claim may have arrived, and would make the retry look like a replay.
        await send({ ...request, action: 'release' }).catch(() => {})
        return 'unavailable'
      }
    },
    commit: async (entry, nowMs, lease) => void (await send(ledgerRequest('commit', entry, nowMs, lease))),
    release: async (entry, nowMs, lease) => void (await send(ledgerRequest('release', entry, nowMs, lease))),
  }
}
