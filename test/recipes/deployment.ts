// What the tests of the recipes for operators share: a shell with the command in it, and a server that it started.
import { execFile, spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { promisify } from 'node:util'
import { pathToFileURL } from 'node:url'
import { onTestFinished } from 'vitest'
import { clientOf } from '../gateway/support.js'
import { CLI } from '../support/cli.js'
import { testFolder } from '../support/folder.js'
import { ROOT } from '../support/programs.js'

export const recipeFile = (path: string) => readFileSync(join(ROOT, 'examples/recipes', path), 'utf8')

/** Makes `folder` a project that has the command installed, and an MCP server as server.js. */
export function installProject(folder: string) {
  const bin = join(folder, 'node_modules/.bin')
  const importOf = (file: string) => `import(${JSON.stringify(pathToFileURL(file))})`
  mkdirSync(bin, { recursive: true })
  writeFileSync(join(bin, 'sealwire'), `#!/usr/bin/env node\n${importOf(CLI)}`, { mode: 0o755 })
  const server = importOf(join(ROOT, 'test/mcp/fixtures/server.mjs'))
  writeFileSync(join(folder, 'server.js'), `process.argv[2] = 'v2'; ${server}`)
}

/** Such a project, for the length of one test. */
export function createProject() {
  const cwd = testFolder()
  installProject(cwd)
  const PATH = [join(cwd, 'node_modules/.bin'), process.env.PATH].join(delimiter)
  return {
    cwd,
    async shell(script: string, env: object = {}) {
      const options = { cwd, env: { PATH, ...env } }
      return (await promisify(execFile)('bash', ['-euo', 'pipefail', '-c', script], options)).stdout
    },
    connect: (url: string, key: string, peerKey: string) =>
      clientOf('version 2', ['connect', '--key', key, '--peer-key', peerKey, url], { cwd }),
  }
}

/** Runs a server's command line on a free loopback port, in place of the address in its file. */
export async function serve([program, ...args]: string[], cwd: string, env: object = {}) {
  const end = args.includes('--') ? args.indexOf('--') : args.length
  const child = spawn(program!, args.toSpliced(end, 0, '--host', '127.0.0.1', '--port', '0'), {
    cwd,
    env: { PATH: process.env.PATH, ...env },
  })
  let log = ''
  child.stderr.on('data', (chunk) => (log += chunk))
  const exited = once(child, 'close')
  const stop = async () => (child.kill('SIGTERM'), (await exited)[0])
  onTestFinished(stop)
  const [line] = await Promise.race([once(child.stdout, 'data'), exited])
  const url = /http:[^"\s]+/.exec(String(line))?.[0]
  if (!url) throw new Error(log)
  return {
    url,
    pid: child.pid!,
    stop,
    log: () => log,
    reloads: () => log.match(/\breloaded\b/g)?.length ?? 0,
  }
}

export const ECHO = { name: 'echo', arguments: { text: 'report 7' } }
export const ECHOED = { content: [{ type: 'text', text: 'report 7' }] }
export const PATIENTLY = { timeout: 30_000 }
