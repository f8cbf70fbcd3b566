// Set FAULT_SEED and FAULT_ROUNDS to try other sequences, or longer ones.
import { setTimeout as sleep } from 'node:timers/promises'
import { expect, onTestFinished, test } from 'vitest'
import { findProgram } from '../../support/programs.js'
import { HOST, replicated, startRedis, startReplica } from '../redis-server.js'
import { PACKAGES, clientOf, openNode, stopAfterTest } from './nodes.js'
import { startRelay } from './relay.js'
import { seeded, startTraffic } from './traffic.js'

const SEED = Number(process.env.FAULT_SEED ?? 1)
const ROUNDS = Number(process.env.FAULT_ROUNDS ?? 2)

test.skipIf(!findProgram('redis-server'))(
  `four receivers through random faults: none accepts twice, calls a fresh message a replay, or hangs (seed ${SEED})`,
  { timeout: ROUNDS * 120_000 },
  async () => {
    const pick = seeded(SEED)
    let master = stopAfterTest(await startRedis())
    let replica = stopAfterTest(await startReplica(master))
    const links = await Promise.all(Array.from({ length: 4 }, () => startRelay(master.port)))
    for (const link of links) onTestFinished(link.stop)
    const nodes = await Promise.all(
      links.map(async ({ port }, index) => openNode(await clientOf(PACKAGES[index % 2]!, port))),
    )
    const aWhile = () => sleep(100 + pick(1300))

    const faults: Record<string, () => Promise<unknown>> = {
      flush: () => master.admin.flushall(),
      async kill() {
        await master.kill()
        await aWhile()
        await master.start()
      },
      async freeze() {
        const server = pick(2) ? master : replica
        server.signal('SIGSTOP')
        await aWhile()
        server.signal('SIGCONT')
      },
      async cutLink() {
        const link = links[pick(4)]!
        link.mode = pick(2) ? 'lose replies' : 'hold requests'
        await aWhile()
        link.heal()
        await aWhile()
        await link.deliverHeld()
        link.held.length = 0
      },
      // Half of the nodes move at once, and the others stay on the old master while it still takes writes.
      async failover() {
        await replica.admin.replicaof('NO', 'ONE')
        ;[master, replica] = [replica, master]
        for (const link of links) link.target = master.port
        for (const link of links.slice(2)) link.heal()
        await sleep(1500 + pick(500))
        await replica.admin.replicaof(HOST, master.port)
      },
    }

    const traffic = startTraffic(nodes, seeded(SEED + 1))
    await traffic.flows()
    for (let round = 0; round < ROUNDS; round++)
      for (const left = Object.values(faults); left.length > 0;) {
        await left.splice(pick(left.length), 1)[0]!()
        await replicated(master, 1)
        await traffic.flows()
      }
    await traffic.finish()
    for (const { reported } of nodes) expect(reported).toContain('store_lost_data')
  },
)
