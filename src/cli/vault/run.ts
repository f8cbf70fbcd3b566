import spawn from 'cross-spawn'
import { once } from 'node:events'
import { constants } from 'node:os'
import { systemReason } from '../../internal/node-files.js'
import { invalidArgument } from '../../internal/options.js'
import type { Json } from '../../protocols/vault/index.js'
import { EXIT, defineCommand } from '../command.js'
import { warn } from '../terminal.js'
import { REPO_OPTIONS, inRepo } from './member.js'
import { textOf, valueOf, valuesOf } from './values.js'

const SIGNALS = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGUSR1', 'SIGUSR2'] as const
/** A terminal sends these to the program too. Many take a second one as an order to stop at once. */
const FROM_KEYBOARD: readonly string[] = ['SIGINT', 'SIGQUIT']
// As a shell's.
const CANNOT_RUN = 126
const NOT_FOUND = 127
const KILLED = 128

function variablesOf(data: Json, only: string[]): Record<string, string> {
  const names = only.length > 0 ? only : Object.keys(valuesOf(data))
  return Object.fromEntries(
    names.map((name) => {
      const text = textOf(valueOf(data, name))
      // Node's own error would quote the value.
      if (/^$|[=\0]/.test(name) || text.includes('\0'))
        throw invalidArgument(`${name} cannot be an environment variable: choose the others with --only`)
      return [name, text]
    }),
  )
}

async function runProgram([command, ...args]: string[], variables: Record<string, string>): Promise<number> {
  const isAtTerminal = process.stdin.isTTY
  try {
    const child = spawn(command!, args, { stdio: 'inherit', env: { ...process.env, ...variables } })
    for (const signal of SIGNALS)
      process.on(signal, () => (isAtTerminal && FROM_KEYBOARD.includes(signal)) || child.kill(signal))
    const [code, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals]
    // A shell script stops at Ctrl-C only if the command that it waited for died of the signal.
    if (signal === 'SIGINT') process.removeAllListeners(signal).kill(process.pid, signal)
    return code ?? KILLED + constants.signals[signal]
  } catch (error) {
    const { code } = error as NodeJS.ErrnoException
    const fix = code === 'E2BIG' ? '. The values are too large: choose some with --only' : ''
    // A whole command line in quotes may hold a secret.
    const [program, ...rest] = command!.split(/\s/)
    const problem =
      code === 'ENOENT' && rest.length > 0
        ? `${program} ...: no program has that whole name. Give the command without quotes, or to 'sh -c'`
        : `${command}: ${systemReason(error)}${fix}`
    warn(`sealwire vault run: Cannot run ${problem}`)
    return code === 'ENOENT' ? NOT_FOUND : CANNOT_RUN
  }
}

export const run = defineCommand({
  summary: 'Run a program with the values in its environment',
  usage: '[options] -- COMMAND...',
  details:
    'The values replace variables of the same name. No shell reads COMMAND.\n' +
    "Signals are passed on, and the exit code is the program's.",
  example: 'sealwire vault run -- node server.js\nsealwire vault run --only DATABASE_URL -- npm run migrate',
  operands: [1, Infinity],
  runsProgram: true,
  options: {
    only: { value: 'NAME', multiple: true, help: 'Give it only this value; repeat for each' },
    ...REPO_OPTIONS,
  },
  async run(options, command) {
    let variables: Record<string, string> = {}
    const exitCode = await inRepo(options, async (repo) => {
      variables = variablesOf((await repo.pull()).data, options.only)
    })
    return exitCode === EXIT.good ? runProgram(command, variables) : exitCode
  },
})
