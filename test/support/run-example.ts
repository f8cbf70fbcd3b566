import { execFile } from 'node:child_process'
import { promisify } from 'node:util'
import { ROOT } from './programs.js'

/** Runs examples/<name>.ts against the built package, and gives what it printed. */
export async function runExample(name: string, env: object = {}): Promise<string> {
  const options = { cwd: ROOT, timeout: 60_000, env: { ...process.env, FORCE_COLOR: '0', ...env } }
  return (await promisify(execFile)(process.execPath, ['--import', 'tsx', `examples/${name}.ts`], options))
    .stdout
}
