import { sleep } from '../../internal/deadline.js'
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
import { type CallOptions, type DurableNamespace, type ShardOptions, Shards } from './shards.js'
import { type DurableState, SqlObject } from './sql-object.js'

/** What `createDurableReplayStore` takes. */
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
const FIRST_WAIT_MS = 20

/** The Durable Object that holds one shard of the replay store. Export it from the Worker, and bind it. */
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

/**
 * Makes a replay store on Durable Objects, which every isolate of a Worker shares. It does no I/O until it is used.
 *
 * @example
 * ```ts
 * import { createReceiver } from 'sealwire'
 * import { type DurableNamespace, createDurableReplayStore } from 'sealwire/cloudflare'
 *
 * export { ReplayObject } from 'sealwire/cloudflare' // bind it as REPLAY
 *
 * const receiverFor = (env: { REPLAY: DurableNamespace }) =>
 *   createReceiver({ id: 'worker', keys, replayCache: createDurableReplayStore(env.REPLAY) })
 * ```
 */
export function createDurableReplayStore(
  namespace: DurableNamespace,
  options: DurableReplayStoreOptions = {},
): Required<ReplayStore> {
  checkStoreOptions(options)
  const shards = new Shards(namespace, KIND, options)
  const senderCapacity = requireSenderCapacity(options.senderCapacity ?? 1_000_000)
  const send = (request: LedgerRequest, options?: CallOptions): Promise<ClaimStatus> =>
    shards.call(request.key, [request, senderCapacity] satisfies Message, options)

  /** A copy that meets an unconfirmed claim asks again, since the confirmation is usually on its way. */
  async function askUntilCertain(request: LedgerRequest): Promise<ClaimStatus> {
    let status = await send(request)
    for (let waitMs = FIRST_WAIT_MS; status === 'uncertain' && waitMs <= shards.timeoutMs / 4; waitMs *= 2) {
      await sleep(waitMs)
      status = await send(request)
    }
    return status
  }

  return {
    async claim(entry, nowMs, lease) {
      const request = ledgerRequest('claim', entry, nowMs, lease)
      request.token ??= randomHex(8)
      // The object cannot know whether its answer arrived. A lease settles that by its commit.
      request.needsConfirming = !lease
      let status: ClaimStatus
      try {
        status = await askUntilCertain(request)
      } catch {
        // The claim may have arrived. Unless it is released, the retry is `uncertain`.
        await send({ ...request, action: 'release' }).catch(() => {})
        return 'unavailable'
      }
      // The message is ours even if this fails. Its copies are then `uncertain`, and not `replayed`.
      if (status === 'claimed' && !lease) await send({ ...request, action: 'commit' }).catch(() => {})
      return status
    },
    commit: async (entry, nowMs, lease) =>
      void (await send(ledgerRequest('commit', entry, nowMs, lease), { waitsOutOverload: true })),
    renew: async (entry, nowMs, lease) =>
      (await send(ledgerRequest('renew', entry, nowMs, lease), { query: '?renew' })) === 'claimed',
    release: async (entry, nowMs, lease) => void (await send(ledgerRequest('release', entry, nowMs, lease))),
  }
}
