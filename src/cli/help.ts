export interface Option {
  help: string
  /** The value's name in the help, such as `FILE`. An option without one is a switch. */
  value?: string
  choices?: readonly string[]
  default?: string
  required?: boolean
  multiple?: boolean
}

export interface Heading {
  /** What the user types, such as `sealwire audit verify`. */
  path: string
  summary: string
}

export interface HelpText {
  /** For a subcommand. The others have theirs in main.ts. */
  summary?: string
  /** What follows the command's name, such as `[options] [FILE]`. */
  usage: string
  details?: string
  example: string
}

function table(rows: [string, string][]): string {
  const width = Math.max(...rows.map(([name]) => name.length)) + 2
  return rows.map(([name, text]) => `  ${name.padEnd(width)}${text}`).join('\n')
}

function page({ path, summary }: Heading, text: HelpText, list: string): string {
  const example = `Example:\n${text.example.replace(/^/gm, '  ')}`
  const parts = [summary, `Usage: ${path} ${text.usage}`, text.details, list, example]
  return `${parts.filter(Boolean).join('\n\n')}\n`
}

function optionRow([name, option]: [string, Option]): [string, string] {
  const choices = option.choices ? `: ${option.choices.join(', ')}` : ''
  const fallback = option.default ? ` (default ${option.default})` : ''
  return [`--${name} ${option.value ?? ''}`.trimEnd(), option.help + choices + fallback]
}

export function commandHelp(heading: Heading, text: HelpText, options: Record<string, Option>): string {
  const rows = Object.entries({ ...options, help: { help: 'Show this help' } }).map(optionRow)
  return page(heading, text, `Options:\n${table(rows)}`)
}

export function groupHelp(
  heading: Heading,
  commands: Record<string, { summary?: string }>,
  example: string,
): string {
  const rows = Object.entries(commands).map(([name, { summary = '' }]): [string, string] => [name, summary])
  return page(heading, { usage: 'SUBCOMMAND [options]', example }, `Subcommands:\n${table(rows)}`)
}
