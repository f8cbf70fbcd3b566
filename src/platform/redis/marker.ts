// The key on each master that says since when its data is whole. It never expires. Its times are by Redis's clock.
import { SealwireError } from '../../errors.js'
import { randomHex } from '../../internal/random.js'
import type { FenceDates } from './fence.js'
import { REVISION_LENGTH, type ServerState } from './server-state.js'

const VERSION = 1
/** After a loss, every node has this long to notice and write back what it knows. */
export const PAUSE_MS = 1200
/** A Redis that looks new may have been emptied. Nodes that knew it have this long to say so. */
export const NEW_STORE_WAIT_MS = 400
/** The most by which a node's clock may differ from Redis's. */
const CLOCK_TOLERANCE_MS = 55_000

export interface Marker {
  version: number
  /** Random. It names one stretch of time in which nothing was lost. */
  period: string
  startedAtMs: number
  followsLoss: boolean
  pausedUntilMs: number
  fence: FenceDates
  /** Absent if only nodes that are denied `INFO` have written the marker. */
  server?: Pick<ServerState, 'replicationId' | 'runId' | 'evictedKeys' | 'hasBacklog'>
  /** How many the master has had, how many answer now, and when one last went missing. */
  replicas: { expected: number; answering: number; missingSinceMs: number }
}

export function parseMarker(text: string): Marker | undefined {
  if (text === '') return undefined
  try {
    const marker = JSON.parse(text.slice(REVISION_LENGTH)) as Marker
    if (marker.version === VERSION) return marker
  } catch {
    // Refused below, like a newer version.
  }
  throw new SealwireError(
    'unsupported_store',
    `Sealwire's marker in Redis is not of version ${VERSION}: upgrade Sealwire`,
  )
}

export const formatMarker = (marker: Marker): string =>
  randomHex(REVISION_LENGTH / 2) + JSON.stringify(marker)

/** The later of Redis's time and this node's, since a Redis that is behind would set the fence too early. */
export const latestTime = (redisMs: number): number =>
  Math.min(Math.max(redisMs, Date.now()), redisMs + CLOCK_TOLERANCE_MS)

/** Why the server is no longer the one that the marker describes, if it is not. */
export function changeOfServer(
  { server }: Marker,
  state: ServerState,
  countsEvictions: boolean,
): string | undefined {
  if (!server || !state.hasInfo) return undefined
  // Redis also draws a new id when it makes or frees its backlog, as it does for a first replica or a backup.
  const isSameMaster =
    server.runId === state.runId && !state.wasPromoted && !(server.hasBacklog && state.hasBacklog)
  if (server.replicationId !== state.replicationId && !isSameMaster) return 'it restarted or failed over'
  return countsEvictions && server.evictedKeys !== state.evictedKeys ? 'it evicted keys' : undefined
}

export function newMarker(state: ServerState, previous: Marker | undefined): Marker {
  const { expected = 0, answering = 0, missingSinceMs = 0 } = previous?.replicas ?? {}
  const isSameServer = previous?.server?.replicationId === state.replicationId
  return {
    version: VERSION,
    period: randomHex(8),
    startedAtMs: state.nowMs,
    followsLoss: previous !== undefined,
    pausedUntilMs: state.nowMs + (previous ? PAUSE_MS : NEW_STORE_WAIT_MS),
    fence: { allMs: -1, senders: [] },
    // A master that came back without its replicas may have been replaced meanwhile, so they are still expected.
    // They did not leave it, so there is no promotion to wait for.
    replicas: isSameServer
      ? { expected, answering, missingSinceMs }
      : { expected, answering: 0, missingSinceMs: 0 },
  }
}

/** The marker, describing the server as it is now. */
export function withServer(marker: Marker, state: ServerState, countsEvictions: boolean): Marker {
  if (!state.hasInfo) return marker
  const { replicationId, runId, hasBacklog } = state
  const { expected, missingSinceMs } = marker.replicas
  const answering = state.replicaOffsets.length
  return {
    ...marker,
    server: { replicationId, runId, evictedKeys: countsEvictions ? state.evictedKeys : '', hasBacklog },
    replicas: {
      expected: Math.max(expected, answering),
      answering,
      missingSinceMs:
        answering < marker.replicas.answering ? state.nowMs : Math.min(missingSinceMs, state.nowMs),
    },
  }
}
