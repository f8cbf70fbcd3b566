// Reads a .env file with dotenv, and refuses what dotenv would quietly drop or cut short.
import { parse as parseDotenv } from 'dotenv'
import { readTextFile } from '../../internal/node-files.js'
import { invalidArgument } from '../../internal/options.js'
import { typedSecret } from './typing.js'

const ASSIGNMENT = /^(?:export\s+)?([\w.-]+)(?:\s*=|:\s)\s*(.*)$/s
const MARKER = 'SEALWIRE-LINE-'

/** The default parser takes quadratic time over blank lines. */
const parse = (text: string): Record<string, string> => parseDotenv(text, { fast: true })

/** What is wrong with a line, unless it stands inside a quoted value. */
function problemOf(line: string, values: Record<string, string>): string | undefined {
  if (line === '' || line.startsWith('#')) return undefined
  const [, name, written = ''] = ASSIGNMENT.exec(line) ?? []
  if (name === undefined) return 'is not NAME=VALUE'
  const value = values[name]
  if (/^["'`]/.test(written))
    return value && written.startsWith(value)
      ? 'has a quote that is not closed at the end of its value'
      : undefined
  return /#\S|\S#/.test(written.split(/\s#/, 1)[0]!)
    ? "has a '#' in its value: put the value in quotes, or a space before the comment"
    : undefined
}

/** No error quotes the text. */
export function parseEnv(text: string): Record<string, string> {
  const values = parse(text)
  const lines = text.split('\n')
  const problems = lines.map((line) => problemOf(line.trim(), values))
  // dotenv finds a marker only where it stands outside quotes.
  const found = parse(lines.map((line, at) => (problems[at] ? `${MARKER}${at}=1\n${line}` : line)).join('\n'))
  const at = problems.findIndex((problem, index) => problem && Object.hasOwn(found, MARKER + index))
  if (at >= 0) throw invalidArgument(`Line ${at + 1} ${problems[at]}. Nothing was stored`)
  if (Object.keys(values).length === 0) throw invalidArgument('The file has no line like NAME=VALUE')
  return values
}

export async function readEnvFile(path: string): Promise<Record<string, string>> {
  const label = path === '-' ? 'standard input' : 'the file'
  return parseEnv(await readTextFile(path, { label, chunks: typedSecret(path, 'lines like NAME=VALUE') }))
}
