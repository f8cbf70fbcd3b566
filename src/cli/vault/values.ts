import { SealwireError } from '../../errors.js'
import { readFileBytes, readTextFile } from '../../internal/node-files.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { decodeUtf8 } from '../../internal/utf8.js'
import { type Json, MAX_PAYLOAD_BYTES } from '../../protocols/vault/index.js'
import { UsageError } from '../command.js'
import { print, printable } from '../terminal.js'
import { readEnvFile } from './env-file.js'
import { defineRepoCommand } from './member.js'
import { typedSecret } from './typing.js'

function requireName(name: string): string {
  if (/^[^=\p{Cc}]{1,256}$/u.test(name)) return name
  throw new UsageError("A name has 1 to 256 characters and no '='. Values are never taken from arguments")
}

export function valuesOf(data: Json): Record<string, Json> {
  if (isRecord(data)) return data
  throw invalidArgument('This repository does not hold named values: its data is not a JSON object')
}

export function valueOf(data: Json, name: string): Json {
  const values = valuesOf(data)
  if (Object.hasOwn(values, name)) return values[name]!
  // What follows an '=' would be a value.
  throw new SealwireError(
    'not_found',
    `Nothing is stored under ${name.replace(/=.*/s, '=...')}: 'sealwire vault list' shows the names`,
  )
}

export const textOf = (value: Json): string => (typeof value === 'string' ? value : JSON.stringify(value))

async function readSource(file: string, raw: boolean): Promise<string> {
  const chunks = typedSecret(file, 'the value')
  // The path is not repeated, in case it is the secret itself.
  const options = { label: file === '-' ? 'standard input' : 'the file', maxBytes: MAX_PAYLOAD_BYTES, chunks }
  const text = raw ? decodeUtf8(await readFileBytes(file, options)) : await readTextFile(file, options)
  if (text !== undefined) return text
  throw invalidArgument(`${options.label} is not UTF-8 text: encode binary values as base64`)
}

async function readValue({ file, env, raw }: { file?: string; env?: string; raw: boolean }): Promise<string> {
  if (file !== undefined && env !== undefined) throw new UsageError('Give --file or --env, not both')
  const text = env === undefined ? await readSource(file ?? '-', raw) : process.env[env]
  if (text === undefined) throw new UsageError('The variable that --env names is not set')
  if (raw) return text
  // A failed command at the head of a pipe must not wipe a secret.
  if (text.trim() === '') throw invalidArgument('The value is empty: use --raw if that is meant')
  return text.trim()
}

export const set = defineRepoCommand({
  summary: 'Store a value from standard input, a file or a variable',
  usage: '[options] NAME',
  details:
    'Outer white space and a byte order mark are dropped, and line ends become \\n, unless --raw is given.',
  example:
    'sealwire vault set PLANNER_KEY --file planner.key\nopenssl rand -hex 32 | sealwire vault set API_SECRET',
  operands: [1, 1],
  options: {
    file: { value: 'FILE', help: 'Read the value from this file' },
    env: { value: 'VARIABLE', help: 'Read the value from this environment variable' },
    raw: { help: 'Store the text exactly as it is' },
  },
  async run(repo, [operand], options) {
    const name = requireName(operand!)
    const value = await readValue(options)
    const { payloadVersion } = await repo.push((data) => ({ ...valuesOf(data), [name]: value }))
    print(`Set ${name} in version ${payloadVersion}`)
  },
})

export const importFile = defineRepoCommand({
  summary: 'Store every value of a .env file',
  usage: '[options] FILE',
  details:
    'It reads FILE, or standard input for -, as dotenv does, and expands no ${VARIABLE}.\n' +
    'Values of the same name are replaced, and the others stay.',
  example: 'sealwire vault import .env',
  operands: [1, 1],
  async run(repo, [file]) {
    const values = await readEnvFile(file!)
    const names = Object.keys(values).map(requireName)
    let replaced: string[] = []
    const { payloadVersion } = await repo.push((data) => {
      const old = valuesOf(data)
      replaced = names.filter((name) => Object.hasOwn(old, name) && old[name] !== values[name])
      return { ...old, ...values }
    })
    print(`Set ${names.join(', ')} in version ${payloadVersion}`)
    if (replaced.length > 0) print(`These had another value: ${replaced.join(', ')}`)
  },
})

export const unset = defineRepoCommand({
  summary: 'Delete a value',
  usage: '[options] NAME',
  example: 'sealwire vault unset API_SECRET',
  operands: [1, 1],
  async run(repo, [operand]) {
    const name = requireName(operand!)
    const { payloadVersion } = await repo.push((data) => {
      valueOf(data, name)
      return Object.fromEntries(Object.entries(valuesOf(data)).filter(([key]) => key !== name))
    })
    print(`Deleted ${name} in version ${payloadVersion}`)
  },
})

export const get = defineRepoCommand({
  summary: 'Print a value, or with no name all of the data as JSON',
  usage: '[options] [NAME]',
  example: 'SEALWIRE_KEY=$(sealwire vault get PLANNER_KEY)',
  operands: [0, 1],
  options: { raw: { help: 'Add no line end' } },
  async run(repo, [name], options) {
    const { data } = await repo.pull()
    const text = name === undefined ? JSON.stringify(data) : textOf(valueOf(data, name))
    // A pipe gets the value exactly; a terminal is kept from acting on what a teammate wrote.
    const shown = process.stdout.isTTY ? text.split('\n').map(printable).join('\n') : text
    process.stdout.write(options.raw ? shown : `${shown}\n`)
  },
})

export const list = defineRepoCommand({
  summary: 'List the names of the values',
  usage: '[options]',
  example: 'sealwire vault list',
  async run(repo) {
    for (const name of Object.keys(valuesOf((await repo.pull()).data)).sort()) print(name)
  },
})
