// The one script that changes claims, and how writes are spelt for it.
import { STATE_FUNCTIONS } from './server-state.js'

/** 7h3's own value. No token equals it, so nothing releases it. */
export const COMMITTED = '1'
export const LEASE_PREFIX = 'lease:'

export interface Write {
  /** `release` and `renew` take effect only while the key holds `value`. */
  action: 'claim' | 'set' | 'release' | 'renew' | 'get'
  key: string
  /** Empty in a claim without a lease, until it gets the token of its batch. */
  value: string
  sender: string
  nowMs: number
  /** How long the key lives. */
  holdMs: number
}

/** Claims whose lives differ by less share one, rounded up, so that each costs only its key. */
export const LIFE_SLACK_MS = 1000

// KEYS: writes with three arguments each, then claims with none, then the marker unless this is a Cluster.
// ARGV: the node's time, the number of writes, the shared token and life, then action, value and life for each write.
// Reply: the server's summary, then an index and a value for each key that was not as the write needed it.
// A node whose clock is ahead of Redis's would ask for too short a life, so the difference is added.
export const WRITE_SCRIPT = `${STATE_FUNCTIONS}
local call, reply, count, ahead = redis.call, {''}, tonumber(ARGV[2]), ARGV[1] - redis.call('TIME')[1] * 1000
local function found(i, value) reply[#reply + 1] = i - 1 reply[#reply + 1] = value or '' end
local function lengthen(life) return ahead > 2000 and string.format('%.0f', life + ahead) or life end
local token, shared, listed = ARGV[3], lengthen(ARGV[4]), (#ARGV - 4) / 3
for i = 1, listed do
  local key, action, value, life = KEYS[i], ARGV[3 * i + 2], ARGV[3 * i + 3], ARGV[3 * i + 4]
  if not value:find('^${LEASE_PREFIX}') then life = lengthen(life) end
  if action == 'set' then call('SET', key, value, 'PX', life)
  elseif action ~= 'claim' or not call('SET', key, value, 'NX', 'PX', life) then
    local held = call('GET', key)
    if action == 'release' then if held == value then call('DEL', key) end
    elseif action == 'renew' and held == value then call('SET', key, value, 'PX', life)
    else found(i, held) end
  end
end
for i = listed + 1, count do
  if not call('SET', KEYS[i], token, 'NX', 'PX', shared) then found(i, call('GET', KEYS[i])) end
end
local replication, marker = info('replication'), KEYS[count + 1]
reply[1] = marker and summary(replication, call('GET', marker)) or field(replication, 'master_replid')
return reply`

export interface ScriptCall {
  keys: string[]
  values: string[]
  /** For each key, the position of its write. */
  order: number[]
}

export function spellWrites(writes: readonly Write[], keyPrefix: string, token: string): ScriptCall {
  const lifeMs = (writes.find(({ value }) => value === token)?.holdMs ?? 0) + LIFE_SLACK_MS / 2
  const values = ['', String(writes.length), token, String(lifeMs)]
  const listed: number[] = []
  const plain: number[] = []
  let latestMs = 0
  for (let index = 0; index < writes.length; index++) {
    const { action, value, holdMs, nowMs } = writes[index]!
    if (nowMs > latestMs) latestMs = nowMs
    if (action === 'claim' && value === token && holdMs <= lifeMs && holdMs > lifeMs - LIFE_SLACK_MS) {
      plain.push(index)
    } else {
      listed.push(index)
      values.push(action, value, String(holdMs))
    }
  }
  values[0] = String(Math.ceil(latestMs))
  const order = listed.concat(plain)
  return { keys: order.map((index) => keyPrefix + writes[index]!.key), values, order }
}

/** By the position of a write in its batch: the value that was found instead of the one that it needed. */
export type Found = Map<number, string>

/** Adds to `found`, and gives the server's summary. */
export function readReply(reply: unknown, order: readonly number[], found: Found): string {
  const [summary, ...pairs] = reply as unknown[]
  for (let at = 0; at < pairs.length; at += 2) found.set(order[Number(pairs[at])]!, String(pairs[at + 1]))
  return String(summary)
}
