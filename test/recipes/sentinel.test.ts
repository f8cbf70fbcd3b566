import { setTimeout as sleep } from 'node:timers/promises'
import { expect, test } from 'vitest'
import { eventually } from '../platform/fixtures.js'
import { startSentinelGroup } from '../platform/redis-server.js'
import { stopAfterTest } from '../platform/redis/nodes.js'
import { findProgram, freePort } from '../support/programs.js'
import { openRecipe } from './follow-page.js'

const [INSTALL, FIRST_MESSAGE, FAILOVER, AFTERWARDS] = [0, 1, 2, 3]

test.skipIf(!['redis-server', 'redis-cli', 'curl'].every(findProgram))(
  'the Sentinel recipe refuses a replay after a failover, and accepts fresh messages',
  async () => {
    const { servers, sentinels, master } = await startSentinelGroup(2)
    stopAfterTest([...servers, ...sentinels])
    const sentinelPorts = Object.fromEntries(sentinels.map(({ port }, index) => [26379 + index, port]))
    const recipe = openRecipe('sentinel', { 3000: await freePort(), ...sentinelPorts })
    await recipe.follow(INSTALL, FIRST_MESSAGE)

    // Sentinel declines until it has heard from a replica.
    await eventually(() => recipe.follow(FAILOVER))
    await eventually(async () => expect(await master()).not.toBe(servers[0]))
    await eventually(() => expect(recipe.log()).toContain('Redis may have lost claims'))
    await sleep(2000) // as the page says
    await recipe.follow(AFTERWARDS)
  },
)
