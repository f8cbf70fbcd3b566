// A file in commands/ exports `defineCommand(...)` or `defineGroup(...)` as its default.
import { parseArgs } from 'node:util'
import { SealwireError } from '../errors.js'
import { advise, didYouMean } from './advice.js'
import { type Heading, type HelpText, type Option, commandHelp, groupHelp } from './help.js'
import { warn } from './terminal.js'

export const EXIT = { good: 0, failed: 1, wrongUse: 2 } as const
export type ExitCode = (typeof EXIT)[keyof typeof EXIT]

/** A mistake in the command line. Like anything else that a command throws, it gives exit code 2. */
export class UsageError extends SealwireError {
  constructor(message: string) {
    super('invalid_argument', message)
  }
}

export type Values<O extends Record<string, Option>> = {
  [Name in keyof O]: O[Name] extends { multiple: true }
    ? string[]
    : O[Name] extends { required: true } | { default: string }
      ? string
      : O[Name] extends { value: string }
        ? string | undefined
        : boolean
}

export interface CommandSpec<O extends Record<string, Option>> extends HelpText {
  options: O
  /** How many operands it takes, counting those after `--`. Default: none. */
  operands?: readonly [min: number, max: number]
  /** The operands are another program's command line. */
  runsProgram?: boolean
  /** Giving nothing means `EXIT.good`. The process ends once the command has closed what it opened. */
  run(options: Values<O>, operands: string[]): Promise<number | undefined> | Promise<void>
}

export interface Command {
  summary?: string
  execute(args: string[], heading: Heading): Promise<number>
}

export const JSON_OPTION = { help: 'Report as JSON' } as const

type Token = NonNullable<ReturnType<typeof parseArgs>['tokens']>[number]

/** Without `--`, we would take the program's options for ours. */
function checkProgram(tokens: Token[]): void {
  const program = tokens.find((token) => token.kind === 'positional')
  if (!program) return
  if (tokens.some(({ kind, index }) => kind !== 'positional' && index > program.index))
    throw new UsageError("Put '--' before the program's command, and Sealwire's options before that")
  if (/^\w+=/.test(program.value))
    throw new UsageError("No shell reads the command: put NAME=VALUE before 'sealwire'")
}

/** Node's own error quotes the whole argument, and a PEM key starts with dashes too. */
function refuseUnknownOptions(tokens: Token[], names: string[]): void {
  for (const token of tokens) {
    if (token.kind !== 'option' || names.includes(token.name)) continue
    const quoted = /^--?[a-zA-Z][a-z-]{0,23}$/.test(token.rawName) ? ` '${token.rawName}'` : ''
    throw new UsageError(`Unknown option${quoted}${didYouMean(token.name, names, '--')}`)
  }
}

function parse(
  args: string[],
  spec: { options: Record<string, Option>; runsProgram?: boolean },
): { values: Record<string, unknown>; positionals: string[] } {
  const config = Object.entries(spec.options).map(([name, { value, default: fallback }]) => [
    name,
    value ? { type: 'string', multiple: true, default: fallback ? [fallback] : [] } : { type: 'boolean' },
  ])
  const options = { ...Object.fromEntries(config), help: { type: 'boolean', short: 'h' } }
  const { tokens } = parseArgs({ args, options, strict: false, tokens: true })
  // An unknown option's value looks like the start of the program, so the earlier mistake is reported.
  const programAt = spec.runsProgram ? tokens.findIndex(({ kind }) => kind === 'positional') : -1
  refuseUnknownOptions(programAt < 0 ? tokens : tokens.slice(0, programAt), Object.keys(options))
  if (spec.runsProgram) checkProgram(tokens)
  try {
    return parseArgs({ args, options, allowPositionals: true })
  } catch (error) {
    throw new UsageError((error as Error).message.split(/\.\s/)[0]!)
  }
}

function choiceOf(name: string, choices: readonly string[], text: string): string {
  const choice = choices.find((choice) => choice.toLowerCase() === text.toLowerCase())
  if (choice) return choice
  throw new UsageError(`--${name} must be one of ${choices.join(', ')}`)
}

function optionValue(name: string, option: Option, given: unknown): unknown {
  if (!option.value) return given === true
  const { choices } = option
  const texts = (given as string[]).map((text) => (choices ? choiceOf(name, choices, text) : text))
  if (option.required && texts.length === 0) throw new UsageError(`--${name} ${option.value} is required`)
  if (option.multiple) return texts
  if (texts.length > 1) throw new UsageError(`--${name} is given more than once`)
  return texts[0]
}

export function defineCommand<const O extends Record<string, Option>>(spec: CommandSpec<O>): Command {
  const [min, max] = spec.operands ?? [0, 0]
  return {
    summary: spec.summary,
    async execute(args, heading) {
      const { values, positionals } = parse(args, spec)
      if (values.help) {
        process.stdout.write(commandHelp(heading, spec, spec.options))
        return EXIT.good
      }
      if (positionals.length < min || positionals.length > max) {
        const problem = positionals.length < min ? 'An argument is missing' : 'Too many arguments'
        throw new UsageError(`${problem}. Usage: ${heading.path} ${spec.usage}`)
      }
      const options = Object.entries(spec.options).map(([name, option]) => [
        name,
        optionValue(name, option, values[name]),
      ])
      return (await spec.run(Object.fromEntries(options) as Values<O>, positionals)) ?? EXIT.good
    },
  }
}

/** A command that is a list of subcommands, each with its own `summary`. */
export function defineGroup(spec: { commands: Record<string, Command>; example: string }): Command {
  return {
    async execute([name = '', ...args], heading) {
      if (Object.hasOwn(spec.commands, name)) {
        const command = spec.commands[name]!
        return runCommand(command, { path: `${heading.path} ${name}`, summary: command.summary! }, args)
      }
      if (name === 'help') return this.execute([...args, '--help'], heading)
      const names = Object.keys(spec.commands)
      if (name !== '--help' && name !== '-h')
        throw new UsageError(`Name a subcommand: ${names.join(', ')}${didYouMean(name, names)}`)
      process.stdout.write(groupHelp(heading, spec.commands, spec.example))
      return EXIT.good
    },
  }
}

/** Reports whatever the command throws as one line, with any advice below it. */
export async function runCommand(command: Command, heading: Heading, args: string[]): Promise<number> {
  try {
    return await command.execute(args, heading)
  } catch (error) {
    // A reader that has seen enough, such as `head`, needs no message.
    if ((error as NodeJS.ErrnoException | undefined)?.code === 'EPIPE') return EXIT.wrongUse
    const message = error instanceof Error ? error.message : String(error)
    warn(`${heading.path}: ${message}`)
    advise(message)
    if (error instanceof UsageError || (error instanceof SealwireError && error.name === 'MissingKeyError'))
      warn(`See '${heading.path} --help'.`)
    return EXIT.wrongUse
  }
}

/** Reads an option's text as a whole number in range. */
export function integerOption(name: string, text: string, min: number, max: number): number {
  const value = /^\d+$/.test(text) ? Number(text) : NaN
  if (value >= min && value <= max) return value
  throw new UsageError(`--${name} must be a whole number from ${min} to ${max}`)
}

/** Runs `work`. Where its error starts with the name of the library's option, the user gets the flag instead. */
export async function withFlagName<T>(option: string, flag: string, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work()
  } catch (error) {
    if (!(error instanceof SealwireError) || !error.message.startsWith(`${option} must `)) throw error
    throw new SealwireError(error.code, flag + error.message.slice(option.length))
  }
}
