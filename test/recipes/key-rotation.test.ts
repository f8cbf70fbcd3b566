import { copyFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, test } from 'vitest'
import { startUpstream } from '../gateway/proxy/support.js'
import { CLI } from '../support/cli.js'
import { findProgram } from '../support/programs.js'
import { runExample } from '../support/run-example.js'
import { ECHO, PATIENTLY, createProject, recipeFile, serve } from './deployment.js'

const jq = findProgram('jq')
const stepsOf = (name: string) => recipeFile(`key-rotation/${name}.sh`).split('\n\n')

test('the library example prints what it says', async () => {
  const promised = [...recipeFile('key-rotation/library.ts').matchAll(/\/\/ → (.*)/g)]
  expect(await runExample('recipes/key-rotation/library')).toBe(
    promised.map(([, line]) => `${line}\n`).join(''),
  )
})

/** A running server and its caller, from the files that the page starts with. */
async function deploy(kind: string) {
  const { cwd, shell, connect } = createProject()
  const isGateway = kind === 'gateway'
  const upstream = isGateway ? '' : `--upstream ${(await startUpstream()).url}`
  await shell(`sealwire init ${kind} --id server --caller agent ${upstream}; sealwire keygen audit`)
  const edit = (from: string, filter: string, to = from) =>
    shell(`jq '${filter}' ${from} > next; mv next ${to}`)
  await edit('server.json', '.audit = { file: "audit.jsonl", key: "audit.key" }')
  const start = (file: string, ...rest: string[]) =>
    serve([process.execPath, CLI, kind, '--config', file, ...rest], cwd)
  const server = await start('server.json', ...(isGateway ? ['--', 'node', 'server.js'] : []))

  /** Starts a caller. Its `call` rejects unless it gets a verified answer. */
  async function startCaller(key: string, peerKey = 'server.pub', file = 'other.json') {
    if (isGateway) {
      const client = await connect(server.url, key, peerKey)
      return { call: () => client.callTool(ECHO), proxy: undefined }
    }
    writeFileSync(join(cwd, file), JSON.stringify({ key, service: { url: server.url, keys: [peerKey] } }))
    const proxy = await start(file)
    return { call: async () => expect((await fetch(`${proxy.url}/echo`)).status).toBe(200), proxy }
  }
  let caller = await startCaller('agent.key', 'server.pub', 'agent.json')

  /** Runs a step as an operator would: line by line, and waiting for each reload. */
  async function runStep(step: string) {
    let printed = ''
    for (const line of step.split('\n').filter((line) => /^\w/.test(line))) {
      if (isGateway && line.includes('$CLIENT')) {
        caller = await startCaller(/connect with --key (\S+)/.exec(step)![1]!)
        continue
      }
      const target = line.includes('$SERVER') ? server : line.includes('$CLIENT') ? caller.proxy : undefined
      const before = target?.reloads()
      const env = { SERVER: server.pid, CLIENT: caller.proxy?.pid }
      printed += await shell(recipeFile('key-rotation/change.sh') + line, env)
      if (target) await expect.poll(target.reloads, PATIENTLY).toBe(before! + 1)
    }
    return printed
  }

  /** Runs the steps while the caller keeps calling, and fails if one call does. */
  async function runUnderTraffic(steps: string[]) {
    let isDone = false
    let calls = 0
    const traffic = async () => {
      for (; !isDone; calls++) await caller.call().then(() => sleep(10))
    }
    const operator = async () => {
      for (const step of steps) {
        await runStep(step)
        if (step.includes('within five seconds')) await sleep(5000)
        const before = calls
        await expect.poll(() => calls, PATIENTLY).toBeGreaterThan(before + 2)
      }
    }
    await Promise.all([traffic(), operator().finally(() => (isDone = true))])
  }

  return { cwd, startCaller, runStep, runUnderTraffic, call: () => caller.call() }
}

describe.skipIf(!jq).each(['gateway', 'proxy'])('the %s', (kind) => {
  const refusal = kind === 'gateway' ? /unknown_key/ : /expected 401/

  test("loses no call while a caller's key is rotated, and then refuses the old key", async () => {
    const { startCaller, runUnderTraffic } = await deploy(kind)
    const old = await startCaller('agent.key')
    await old.call()
    await runUnderTraffic(stepsOf('caller'))
    await expect(old.call()).rejects.toThrow(refusal)
  })

  test('loses no call while its own key is rotated, and then no longer signs with the old key', async () => {
    const { cwd, startCaller, runUnderTraffic } = await deploy(kind)
    copyFileSync(join(cwd, 'server.pub'), join(cwd, 'old.pub'))
    const old = await startCaller('agent.key', 'old.pub')
    await old.call()
    await runUnderTraffic(stepsOf(kind))
    await expect(old.call()).rejects.toThrow(/failed verification|expected 502/)
  })

  test('shuts a leaked key out, takes its replacement, and lists what the leaked key did', async () => {
    const { startCaller, runStep, call } = await deploy(kind)
    const [revoke, replace, read] = stepsOf('leak')
    const thief = await startCaller('agent.key')
    await thief.call()

    await runStep(revoke!)
    await expect(thief.call()).rejects.toThrow(refusal)
    await runStep(replace!)
    await call()
    await expect(thief.call()).rejects.toThrow(refusal)

    const lines = (await runStep(read!)).trim().split('\n')
    expect(lines.map((line) => JSON.parse(line))).toMatchObject([
      { sender: 'agent', keyId: 'agent-1', path: expect.stringContaining('echo') },
    ])
  })

  test('after a leak of its own key, only a client with the replacement takes its answers', async () => {
    const { startCaller, runStep, call } = await deploy(kind)
    await call()
    await runStep('sealwire keygen server-2 --id server --key-id server-2')
    await runStep(`change server.json "$SERVER" '.key = "server-2.key"'`)
    await expect(call()).rejects.toThrow(/failed verification|expected 502/)
    await (await startCaller('agent.key', 'server-2.pub')).call()
  })
})
