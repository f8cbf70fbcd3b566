// Asks those who choose the master whether a server is still their choice.
import type { ClusterView, OwnClient } from './client.js'
import type { Connection } from './connection.js'
import { readState } from './server-state.js'

/** `CLUSTER SLOTS`: the first slot, the last, and the master's host, port and id. */
type SlotRange = [unknown, unknown, unknown[]]

/** Sentinel takes ten seconds or more to make a replica of a master that it has replaced. */
const SENTINEL_DEMOTES_WITHIN_MS = 30_000
/** Each Sentinel subscribes to this channel on the servers that it manages. */
const COUNT_SENTINELS = `return redis.pcall('PUBSUB', 'NUMSUB', '__sentinel__:hello')[2] or 0`

/** Settles as soon as the result is known. A vote that fails counts against. */
function hasMajority(votes: Promise<boolean>[]): Promise<boolean> {
  return new Promise((resolve) => {
    let [ayes, noes] = [0, 0]
    function count(isAye: boolean): void {
      if (isAye ? ++ayes > votes.length / 2 : ++noes >= votes.length / 2) resolve(isAye)
    }
    for (const vote of votes) vote.then(count, () => count(false))
    if (votes.length === 0) resolve(false)
  })
}

function clusterVotes(cluster: ClusterView, slot: number): Promise<boolean>[] {
  const ownerIdIn = (reply: unknown): string =>
    String(
      (reply as SlotRange[]).find(([first, last]) => Number(first) <= slot && slot <= Number(last))![2][2],
    )
  const replies = cluster.askForSlots()
  const itsOwn = replies.get(cluster.ownerOf(slot) ?? '')
  return [...replies.values()].map(async (reply) => {
    const [theirs, own] = await Promise.all([reply, itsOwn])
    return ownerIdIn(theirs) === ownerIdIn(own)
  })
}

/** Without Sentinel or a Cluster, the one vote is where the client's address leads now. */
export async function isStillMaster(
  connection: Connection,
  { key, slot }: { key: string; slot: number },
  { replicationId, missingForMs }: { replicationId: string; missingForMs: number },
): Promise<boolean> {
  async function leadsToIt(opening: Promise<OwnClient>): Promise<boolean> {
    const client = await opening
    const state = await connection.inTime(readState(client, key)).finally(() => connection.close(client))
    return !state.isReplica && state.replicationId === replicationId
  }
  const { commands } = connection
  if (commands.cluster) return connection.inTime(hasMajority(clusterVotes(commands.cluster, slot)))
  // A client that is pointed straight at one of Sentinel's servers cannot ask, so it gives Sentinel time to act.
  if (!commands.usesSentinel && missingForMs < SENTINEL_DEMOTES_WITHIN_MS)
    if (Number(await connection.inTime(connection.evaluate(COUNT_SENTINELS, [], []))) > 0) return false
  const viaSentinels = commands.duplicatePerSentinel().map((client) => connection.connect(client))
  return hasMajority((viaSentinels.length > 0 ? viaSentinels : [connection.open(slot)]).map(leadsToIt))
}
