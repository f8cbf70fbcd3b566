import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { join } from 'node:path'
import { buffer } from 'node:stream/consumers'
import { ROOT } from './programs.js'

/** The built command: run `npm run build` first. */
export const CLI = join(ROOT, 'dist/src/cli/main.js')

export interface CliOptions {
  cwd?: string
  /** Added to this process's environment. */
  env?: Record<string, string | undefined>
}

/** Starts `sealwire`, for a test that talks to it while it runs. The test must end it. */
export function startCli(args: string[], { cwd, env }: CliOptions = {}) {
  return spawn(process.execPath, [CLI, ...args], {
    cwd,
    env: { ...process.env, SEALWIRE_KEY: undefined, ...env },
  })
}

/** Runs `sealwire` to its end. */
export async function runCli(args: string[], options: CliOptions & { input?: string | Uint8Array } = {}) {
  const child = startCli(args, options)
  // A command that refuses its options exits without reading.
  child.stdin.on('error', () => {}).end(options.input)
  const [bytes, errors, [code]] = await Promise.all([
    buffer(child.stdout),
    buffer(child.stderr),
    once(child, 'close'),
  ])
  return { code: code as number | null, stdout: bytes.toString(), stderr: errors.toString(), bytes }
}
