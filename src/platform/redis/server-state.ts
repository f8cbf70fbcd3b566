// What a master says about itself. Scripts read it, so that it is of the same instant as their other work.
import type { Evaluate } from './client.js'

/** A marker starts with a random revision of this length, which changes with every write. */
export const REVISION_LENGTH = 16
/** Replicas report once a second. */
const LONGEST_LAG_SECONDS = 2
/** A write of the marker that was held up for longer is out of date, and is dropped. */
const WRITE_WITHIN_MS = 2000

/** Lua. `summary` changes with anything that bears on whether claims are safe. It starts with the replication id. */
export const STATE_FUNCTIONS = `local function info(section)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and text or ''
end
local function field(text, name)
  local _, colon = text:find('\\n' .. name .. ':', 1, true)
  return colon and text:match('^[^\\r]*', colon + 1) or ''
end
local function summary(replication, marker)
  local online = field(replication, 'connected_slaves')
  if online ~= '0' then online = select(2, replication:gsub('state=online', '')) end
  return table.concat({field(replication, 'master_replid'), field(replication, 'role'),
    field(info('stats'), 'evicted_keys'), online, (marker or ''):sub(1, ${REVISION_LENGTH})}, ' ')
end`

const READ = `${STATE_FUNCTIONS}
local time, marker = redis.call('TIME'), redis.call('GET', KEYS[1]) or ''
local now = time[1] * 1000 + math.floor(time[2] / 1000)
if ARGV[1] and marker:sub(1, ${REVISION_LENGTH}) == ARGV[1] and now <= tonumber(ARGV[3]) then
  redis.call('SET', KEYS[1], ARGV[2])
  marker = ARGV[2]
end
local replication = info('replication')
return {summary(replication, marker), marker, now, replication,
  field(info('memory'), 'maxmemory_policy'), field(info('server'), 'run_id')}`

export interface Replication {
  /** Names this master's history. It changes on a restart and on a promotion. */
  replicationId: string
  offset: number
  /** How far each replica that is answering has got. */
  replicaOffsets: number[]
  hasBacklog: boolean
  wasPromoted: boolean
}

/** Texts that Redis does not give are empty. */
export interface ServerState extends Replication {
  summary: string
  marker: string
  /** By Redis's clock. */
  nowMs: number
  hasInfo: boolean
  isReplica: boolean
  evictedKeys: string
  policy: string
  runId: string
}

export const replicationIdOf = (summary: string): string => summary.split(' ', 1)[0]!

export function parseReplication(text: string): Replication {
  // Redis takes the lag from two clocks, so around a full second it can be -1.
  const replicas = [...text.matchAll(/^slave\d+:.*state=online,offset=(\d+),lag=(-?\d+)/gm)]
  return {
    replicationId: /^master_replid:(\w+)/m.exec(text)?.[1] ?? '',
    offset: Number(/^master_repl_offset:(\d+)/m.exec(text)?.[1]),
    replicaOffsets: replicas
      .filter(([, , lag]) => Number(lag) <= LONGEST_LAG_SECONDS)
      .map(([, offset]) => Number(offset)),
    hasBacklog: text.includes('repl_backlog_active:1'),
    wasPromoted: !text.includes('second_repl_offset:-1'),
  }
}

/** With `write`, first replaces the marker, unless it has changed since the state in `write.after`. */
export async function readState(
  server: { evaluate: Evaluate },
  markerKey: string,
  write?: { marker: string; after: ServerState },
): Promise<ServerState> {
  const values = write
    ? [write.after.marker.slice(0, REVISION_LENGTH), write.marker, `${write.after.nowMs + WRITE_WITHIN_MS}`]
    : []
  const reply = (await server.evaluate(READ, [markerKey], values)) as unknown[]
  const [summary = '', marker = '', now, replication = '', policy = '', runId = ''] = reply.map(String)
  const [replicationId, role, evictedKeys = ''] = summary.split(' ')
  return {
    ...parseReplication(replication),
    summary,
    marker,
    nowMs: Number(now),
    hasInfo: replicationId !== '' && evictedKeys !== '',
    isReplica: role !== '' && role !== 'master',
    evictedKeys,
    policy,
    runId,
  }
}
