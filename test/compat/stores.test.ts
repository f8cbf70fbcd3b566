// Replay entries and revocations that the old release stored.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { copyFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, onTestFinished, test } from 'vitest'
import { connect, startRedis } from '../platform/redis-server.js'
import { testFolder } from '../support/folder.js'
import { findProgram } from '../support/programs.js'
import { startWorker } from '../support/workerd.js'
import { OLD_PROJECT } from './old-release.js'
import { KEYS, type Release, current, describeWithOld, old } from './releases.js'
import { TASK, TEXT, verdict } from './support.js'

const PATIENT = { timeoutMs: 30_000 }
const HOUR_MS = 3_600_000

/** A store whose calls go to another process. */
const remote = (call: (method: string, args: unknown[]) => Promise<unknown>): any =>
  Object.fromEntries(
    ['claim', 'commit', 'release', 'close', 'revoke', 'isRevoked', 'list'].map((method) => [
      method,
      (...args: unknown[]) => call(method, args),
    ]),
  )

/** Gives a function for each thing that claims entries: a receiver, a queue's consumer, and both uses of webhooks. */
async function usersOf(release: Release, replayCache: unknown) {
  const { receiver } = await release.party('server', 'client', 'HS256', {}, { replayCache })
  const hooks = { onMessage() {}, onDeadLetter() {} }
  const consume = (await release.load('sealwire/queue')).createQueueConsumer(receiver, hooks)
  const { createWebhookVerifier } = await release.load('sealwire/webhook')
  const verifier = createWebhookVerifier({ name: 'orders', publicKey: KEYS.ED25519.publicKey, replayCache })
  return async ({ message, batch, job, attempt, event }: any) => {
    let isNewEvent = false
    const { status } = await verifier.handle(TEXT, event, () => void (isNewEvent = true))
    return [
      verdict(await receiver.receive(message)),
      verdict((await receiver.receiveBatch(batch))[0]),
      (await consume(job)).status,
      verdict(await verifier.verify(TEXT, attempt)),
      `${status} ${isNewEvent ? 'handled' : 'duplicate'}`,
    ]
  }
}

async function signTraffic(name: string) {
  const { sender } = await old.party('client', 'server', 'HS256', { ttlMs: HOUR_MS })
  const { privateKey } = KEYS.ED25519
  const webhooks = (await old.load('sealwire/webhook')).createWebhookSigner({ privateKey })
  return {
    message: await sender.sign({ ...TASK, messageId: `${name}|${TEXT}` }),
    batch: await sender.signBatch([TASK], { recipient: 'server' }),
    job: await (await old.load('sealwire/queue')).signQueueMessage(sender, TASK),
    attempt: await webhooks.sign({ id: `${name}-attempt`, body: TEXT }),
    event: await webhooks.sign({ id: `${name}-event`, body: TEXT }),
  }
}

/** Fills the old store, and gives the check of the new one. */
async function storeClaims(before: any) {
  const [seen, unseen] = [await signTraffic('seen'), await signTraffic('unseen')]
  const accepted = ['accepted', 'accepted', 'handled', 'accepted', '204 handled']
  expect(await (await usersOf(old, before))(seen)).toEqual(accepted)
  const entry = { sender: 'client', messageId: 'leased', nonce: 'n', expiresAtMs: Date.now() + HOUR_MS }
  const lease = { token: 'held through the upgrade', untilMs: entry.expiresAtMs }
  expect(await before.claim(entry, Date.now(), lease)).toBe('claimed')

  return async (after: any) => {
    const offer = await usersOf(current, after)
    expect(await offer(seen)).toEqual(['replayed', 'replayed', 'duplicate', 'replayed', '204 duplicate'])
    // Signed before the upgrade, and still on its way.
    expect(await offer(unseen)).toEqual(accepted)
    expect(await after.claim(entry, Date.now())).toBe('leased')
    await after.release(entry, Date.now(), lease)
    expect(await after.claim(entry, Date.now())).toBe('claimed')
  }
}

/** The same for revocations: for good, for a time, and by the key. */
async function storeRevocations(before: any) {
  await before.revoke(TEXT, 'for:good')
  await before.revoke(TEXT, 'timed', { untilMs: Date.now() + HOUR_MS })
  for (const key of Object.values(KEYS)) await before.revoke('client', `another ${key.alg} label`, { key })
  const listed = await before.list(TEXT)
  expect(listed).toHaveLength(2)

  return async (after: any) => {
    expect(await after.list(TEXT)).toEqual(expect.arrayContaining(listed))
    expect([await after.isRevoked(TEXT, 'timed'), await after.isRevoked(TEXT, 'k1')]).toEqual([true, false])
    const { withRevocationCheck } = await current.load('sealwire/keys')
    for (const key of Object.values(KEYS)) {
      const keys = withRevocationCheck([{ sender: 'client', ...key }], after)
      const { sender } = await current.party('client', 'server', key.alg)
      const { receiver } = await current.party('server', 'client', key.alg, {}, { keys })
      expect(verdict(await receiver.receive(await sender.sign(TASK)))).toBe('unknown_key')
    }
  }
}

describeWithOld('stores written by the old release', () => {
  test.each(['closed', 'killed'])('SQLite, after the old process was %s', async (ending) => {
    const path = join(testFolder(), 'replay.db')
    const entry = join(old.root, old.manifest.exports['./node'].default)
    const script = join(import.meta.dirname, 'sqlite-process.mjs')
    const child = fork(script, [entry, path], { execArgv: [], serialization: 'advanced' })
    onTestFinished(() => void child.kill())
    const before = remote(async (...call) => (child.send(call), (await once(child, 'message'))[0].value))
    const check = await storeClaims(before)
    if (ending === 'closed') await before.close()
    child.kill('SIGKILL')
    await once(child, 'exit')

    const after = (await current.load('sealwire/node')).createSqliteReplayStore(path)
    onTestFinished(() => after.close())
    await check(after)
  })

  test.skipIf(!findProgram('redis-server'))('Redis', async () => {
    const server = await startRedis()
    onTestFinished(() => server.stop())
    async function open(release: Release) {
      const [redis, client] = [await release.load('sealwire/redis'), connect(server.port)]
      onTestFinished(() => client.disconnect())
      return [
        redis.createRedisReplayStore(client, PATIENT),
        redis.createRedisRevocationStore(client, PATIENT),
      ]
    }
    const before = await open(old)
    const [checkClaims, checkRevocations] = [await storeClaims(before[0]), await storeRevocations(before[1])]
    const after = await open(current)
    await checkClaims(after[0])
    await checkRevocations(after[1])
  })

  test('Durable Objects', async () => {
    const durableObjectsPersist = testFolder()
    const durableObjects = {
      REPLAY: { className: 'ReplayObject', useSQLite: true },
      REVOCATION: { className: 'RevocationObject', useSQLite: true },
    }
    async function deploy<T>(entry: string, use: (stores: any) => Promise<T>) {
      const worker = await startWorker(entry, { durableObjects, durableObjectsPersist })
      const stores = remote(async (...call) => {
        const response = await worker.dispatchFetch('http://localhost', {
          method: 'POST',
          body: JSON.stringify(call),
        })
        return ((await response.json()) as any).value
      })
      return use(stores).finally(() => worker.dispose())
    }
    // The bundler finds the release that is installed beside the Worker's file.
    const [newEntry, oldEntry] = [import.meta.dirname, OLD_PROJECT].map((at) => join(at, 'durable-worker.ts'))
    copyFileSync(newEntry!, oldEntry!)
    const checks = await deploy(oldEntry!, async (stores) => [
      await storeClaims(stores),
      await storeRevocations(stores),
    ])
    await deploy(newEntry!, async (stores) => {
      for (const check of checks) await check(stores)
    })
  })
})
