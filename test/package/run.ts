import { execFile } from 'node:child_process'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { ROOT } from '../support/programs.js'

// `npm test` hands its own settings down, and a user's shell has none of them.
const ENVIRONMENT = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(config_(local_prefix|loglevel)|package|lifecycle)/.test(name),
  ),
)

/** Runs a program to its end and gives what it printed. A failure throws, with all of its output. */
export async function run(cwd: string, program: string, args: string[], env: object = {}): Promise<string> {
  try {
    const options = { cwd, timeout: 600_000, env: { ...ENVIRONMENT, NO_COLOR: '1', ...env } }
    return (await promisify(execFile)(program, args, options)).stdout
  } catch (error: any) {
    throw new Error(`${error.message}\n${error.stdout}`, { cause: error })
  }
}

/** One of this project's development tools. */
export const tool = (name: string) => join(ROOT, 'node_modules/.bin', name)

/** Runs the text of a module in a new Node process. */
export const evaluate = (cwd: string, code: string, flags: string[] = []) =>
  run(cwd, process.execPath, [...flags, '--input-type=module', '--eval', code])
