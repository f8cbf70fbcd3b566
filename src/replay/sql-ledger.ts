// Replay state in SQLite, for both the embedded store and Durable Objects. Whatever the number of requests, they
// cost a few statements: rows travel as JSON.
import { CLOCK_GRACE_MS, isClaimed, replayKey } from './shared.js'
import type { ClaimStatus, Lease, ReplayEntry } from './store.js'

export const LEDGER_VERSION = 1
export const LEDGER_SCHEMA = `
  CREATE TABLE claims (key TEXT PRIMARY KEY, held_through INTEGER NOT NULL, leased INTEGER NOT NULL, token TEXT)
    WITHOUT ROWID;
  CREATE INDEX claims_by_expiry ON claims (held_through);
  CREATE TABLE senders (sender TEXT PRIMARY KEY, entries INTEGER NOT NULL, forgotten_through INTEGER NOT NULL)
    WITHOUT ROWID`

const ROWS_PER_SWEEP = 5000
const EXPIRED = `FROM claims WHERE held_through < ? ORDER BY held_through, key LIMIT ${ROWS_PER_SWEEP}`

export interface LedgerRequest {
  action: 'claim' | 'commit' | 'renew' | 'release'
  key: string
  nowMs: number
  expiresAtMs: number
  /** Names the claim, so that it can be released. */
  token?: string | undefined
  leasedUntilMs?: number | undefined
  /** The answer may get lost on its way, so the claim counts as accepted only once a commit follows. */
  needsConfirming?: boolean
  /** The store has lost claims, and this entry may have been among them. */
  mayBeLost?: boolean
}

export function ledgerRequest(
  action: LedgerRequest['action'],
  entry: ReplayEntry,
  nowMs: number,
  lease: Lease | undefined,
): LedgerRequest {
  const { expiresAtMs } = entry
  return {
    action,
    key: replayKey(entry),
    nowMs,
    expiresAtMs,
    token: lease?.token,
    leasedUntilMs: lease?.untilMs,
  }
}

export interface Sql {
  /** Gives each row as an array. */
  read(statement: string, ...values: (string | number)[]): unknown[]
  write(statement: string, ...values: (string | number)[]): void
}

/**
 * `state` is the column `leased`. Below zero, it marks a claim that was never confirmed, and so may or may not have
 * been accepted: it is then minus the end of the lease that was taken on top of it, or `UNCONFIRMED` without one.
 */
type ClaimRow = [key: string, heldThroughMs: number, state: number, token: string | null]
type SenderRow = [sender: string, entries: number, forgottenThroughMs: number]

const COMMITTED = 0
const LEASED = 1
const UNCONFIRMED = -1

const senderOf = (key: string): string => key.slice(0, key.indexOf('|'))

const isUnconfirmed = (row: ClaimRow | undefined): row is ClaimRow => row !== undefined && row[2] < 0

function leaseEndOf(row: ClaimRow | undefined): number | undefined {
  if (row?.[2] === LEASED) return row[1]
  return row && row[2] < UNCONFIRMED ? -row[2] : undefined
}

function verdict(
  { nowMs, expiresAtMs, leasedUntilMs, mayBeLost }: LedgerRequest,
  held: ClaimRow | undefined,
  [, entries, forgottenThroughMs]: SenderRow,
  senderCapacity: number,
): ClaimStatus {
  if (held?.[2] === COMMITTED) return 'replayed'
  // The caller's clock is so far behind that the message may have been seen and since forgotten. It may also be
  // new, and a queue drops a replay as handled.
  if (expiresAtMs <= forgottenThroughMs) return 'unavailable'
  if (nowMs <= (leaseEndOf(held) ?? -1)) return 'leased'
  const isUncertain = mayBeLost === true || isUnconfirmed(held)
  if (isUncertain && leasedUntilMs === undefined) return 'uncertain'
  if (!held && entries >= senderCapacity) return 'full'
  return isUncertain ? 'claimed_uncertain' : 'claimed'
}

function claimedRow(request: LedgerRequest, held: ClaimRow | undefined): ClaimRow {
  const { key, expiresAtMs, token = null, leasedUntilMs, needsConfirming } = request
  if (leasedUntilMs === undefined) return [key, expiresAtMs, needsConfirming ? UNCONFIRMED : COMMITTED, token]
  return isUnconfirmed(held) ? [key, held[1], -leasedUntilMs, token] : [key, leasedUntilMs, LEASED, token]
}

/** Gives the answer to a request, and the entry's row after it. */
function decide(
  request: LedgerRequest,
  held: ClaimRow | undefined,
  sender: SenderRow,
  senderCapacity: number,
): [ClaimStatus, ClaimRow | undefined] {
  const { action, key, token } = request
  if (action === 'claim') {
    const status = verdict(request, held, sender, senderCapacity)
    return [status, isClaimed(status) ? claimedRow(request, held) : held]
  }
  if (action === 'commit') return ['claimed', [key, request.expiresAtMs, COMMITTED, null]]
  const isOwn = held !== undefined && held[3] === token
  const isLeased = leaseEndOf(held) !== undefined
  if (action === 'renew') return isOwn && isLeased ? ['claimed', claimedRow(request, held)] : ['leased', held]
  if (!isOwn) return ['claimed', held]
  // The end of a lease does not settle what became of the claim beneath it.
  return ['claimed', isLeased && isUnconfirmed(held) ? [key, held[1], UNCONFIRMED, null] : undefined]
}

function load<Row extends ClaimRow | SenderRow>(sql: Sql, source: string, ids: string[]): Map<string, Row> {
  const rows = sql.read(
    `SELECT t.* FROM json_each(?) AS wanted CROSS JOIN ${source} = wanted.value`,
    JSON.stringify(ids),
  )
  return new Map((rows as Row[]).map((row) => [row[0], row]))
}

/**
 * Applies requests in order. Call it inside a transaction. A commit or a release always gives `claimed`, and a
 * renewal does if the lease was still its own.
 */
export function applyRequests(sql: Sql, requests: LedgerRequest[], senderCapacity: number): ClaimStatus[] {
  const keys = requests.map(({ key }) => key)
  const names = keys.map(senderOf)
  const claims = load<ClaimRow>(sql, 'claims AS t ON t.key', keys)
  const senders = load<SenderRow>(sql, 'senders AS t ON t.sender', [...new Set(names)])
  const written = new Set<ClaimRow>()
  const released: string[] = []

  const statuses = requests.map((request, index): ClaimStatus => {
    const name = names[index]!
    if (!senders.has(name)) senders.set(name, [name, 0, -1])
    const sender = senders.get(name)!
    const held = claims.get(request.key)
    const [status, row] = decide(request, held, sender, senderCapacity)
    if (row === held) return status
    if (held) {
      written.delete(held)
      sender[1]--
    }
    if (row) {
      claims.set(request.key, row)
      written.add(row)
      sender[1]++
    } else {
      claims.delete(request.key)
      released.push(request.key)
    }
    return status
  })

  if (released.length > 0)
    sql.write('DELETE FROM claims WHERE key IN (SELECT value FROM json_each(?))', JSON.stringify(released))
  if (released.length + written.size === 0) return statuses
  sql.write(
    'REPLACE INTO claims SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?)',
    JSON.stringify([...written]),
  )
  sql.write(
    'REPLACE INTO senders SELECT value ->> 0, value ->> 1, value ->> 2 FROM json_each(?)',
    JSON.stringify([...senders.values()]),
  )
  return statuses
}

/** Drops some of what has expired, inside a transaction. Gives the instant at which there is more to drop, if any. */
export function sweepLedger(sql: Sql, nowMs: number): number | undefined {
  const cutoffMs = nowMs - CLOCK_GRACE_MS
  sql.write(
    `UPDATE senders SET entries = entries - dropped, forgotten_through = max(forgotten_through, latest)
     FROM (
       SELECT substr(key, 1, instr(key, '|') - 1) AS name, count(*) AS dropped,
         max(CASE WHEN leased = ${LEASED} THEN -1 ELSE held_through END) AS latest
       FROM (SELECT * ${EXPIRED}) GROUP BY name
     ) WHERE sender = name`,
    cutoffMs,
  )
  sql.write(`DELETE FROM claims WHERE key IN (SELECT key ${EXPIRED})`, cutoffMs)
  const [[soonestMs]] = sql.read('SELECT min(held_through) FROM claims') as [[number | null]]
  return soonestMs === null ? undefined : soonestMs + CLOCK_GRACE_MS + 1
}
