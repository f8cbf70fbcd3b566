// No systemd runs here. The unit's paths move into a folder, and the test does what the unit asks of systemd.
import { spawnSync } from 'node:child_process'
import { cpSync, mkdirSync, readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { findProgram } from '../support/programs.js'
import { ECHO, ECHOED, PATIENTLY, createProject, installProject, recipeFile, serve } from './deployment.js'

const UNIT = 'sealwire-gateway.service'
const [analyze, kill] = ['systemd-analyze', 'kill'].map(findProgram)

async function install() {
  const project = createProject()
  const root = join(project.cwd, 'root')
  const moved = (name: string) =>
    recipeFile(`systemd/${name}`).replace(/(?<=[\s=:"])\/(etc|opt|run|var)\//g, `${root}$&`)
  for (const name of [UNIT, 'gateway.json']) writeFileSync(join(project.cwd, name), moved(name))
  installProject(join(root, 'opt/sealwire'))
  await project.shell(moved('install.sh'))
  const unit = join(root, 'etc/systemd/system', UNIT)
  const setting = (name: string) => new RegExp(`^${name}=(.*)`, 'm').exec(readFileSync(unit, 'utf8'))![1]!
  return { ...project, root, unit, setting }
}

test.skipIf(!analyze)('systemd-analyze finds no fault in the unit', async () => {
  const { unit } = await install()
  const { status, stderr } = spawnSync(analyze!, ['verify', unit], { encoding: 'utf8' })
  // A misspelt setting is only a warning.
  expect(stderr).not.toContain(UNIT)
  expect(status, stderr).toBe(0)
})

test.skipIf(!kill)("the unit's commands start, reload and drain the gateway", async () => {
  const { root, setting, shell, connect } = await install()
  const [credential, source] = setting('LoadCredential').split(':')
  cpSync(source!, join(root, 'run/credentials', UNIT, credential!))
  const state = join(root, 'var/lib', setting('StateDirectory'))
  mkdirSync(state, { recursive: true })
  const etc = join(root, 'etc/sealwire')
  const readableByAll = () => readdirSync(etc).filter((name) => statSync(join(etc, name)).mode & 0o004)

  const gateway = await serve(setting('ExecStart').split(' '), setting('WorkingDirectory'))
  const client = await connect(gateway.url, 'agent.key', 'gateway.pub')
  expect(await client.callTool(ECHO)).toMatchObject(ECHOED)
  expect(readdirSync(state)).toEqual(expect.arrayContaining(['audit.jsonl', 'replay.sqlite']))
  expect(readableByAll()).toEqual(['agent.pub', 'gateway.json', 'gateway.pub'])

  const config = JSON.parse(readFileSync(join(etc, 'gateway.json'), 'utf8'))
  writeFileSync(join(etc, 'gateway.json'), JSON.stringify({ ...config, allowedTools: ['slow'] }))
  await shell(setting('ExecReload'), { MAINPID: gateway.pid })
  await expect.poll(gateway.reloads, PATIENTLY).toBe(1)
  await expect(client.callTool(ECHO)).rejects.toThrow('not allowed')

  let stopped: Promise<number> | undefined
  const open = client.callTool(
    { name: 'slow', arguments: {} },
    { onprogress: () => (stopped = gateway.stop()) },
  )
  expect(await open).toMatchObject({ content: [{ text: 'done' }] })
  expect(await stopped).toBe(0)
  expect(Number(setting('TimeoutStopSec')) * 1000).toBeGreaterThan(config.drainMs + 10_000)
})
