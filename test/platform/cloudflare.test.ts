import type { Miniflare } from 'miniflare'
import { execFile } from 'node:child_process'
import { copyFileSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { createDurableReplayStore } from 'sealwire/cloudflare'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { SECRET, party } from '../support/parties.js'
import { ROOT, temporaryFolder } from '../support/programs.js'
import { startWorker } from '../support/workerd.js'
import { leaseChecks } from './sql-leases.js'
import { replayContract, revocationContract } from './contract.js'
import { coded, eventually, newEntry, newLease, tally } from './fixtures.js'

const folder = temporaryFolder()
const sqlite = (className: string) => ({ className, useSQLite: true })
let worker: Miniflare

async function start() {
  worker = await startWorker(join(ROOT, 'test/platform/cloudflare/store-worker.ts'), {
    durableObjects: { REPLAY: sqlite('Replay'), SINGLE: sqlite('Single'), REVOCATION: sqlite('Revocation') },
    durableObjectsPersist: folder.path,
  })
}

beforeAll(start)
afterAll(async () => {
  await worker.dispose()
  folder.remove()
})

function remote(target: string, ...methods: string[]): any {
  const call =
    (method: string) =>
    async (...args: unknown[]) => {
      const response = await worker.dispatchFetch('http://localhost', {
        method: 'POST',
        body: JSON.stringify([target, method, args]),
      })
      const { value, error } = (await response.json()) as any
      if (error) throw Object.assign(new Error(), error)
      return value
    }
  return Object.fromEntries(methods.map((method) => [method, call(method)]))
}

const [replay, single, lossy] = ['replay', 'single', 'lossy'].map((name) =>
  remote(name, 'claim', 'commit', 'renew', 'release'),
)
const revocation = remote('revocation', 'revoke', 'isRevoked', 'list')
const { everyShard, fail, overload } = remote('test', 'everyShard', 'fail', 'overload')

describe('Durable Object replay store', () => replayContract(() => replay))
describe('Durable Object leases', () => leaseChecks(() => replay))
describe('Durable Object revocation store', () => revocationContract(() => revocation))

test("one sender's entries spread over every shard", async () => {
  await Promise.all(
    Array.from({ length: 100 }, (_, id) =>
      replay.claim(newEntry({ sender: 'spread', messageId: `${id}` }), Date.now()),
    ),
  )
  const counts = await everyShard(
    'REPLAY',
    'replay',
    16,
    'sql',
    "SELECT count(*) FROM claims WHERE key LIKE 'spread|%'",
  )
  expect(Math.min(...counts.flat())).toBeGreaterThan(0)
})

test('both stores survive eviction and a restart', async () => {
  const entry = newEntry()
  await replay.claim(entry, Date.now())
  await revocation.revoke('survivor', 'k1')
  expect(tally(await everyShard('REPLAY', 'replay', 16, 'evict', ''))).toEqual({ evicted: 16 })
  expect(await replay.claim(entry, Date.now())).toBe('replayed')
  await worker.dispose()
  await start()
  expect([await replay.claim(entry, Date.now()), await revocation.isRevoked('survivor', 'k1')]).toEqual([
    'replayed',
    true,
  ])
})

test('a lost reply is an outage, and the retry is accepted', async () => {
  const entry = newEntry()
  await fail('silence')
  expect(await lossy.claim(entry, Date.now())).toBe('unavailable')
  expect([await replay.claim(entry, Date.now()), await replay.claim(entry, Date.now())]).toEqual([
    'claimed',
    'replayed',
  ])
})

test('a claim whose reply and release are both lost is never called a replay', async () => {
  const [entry, first, second] = [newEntry(), newLease(), newLease()]
  await fail('reply', 'request')
  expect(await lossy.claim(entry, Date.now())).toBe('unavailable')
  expect(await lossy.claim(entry, Date.now())).toBe('uncertain')

  expect(await replay.claim(entry, Date.now(), first)).toBe('claimed_uncertain')
  expect(await replay.renew(entry, Date.now(), first)).toBe(true)
  expect(await replay.claim(entry, Date.now(), second)).toBe('leased')
  await replay.release(entry, Date.now(), first)
  expect(await replay.claim(entry, Date.now(), second)).toBe('claimed_uncertain')
  await replay.commit(entry, Date.now(), second)
  expect(await replay.claim(entry, Date.now())).toBe('replayed')
})

test('a message whose confirmation is lost is accepted once', async () => {
  const entry = newEntry()
  await fail('none', 'request')
  expect([await lossy.claim(entry, Date.now()), await lossy.claim(entry, Date.now())]).toEqual([
    'claimed',
    'uncertain',
  ])
})

test('an overloaded object is left alone for a while, and a commit waits for it', async () => {
  const entry = newEntry()
  const { statuses, callsAtOnce, waitedMs } = await overload(entry, newLease())
  expect([statuses, callsAtOnce]).toEqual([['unavailable', 'unavailable'], 1])
  expect(waitedMs).toBeGreaterThan(100)
  expect(await replay.claim(entry, Date.now())).toBe('replayed')
})

test("an alarm drops what has expired and nothing else, which restores the sender's share", async () => {
  const [live, old] = [newEntry(), newEntry({ expiresAtMs: Date.now() - 61_000 })]
  expect([await single.claim(live, Date.now()), await single.claim(old, old.expiresAtMs)]).toEqual([
    'claimed',
    'claimed',
  ])
  await eventually(async () =>
    expect(await everyShard('SINGLE', 'replay', 1, 'sql', 'SELECT count(*) FROM claims')).toEqual([[1]]),
  )
  const statuses = []
  for (const entry of [live, old, newEntry(), newEntry(), newEntry({ sender: 'other' })])
    statuses.push(await single.claim(entry, old.expiresAtMs))
  expect(statuses).toEqual(['replayed', 'unavailable', 'claimed', 'full', 'claimed'])
})

test('an alarm drops a revocation only once no delayed job can need it', async () => {
  const slow = remote('slowClock', 'revoke')
  await slow.revoke('alarm', 'kept')
  await slow.revoke('alarm', 'lately', { untilMs: Date.now() - 61_000 })
  await slow.revoke('alarm', 'lapsed', { untilMs: Date.now() - 31 * 86_400_000 - 61_000 })
  const stored = () =>
    everyShard('REVOCATION', 'revocation', 16, 'sql', "SELECT key_id FROM revocations WHERE sender = 'alarm'")
  await eventually(async () => expect((await stored()).flat()).toEqual(['kept', 'lately']))
})

test('storage of a newer version, swapped bindings and a missing binding are refused', async () => {
  await everyShard('REVOCATION', 'revocation', 16, 'sql', 'UPDATE format SET version = 2')
  await everyShard('REVOCATION', 'revocation', 16, 'evict', '')
  await expect(revocation.isRevoked('future', 'k1')).rejects.toEqual(coded('unsupported_store', 'upgrade'))
  await expect(remote('swapped', 'list').list('a')).rejects.toEqual(coded('unsupported_store', 'swapped'))
  expect(() => createDurableReplayStore(undefined as any)).toThrow(
    coded('invalid_argument', 'durable_objects'),
  )
})

const wrangler = join(ROOT, 'node_modules/wrangler/bin/wrangler.js')
const env = {
  ...process.env,
  WRANGLER_SEND_METRICS: 'false',
  WRANGLER_HIDE_BANNER: 'true',
  XDG_CONFIG_HOME: folder.path,
}

test('the example compiles, with no cast, against the types that Wrangler generates', async () => {
  const cwd = join(folder.path, 'typed')
  mkdirSync(join(cwd, 'node_modules'), { recursive: true })
  symlinkSync(ROOT, join(cwd, 'node_modules/sealwire'))
  for (const name of ['worker.ts', 'wrangler.jsonc'])
    copyFileSync(join(ROOT, 'examples/cloudflare-worker', name), join(cwd, name))
  writeFileSync(join(cwd, '.dev.vars'), 'PEER_SECRET=secret')
  const compilerOptions = {
    target: 'es2024',
    lib: ['es2024'],
    module: 'preserve',
    types: [],
    strict: true,
    noEmit: true,
  }
  writeFileSync(join(cwd, 'tsconfig.json'), JSON.stringify({ compilerOptions }))
  const run = (...args: string[]) => promisify(execFile)(process.execPath, args, { cwd, env })
  await run(wrangler, 'types')
  const { stdout } = await run(join(ROOT, 'node_modules/typescript/bin/tsc')).catch((error) => error)
  expect(stdout).toBe('')
})

test('examples/cloudflare-worker, as Wrangler bundles it, accepts a task once and honours a revocation', async () => {
  const out = join(folder.path, 'bundle')
  const { stdout } = await promisify(execFile)(
    process.execPath,
    [wrangler, 'deploy', '--dry-run', '--outdir', out],
    {
      cwd: join(ROOT, 'examples/cloudflare-worker'),
      env,
    },
  )
  expect(stdout).toMatch(/REPLAY \(ReplayObject\)[^]*REVOCATION \(RevocationObject\)/)
  expect(readdirSync(out).filter((name) => name.endsWith('.wasm'))).toHaveLength(1)

  const example = await startWorker(join(out, 'worker.js'), {
    durableObjects: { REPLAY: sqlite('ReplayObject'), REVOCATION: sqlite('RevocationObject') },
    bindings: { PEER_SECRET: SECRET },
  })
  onTestFinished(() => example.dispose())
  const planner = party('planner', 'worker')
  const url = await example.ready
  const post = (body: any) => fetch(url, { method: 'POST', body })
  const task = (extra = {}) =>
    planner.sender.sign({ recipient: 'worker', intent: 'TASK', content: 'hello', ...extra })

  const wire = await task()
  const responses = await Promise.all(Array.from({ length: 8 }, () => post(wire)))
  expect(tally(responses.map(({ status }) => `${status}`))).toEqual({ 200: 1, 401: 7 })
  const reply = new Uint8Array(await responses.find(({ ok }) => ok)!.arrayBuffer())
  expect(await planner.receiver.receive(reply)).toMatchObject({ envelope: { body: { content: 'HELLO' } } })
  expect((await post(await task({ capability: 'revoke' }))).status).toBe(200)
  expect(await (await post(await task())).json()).toEqual({ code: 'unknown_key' })
})
