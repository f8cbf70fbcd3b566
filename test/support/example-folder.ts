import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, onTestFinished } from 'vitest'
import { runCli } from './cli.js'
import { testFolder } from './folder.js'
import { ROOT } from './programs.js'

const TSX = pathToFileURL(createRequire(import.meta.url).resolve('tsx')).href

/** An empty folder with keys from `sealwire keygen`, where examples run as a reader would run them. */
export async function exampleFolder(keyNames: string[], env: Record<string, string>) {
  const path = testFolder()
  for (const name of keyNames) expect((await runCli(['keygen', name], { cwd: path })).code).toBe(0)

  function start(name: string) {
    const args = ['--import', TSX, join(ROOT, `examples/${name}.ts`)]
    const child = spawn(process.execPath, args, { cwd: path, env: { ...process.env, ...env } })
    let output = ''
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (output += text))
    const ended = once(child, 'close').then(() => output)
    const stop = () => (child.kill(), ended)
    onTestFinished(async () => void (await stop()))
    const prints = (text: string) => expect.poll(() => output, { timeout: 60_000 }).toContain(text)
    return { ended, stop, prints }
  }
  return { path, start }
}
