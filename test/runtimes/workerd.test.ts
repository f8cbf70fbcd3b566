import { Miniflare } from 'miniflare'
import { cpSync, mkdtempSync, readdirSync } from 'node:fs'
import { join } from 'node:path'
import { expect, inject, onTestFinished, test } from 'vitest'
import { run, tool } from '../package/run.js'
import { SECRET, party } from '../support/parties.js'
import { ROOT } from '../support/programs.js'
import { expectedReport, stage, startEcho } from './rig.js'

const compatibilityDate = '2026-04-01'

/** Starts in workerd, without `nodejs_compat`, exactly what Wrangler would upload from `folder`. */
async function deploy(folder: string, args: string[], options: object = {}) {
  await run(folder, tool('wrangler'), ['deploy', ...args, '--dry-run', '--outdir', 'upload'], {
    WRANGLER_SEND_METRICS: 'false',
    WRANGLER_SEND_ERROR_REPORTS: 'false',
    // The banner looks for a newer version.
    WRANGLER_HIDE_BANNER: 'true',
    XDG_CONFIG_HOME: folder,
  })
  const modulesRoot = join(folder, 'upload')
  const modulesOf = (type: string, ending: string) =>
    readdirSync(modulesRoot)
      .filter((name) => name.endsWith(ending))
      .map((name) => ({ type, path: join(modulesRoot, name) }))
  const modules: any = [...modulesOf('ESModule', '.js'), ...modulesOf('CompiledWasm', '.wasm')]
  const worker = new Miniflare({
    cf: false,
    host: '127.0.0.1',
    compatibilityDate,
    modulesRoot,
    modules,
    ...options,
  })
  onTestFinished(() => worker.dispose())
  const url = await worker.ready
  return (body: string | Uint8Array) => fetch(url, { method: 'POST', body })
}

test('a Worker that Wrangler builds with no configuration passes the suite on WebAssembly', async () => {
  const post = await deploy(await stage('worker'), [
    'main.js',
    '--name',
    'suite',
    '--compatibility-date',
    compatibilityDate,
  ])
  expect(await (await post(await startEcho())).json()).toEqual(expectedReport('wasm'))
})

test('the example Worker, built by Wrangler, refuses a replay through its Durable Objects', async () => {
  const folder = mkdtempSync(join(inject('packed').consumer, 'example-'))
  cpSync(join(ROOT, 'examples/cloudflare-worker'), folder, { recursive: true })
  const post = await deploy(folder, [], {
    bindings: { PEER_SECRET: SECRET },
    durableObjects: {
      REPLAY: { className: 'ReplayObject', useSQLite: true },
      REVOCATION: { className: 'RevocationObject', useSQLite: true },
    },
  })
  const { sender, receiver } = party('planner', 'worker')
  const wire = await sender.sign({ recipient: 'worker', intent: 'TASK', content: 'shout' })
  const answer = await receiver.receive(await (await post(wire)).arrayBuffer())
  expect(answer).toMatchObject({ ok: true, envelope: { body: { content: 'SHOUT' } } })
  expect(await (await post(wire)).json()).toEqual({ code: 'replayed' })
})
