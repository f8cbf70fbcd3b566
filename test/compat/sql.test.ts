// SQLite files that the old release shares with the current one during an upgrade.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test, vi } from 'vitest'
import { newEntry, tally } from '../platform/fixtures.js'
import { testFolder } from '../support/folder.js'
import { current, describeWithOld, old } from './releases.js'

const dated = (changes = {}) => newEntry({ timestampMs: Date.now() - 1000, ...changes })

function startOld(path: string) {
  const entry = join(old.root, old.manifest.exports['./node'].default)
  const child = fork(join(import.meta.dirname, 'sqlite-process.mjs'), [entry, path], { execArgv: [] })
  onTestFinished(() => void child.kill())
  async function claim(entry: object): Promise<string> {
    child.send(['claim', [entry, Date.now()]])
    return (await once(child, 'message'))[0].value
  }
  return { claim, kill: () => (child.kill('SIGKILL'), once(child, 'exit')) }
}

async function openCurrent(path: string) {
  const onDegraded = vi.fn()
  const store = (await current.load('sealwire/node')).createSqliteReplayStore(path, { onDegraded })
  onTestFinished(() => store.close())
  return { onDegraded, claim: (entry: object): Promise<string> => store.claim(entry, Date.now()) }
}

describeWithOld('a SQLite replay store', () => {
  test.each(['old', 'current'])('that the %s release created serves both at once', async (creator) => {
    const path = join(testFolder(), 'replay.db')
    if (creator === 'current') await openCurrent(path)
    const before = startOld(path)
    await before.claim(dated())
    const after = await openCurrent(path)
    const statuses: string[] = []
    // Long ids fill the log, so that it is merged several times.
    for (let count = 0; count < 400; count++) {
      const entry = dated({ nonce: '語'.repeat(1000) })
      statuses.push(
        ...(await Promise.all([before.claim(entry), after.claim(entry)])),
        await before.claim(dated()),
      )
    }
    expect(tally(statuses)).toEqual({ claimed: 800, replayed: 400 })
    expect(after.onDegraded).not.toHaveBeenCalled()
  })

  test('that was emptied beside the log of a killed old process has lost claims', async () => {
    const [path, entry] = [join(testFolder(), 'replay.db'), dated()]
    const before = startOld(path)
    await before.claim(entry)
    await before.kill()
    writeFileSync(path, '')
    expect(await (await openCurrent(path)).claim(entry)).toBe('uncertain')
  })
})
