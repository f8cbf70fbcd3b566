import { spawn } from 'node:child_process'
import { onTestFinished } from 'vitest'
import { CLI, type CliOptions } from '../support/cli.js'
import { findProgram } from '../support/programs.js'

export const script = process.platform === 'linux' ? findProgram('script') : undefined

/** Runs a shell's line on a real terminal. The child's input is the keyboard, and its output is the screen. */
export function startOnTerminal(command: string, { cwd, env }: CliOptions = {}) {
  const line = command.replace('sealwire', `'${process.execPath}' '${CLI}'`)
  const child = spawn(script!, ['-qec', line, '/dev/null'], { cwd, env: { ...process.env, ...env } })
  onTestFinished(() => void child.kill())
  return child
}
