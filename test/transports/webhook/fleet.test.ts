import { rmSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { createSqliteReplayStore } from 'sealwire/node'
import { createRedisReplayStore } from 'sealwire/redis'
import { createWebhookVerifier } from 'sealwire/webhook'
import { describe, expect, onTestFinished, test, vi } from 'vitest'
import { connect, startRedis } from '../../platform/redis-server.js'
import { testFolder } from '../../support/folder.js'
import { findProgram } from '../../support/programs.js'
import { startWorker } from '../../support/workerd.js'
import { NAMES, PROVIDERS, type Provider, eventBody } from './providers.js'
import { SECRETS } from './secrets.js'

type Send = (
  scheme: Provider,
  body: string,
  headers: Record<string, string>,
  attempt: number,
) => Promise<string>

/** Sends each provider's event until it is handled, and twice more. The handler fails if asked to by a header. */
async function expectHandledOnce(send: Send): Promise<void> {
  const body = eventBody('evt_1')
  for (const scheme of NAMES) {
    const answers = []
    for (const [attempt, more] of [{ 'x-fail': '1' }, {}, {}, { 'x-github-delivery': 'new' }].entries()) {
      const headers = await PROVIDERS[scheme].sign(body, Date.now() + attempt * 1000)
      answers.push(await send(scheme, body, { ...headers, ...more }, attempt))
    }
    expect(answers).toEqual([
      '500 failed',
      '200 handled',
      '204 ',
      scheme === 'github' ? '409 {"error":"replayed"}' : '204 ',
    ])
  }
}

const verifierOf = (scheme: Provider, replayCache: any) =>
  createWebhookVerifier({ name: 'orders', scheme, secret: SECRETS[scheme], replayCache })

/** Each gives a way to connect one more node, and a way to lose every claim, which gives the store to go on with. */
const STORES = {
  async SQLite() {
    const folder = testFolder()
    const file = join(folder, 'replay.db')
    const opened: any[] = []
    const close = () => Promise.all(opened.splice(0).map((store) => store.close()))
    onTestFinished(async () => void (await close()))
    async function open() {
      opened.push(createSqliteReplayStore(file, { onDegraded() {} }))
      return opened.at(-1)
    }
    return {
      open,
      lose: () =>
        close()
          .then(() => rmSync(file))
          .then(open),
    }
  },
  async Redis() {
    const server = await startRedis()
    onTestFinished(() => server.stop())
    return {
      async open() {
        const client = connect(server.port)
        onTestFinished(() => client.disconnect())
        const store = createRedisReplayStore(client, { onDegraded() {} })
        await store.check()
        return store
      },
      lose: (store: unknown) => server.admin.flushall().then(() => store),
    }
  },
}

describe.for(Object.entries(STORES))('nodes that share %s', ([name, start]) => {
  const testIfInstalled = test.skipIf(name === 'Redis' && !findProgram('redis-server'))

  testIfInstalled('handle each event once', async () => {
    const { open } = await start()
    const stores = [await open(), await open()]
    await expectHandledOnce(async (scheme, body, headers, attempt) => {
      const handler = () =>
        headers['x-fail'] ? new Response('failed', { status: 500 }) : new Response('handled')
      const answer = await verifierOf(scheme, stores[attempt % 2]).handle(body, headers, handler)
      return `${answer.status} ${answer.body}`
    })
  })

  testIfInstalled("take GitHub's bodies once more after a loss, and say so", async () => {
    const { open, lose } = await start()
    const headers = await PROVIDERS.github.sign('{}', 0)
    const repeats: boolean[] = []
    async function expectTakenOnce(store: unknown, mayBeRepeat: boolean): Promise<void> {
      const { verify, handle } = verifierOf('github', store)
      const deliver = () => handle('{}', headers, (event) => repeats.push(event.mayBeRepeat))
      // Redis pauses after a loss.
      await vi.waitUntil(async () => (await deliver()).status === 204, 20_000)
      await deliver()
      expect(repeats.splice(0)).toEqual([mayBeRepeat])
      expect(await verify('{}', headers)).toMatchObject({ ok: true, mayBeRepeat })
      expect(await verify('{}', headers)).toMatchObject({ code: 'replayed' })
    }
    const store = await open()
    await expectTakenOnce(store, false)
    await expectTakenOnce(await lose(store), true)
  })
})

test('workerd handles each event once', async () => {
  const worker = await startWorker(fileURLToPath(new URL('worker.ts', import.meta.url)))
  onTestFinished(() => worker.dispose())
  const { origin } = await worker.ready
  await expectHandledOnce(async (scheme, body, headers) => {
    const response = await fetch(`${origin}/${scheme}`, { method: 'POST', body, headers })
    return `${response.status} ${await response.text()}`
  })
})
