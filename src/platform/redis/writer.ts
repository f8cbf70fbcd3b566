import type { SealwireError } from '../../errors.js'
import type { Connection } from './connection.js'
import { afterThisTurn } from './node-timers.js'

/** 7h3's own value. No token equals it, so nothing releases it. */
export const COMMITTED = '1'
export const LEASE_PREFIX = 'lease:'

/** With a token as its value it is a claim, or a compare-and-delete. With `COMMITTED` it is a commit. */
export interface Write {
  key: string
  value: string
  sender: string
  nowMs: number
  /** How long the key lives. */
  holdMs: number
  isRelease: boolean
}

/** Nothing if the write took effect, the value that stood in a claim's way, or why there is no telling. */
export type Outcome = undefined | string | SealwireError

// A node whose clock is ahead of Redis's would ask for too short a life, so the difference is added.
const SCRIPT = `local held, ahead = {}, ARGV[1] - redis.call('TIME')[1] * 1000
for i, key in ipairs(KEYS) do
  local value, life = ARGV[2 * i], ARGV[2 * i + 1]
  if life == '' then
    if redis.call('GET', key) == value then redis.call('DEL', key) end
  else
    if ahead > 2000 and not value:find('^${LEASE_PREFIX}') then life = life + ahead end
    if value == '${COMMITTED}' then redis.call('SET', key, value, 'PX', life)
    elseif not redis.call('SET', key, value, 'NX', 'PX', life) then
      held[#held + 1] = {i - 1, redis.call('GET', key)}
    end
  end
end
return held`

/** Redis serves nobody else while a script runs. */
export const WRITES_PER_SCRIPT = 500

interface Queued {
  write: Write
  settle(outcome: Outcome): void
}

/** Sends the writes of one turn of the event loop together, and in order. */
export class Writer {
  readonly #connection: Connection
  readonly #onLateReply: (write: Write) => void
  #queue: Queued[] = []

  constructor(connection: Connection, onLateReply: (write: Write) => void) {
    this.#connection = connection
    this.#onLateReply = onLateReply
  }

  send(write: Write, settle: Queued['settle']): void {
    if (this.#queue.push({ write, settle }) === 1) afterThisTurn(() => this.#flush())
  }

  #flush(): void {
    const queue = this.#queue
    this.#queue = []
    // In a Cluster a script may touch only one slot. The scripts still leave without waiting for each other.
    const size = this.#connection.isCluster ? 1 : WRITES_PER_SCRIPT
    for (let start = 0; start < queue.length; start += size) this.#run(queue.slice(start, start + size))
  }

  #run(batch: Queued[]): void {
    const keys: string[] = []
    const values = ['']
    let latestMs = 0
    for (const { write } of batch) {
      keys.push(this.#connection.keyPrefix + write.key)
      values.push(write.value, write.isRelease ? '' : String(write.holdMs))
      latestMs = Math.max(latestMs, write.nowMs)
    }
    values[0] = String(Math.ceil(latestMs))

    this.#connection
      .run(SCRIPT, keys, values, () => batch.forEach(({ write }) => this.#onLateReply(write)))
      .then(
        (reply) => new Map((reply as unknown[][]).map(([index, value]) => [Number(index), String(value)])),
      )
      .then(
        (held) => batch.forEach(({ settle }, index) => settle(held.get(index))),
        (error: SealwireError) => batch.forEach(({ settle }) => settle(error)),
      )
  }
}
