// A replay file that is emptied, deleted or replaced.
import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import {
  chmodSync,
  chownSync,
  copyFileSync,
  cpSync,
  readFileSync,
  readdirSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { dirname, join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { createSqliteReplayStore } from 'sealwire/node'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { testFolder } from '../support/folder.js'
import { coded, eventually, newEntry, newLease, tally } from './fixtures.js'
import { signMany, startNode } from './fleet.js'

function newPath() {
  const folder = testFolder()
  return join(folder, 'replay.db')
}

function open(path: string) {
  const onDegraded = vi.fn()
  const store = createSqliteReplayStore(path, { onDegraded, timeoutMs: 30_000 })
  onTestFinished(() => store.close())
  return { store, onDegraded, claim: (entry: any, lease?: any) => store.claim(entry, Date.now(), lease) }
}

const dated = (aheadMs = 0, changes = {}) => newEntry({ timestampMs: Date.now() + aheadMs, ...changes })
const removeAll = (path: string) => {
  for (const name of readdirSync(dirname(path)))
    if (name.startsWith('replay.db')) rmSync(join(dirname(path), name), { force: true })
}
// In another process, since closing the file in this one would drop SQLite's locks.
const shell = (script: string, path: string) => execFileSync('sh', ['-c', script, 'sh', path])

const DAMAGE: Record<string, (path: string) => unknown> = {
  emptied: (path) => shell(': > "$1"', path),
  deleted: (path) => rmSync(path),
  'replaced by an older copy': (path) => renameSync(`${dirname(path)}/backup`, path),
  'overwritten with an older copy': (path) => shell('cat "$(dirname "$1")/backup" > "$1"', path),
}

/** A store with a backup, and a claim from before it. */
async function backedUp() {
  const [path, early] = [newPath(), dated()]
  const { store, claim } = open(path)
  await claim(early)
  store.close()
  copyFileSync(path, join(dirname(path), 'backup'))
  return { path, early }
}

async function expectLoss({ claim, onDegraded }: ReturnType<typeof open>, lost: object[]) {
  for (const entry of lost) expect(await claim(entry)).toBe('uncertain')
  await sleep(5)
  expect(await claim(dated(0, { sender: 'punctual' }))).toBe('claimed')
  expect(onDegraded.mock.calls).toEqual([[coded('possibly_replayed', 'replay.db')]])
}

describe('between runs', () => {
  test.each(Object.keys(DAMAGE))(
    'a file that was %s has lost claims, now and in later runs',
    async (damage) => {
      const [{ path }, lost] = [await backedUp(), [dated(), dated(25_000)]]
      const first = open(path)
      for (const entry of lost) await first.claim(entry)
      first.store.close()
      DAMAGE[damage]!(path)
      const second = open(path)
      await expectLoss(second, lost)
      second.store.close()
      const third = open(path)
      expect(await third.claim(lost[0])).toBe('uncertain')
      expect(third.onDegraded).not.toHaveBeenCalled()
    },
  )

  test('what a restored copy holds is still a replay', async () => {
    const { path, early } = await backedUp()
    const first = open(path)
    await first.claim(dated())
    first.store.close()
    DAMAGE['replaced by an older copy']!(path)
    expect(await open(path).claim(early)).toBe('replayed')
  })

  test.each(['emptied', 'log deleted'])('after kill -9 too: %s', async (damage) => {
    const [path, wires] = [newPath(), await signMany(10)]
    const first = await startNode({ path })
    await first.offer(wires)
    first.child.kill('SIGKILL')
    await once(first.child, 'close')
    if (damage === 'emptied') writeFileSync(path, '')
    else rmSync(`${path}-wal`)
    expect(tally(await (await startNode({ path })).offer(wires))).toEqual({ possibly_replayed: 10 })
  })

  test('a file behind a link is watched too', async () => {
    const [path, link, entry] = [newPath(), newPath(), dated()]
    symlinkSync(path, link)
    const first = open(link)
    await first.claim(entry)
    first.store.close()
    rmSync(path)
    await expectLoss(open(link), [entry])
  })
})

describe('under a running process', () => {
  const damages = { ...DAMAGE, 'deleted with its side files': removeAll }

  test.each(Object.entries(damages))('a file that was %s has lost claims', async (_, damage) => {
    const [{ path }, lost] = [await backedUp(), [dated(), dated(25_000)]]
    const [one, other] = [open(path), open(path)]
    for (const entry of lost) await one.claim(entry)
    // A close merges the log, so that the main file holds what the backup lacks.
    open(path).store.close()
    damage(path)
    await expectLoss(other, lost)
    await expectLoss(one, lost)
    const fresh = dated(0, { sender: 'punctual' })
    expect([await one.claim(fresh), await other.claim(fresh)]).toEqual(['claimed', 'replayed'])
  })

  test('an idle process tells a newcomer that took the store for new', async () => {
    const [path, entry] = [newPath(), dated(25_000)]
    const idle = open(path)
    await idle.claim(entry)
    removeAll(path)
    const newcomer = open(path)
    await eventually(() => expect(idle.onDegraded).toHaveBeenCalled())
    expect(await newcomer.claim(entry)).toBe('uncertain')
  })

  test("another program's file is an outage, and is left as it is", async () => {
    const [path, entry, text] = [newPath(), dated(), 'notes\n'.repeat(100)]
    const node = open(path)
    await node.claim(entry)
    rmSync(path)
    writeFileSync(path, text)
    expect([await node.claim(dated()), readFileSync(path, 'utf8')]).toEqual(['unavailable', text])
    expect(node.onDegraded.mock.calls).toEqual([[coded('unsupported_store')]])
    node.onDegraded.mockClear()
    rmSync(path)
    await expectLoss(node, [entry])
  })

  test.each(Object.entries(damages))(
    'processes never both accept while the file is %s again and again',
    async (_, damage) => {
      const { path } = await backedUp()
      const backup = readFileSync(join(dirname(path), 'backup'))
      const nodes = await Promise.all([startNode({ path }), startNode({ path }), startNode({ path })])
      let earlier: string[] = []
      const accepted: string[] = []
      for (let round = 0; round < 4; round++) {
        const wires = [...(await signMany(600)), ...earlier]
        const verdicts = Promise.all(nodes.map((node) => node.offer(wires)))
        await Promise.race([verdicts, sleep(10 + round * 15)])
        writeFileSync(join(dirname(path), 'backup'), backup)
        try {
          damage(path)
        } catch {
          // A node was replacing the file just then.
        }
        for (const list of await verdicts)
          accepted.push(...wires.filter((_, index) => list[index] === 'accepted'))
        earlier = wires.slice(0, 600)
      }
      expect(new Set(accepted).size).toBe(accepted.length)
      await eventually(async () => {
        const wires = await signMany(1)
        const verdicts = await Promise.all(nodes.map((node) => node.offer(wires)))
        expect(tally(verdicts.flat())).toEqual({ accepted: 1, replayed: 2 })
      })
    },
  )
})

test('after a loss, a lease is given with a warning until the job is committed', async () => {
  const [path, first, second] = [newPath(), newLease(), newLease()]
  const { store, claim } = open(path)
  // As a webhook's event is dated.
  const entry = dated(-30 * 86_400_000)
  rmSync(path)
  expect([await claim(entry, first), await claim(entry, second)]).toEqual(['claimed_uncertain', 'leased'])
  await store.release(entry, Date.now(), first)
  expect([await claim(entry), await claim(entry, second)]).toEqual(['uncertain', 'claimed_uncertain'])
  await store.commit(entry, Date.now(), second)
  expect(await claim(entry)).toBe('replayed')
})

test('without onDegraded, a loss goes to the console', async () => {
  const [{ path }, warn] = [await backedUp(), vi.spyOn(console, 'warn').mockImplementation(() => {})]
  onTestFinished(() => warn.mockRestore())
  writeFileSync(path, '')
  createSqliteReplayStore(path).close()
  await eventually(() => expect(warn).toHaveBeenCalledWith(expect.stringContaining('lost claims')))
})

describe('no loss', () => {
  test.each([0o644, 0o600])(
    'an empty file that the user made, with mode %o, is a new store',
    async (mode) => {
      const path = newPath()
      writeFileSync(path, '', { mode })
      const { claim, onDegraded } = open(path)
      expect(await claim(dated(-5000))).toBe('claimed')
      expect(onDegraded).not.toHaveBeenCalled()
    },
  )

  test('processes that create one file together accept what was signed before', async () => {
    const [path, wires] = [newPath(), await signMany(100)]
    const nodes = await Promise.all(Array.from({ length: 4 }, () => startNode({ path })))
    const verdicts = await Promise.all(nodes.map((node) => node.offer(wires)))
    expect(tally(verdicts.flat())).toEqual({ accepted: 100, replayed: 300 })
  })

  test('a folder that is copied after kill -9 opens whole', async () => {
    const [path, copy, wires] = [newPath(), newPath(), await signMany(20)]
    const first = await startNode({ path })
    await first.offer(wires.slice(0, 10))
    first.child.kill('SIGKILL')
    await once(first.child, 'close')
    cpSync(dirname(path), dirname(copy), { recursive: true })
    expect(tally(await (await startNode({ path: copy })).offer(wires))).toEqual({
      accepted: 10,
      replayed: 10,
    })
  })

  test('a witness that is deleted alone is written again', async () => {
    const [path, entry] = [newPath(), dated()]
    const { store, claim, onDegraded } = open(path)
    await claim(entry)
    rmSync(`${path}-witness`)
    store.close()
    expect(onDegraded).not.toHaveBeenCalled()
    writeFileSync(path, '')
    await expectLoss(open(path), [entry])
  })
})

test("another store's file brings none of its claims", async () => {
  const [ours, theirs, job] = [newPath(), newPath(), dated()]
  for (const [path, entry] of [
    [ours, dated()],
    [theirs, job],
  ] as const) {
    const { store, claim } = open(path)
    await claim(entry)
    store.close()
  }
  copyFileSync(theirs, ours)
  expect(await open(ours).claim(job, { token: 't', untilMs: Date.now() + 60_000 })).toBe('claimed_uncertain')
})

test("the side files, and a file that is started again, take the main file's mode and owner", () => {
  const path = newPath()
  open(path).store.close()
  const owner = process.getuid!() === 0 ? 5001 : process.getuid!()
  chmodSync(path, 0o660)
  chownSync(path, owner, statSync(path).gid)
  for (const damage of [() => {}, () => rmSync(path)]) {
    damage()
    open(path).store.close()
    for (const suffix of ['', '-witness', '-lock'])
      expect([statSync(path + suffix).mode & 0o777, statSync(path + suffix).uid]).toEqual([0o660, owner])
  }
})
