import { MAX_JOB_AGE_MS } from '../../internal/limits.js'
import { optionChecker } from '../../internal/option-names.js'
import {
  type Revocation,
  type RevocationCacheOptions,
  type RevocationStore,
  createSharedRevocationStore,
} from '../../keys/revocation-store.js'
import { CLOCK_GRACE_MS } from '../../replay/shared.js'
import { type DurableNamespace, type ShardOptions, Shards } from './shards.js'
import { type DurableState, SqlObject } from './sql-object.js'

/**
 * What `createDurableRevocationStore` takes. There is no `shards` option: changing the number would hide existing
 * revocations, and the cache keeps the load low.
 */
export type DurableRevocationStoreOptions = Pick<ShardOptions, 'timeoutMs'> & RevocationCacheOptions

const checkStoreOptions = /* @__PURE__ */ optionChecker<DurableRevocationStoreOptions>({
  timeoutMs: [],
  cacheMs: ['cacheTtlMs', 'ttlMs'],
  now: ['clock'],
})

interface Message {
  sender: string
  added?: Revocation
}

const KIND = 'revocation'
// Names are stored percent-encoded, so that any text compares exactly.
const SCHEMA = `CREATE TABLE revocations (
  sender TEXT, key_id TEXT, fingerprint TEXT, until INTEGER NOT NULL, PRIMARY KEY (sender, key_id, fingerprint)
) WITHOUT ROWID`

/** workerd refuses an alarm that is centuries away. */
const LATEST_ALARM_MS = Date.UTC(2150, 0)

/** A lapsed revocation still applies to a delayed job that was signed while it held. */
const KEPT_AFTER_LAPSE_MS = MAX_JOB_AGE_MS + CLOCK_GRACE_MS

const cleanUpTime = (untilMs: number | null): number | undefined =>
  untilMs === null || untilMs > LATEST_ALARM_MS ? undefined : untilMs + KEPT_AFTER_LAPSE_MS

/** The Durable Object that holds one shard of the revocation store. Export it from the Worker, and bind it. */
export class RevocationObject extends SqlObject<Message> {
  constructor(state: DurableState) {
    super(state, { kind: KIND, version: 1, schema: SCHEMA })
  }

  protected handle({ sender, added }: Message): [Revocation[], number | undefined] {
    const name = encodeURIComponent(sender)
    if (added) {
      this.sql.write(
        'INSERT INTO revocations VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET until = max(until, excluded.until)',
        name,
        encodeURIComponent(added.keyId),
        added.fingerprint,
        added.untilMs,
      )
      return [[], cleanUpTime(added.untilMs)]
    }
    const rows = this.sql.read('SELECT key_id, fingerprint, until FROM revocations WHERE sender = ?', name)
    const revocations = (rows as [string, string, number][]).map(([keyId, fingerprint, untilMs]) => ({
      keyId: decodeURIComponent(keyId),
      fingerprint,
      untilMs,
    }))
    return [revocations, undefined]
  }

  protected cleanUp(nowMs: number): number | undefined {
    this.sql.write('DELETE FROM revocations WHERE until <= ?', nowMs - KEPT_AFTER_LAPSE_MS)
    const [[soonestMs]] = this.sql.read('SELECT min(until) FROM revocations') as [[number | null]]
    return cleanUpTime(soonestMs)
  }
}

/**
 * Makes a revocation store on Durable Objects, which every isolate of a Worker shares. Reads are cached, and reject
 * when the object cannot be asked.
 */
export function createDurableRevocationStore(
  namespace: DurableNamespace,
  options: DurableRevocationStoreOptions = {},
): RevocationStore {
  checkStoreOptions(options)
  const shards = new Shards(namespace, KIND, { timeoutMs: options.timeoutMs })
  const send = (message: Message): Promise<Revocation[]> =>
    shards.call(message.sender, message, { waitsOutOverload: message.added !== undefined })
  return createSharedRevocationStore(
    {
      read: (sender) => send({ sender }),
      write: async (sender, added) => void (await send({ sender, added })),
    },
    options,
    shards.timeoutMs,
  )
}
