#!/usr/bin/env node
// Imports nothing up front, so that `sealwire --help` starts as fast as Node does.
import type { Command } from './command.js'

const COMMANDS: Record<string, string> = {
  init: 'Write keys and a configuration for a gateway or a proxy',
  keygen: 'Make a key pair or a shared secret',
  sign: 'Sign a stream of messages',
  verify: 'Verify a stream of messages, and refuse replays',
  inspect: 'Show envelopes and frames field by field, unverified',
  canonicalize: 'Rewrite JSON in its one RFC 8785 spelling',
  dictionary: 'Train a compression dictionary on sample messages',
  proxy: 'Verify in front of any HTTP service, or sign beside any HTTP client',
  grant: 'Issue, narrow, inspect or verify a delegated right',
  audit: 'Verify or query an audit log',
  gateway: 'Serve a stdio MCP server over HTTP, behind signatures and a policy',
  connect: 'Sign for an MCP client that talks to a gateway',
  mcp: "Offer Sealwire's tools to an MCP client, over stdio",
  vault: 'Serve or use an end-to-end encrypted secret vault',
  conformance: 'Check an implementation against the test vectors',
}

const HELP = `Signed, replay-proof, compact messages between agents and services

Usage: sealwire COMMAND [options]

Commands:
${Object.entries(COMMANDS)
  .map(([name, summary]) => `  ${name.padEnd(14)}${summary}`)
  .join('\n')}

Example:
  sealwire keygen planner
  echo '{"intent":"TASK","content":"summarise report 7"}' |
    sealwire sign --key planner.key --to worker | sealwire verify --key planner.pub --id worker

Exit codes: 0 good, 1 verification failed, 2 wrong use.
'sealwire COMMAND --help' describes a command, and 'sealwire --version' gives the version.
`

async function main([name = '', ...args]: string[]): Promise<number> {
  if (name === 'help' && args.length > 0) return main([...args, '--help'])
  if (['--help', '-h', 'help'].includes(name)) {
    process.stdout.write(HELP)
    return 0
  }
  if (name === '--version') {
    const { version } = await import('./version.js')
    process.stdout.write(`${version}\n`)
    return 0
  }
  if (!Object.hasOwn(COMMANDS, name)) {
    const guess = (await import('./advice.js')).didYouMean(name, Object.keys(COMMANDS))
    const list = guess ? '' : `\n${HELP}`
    process.stderr.write(name === '' ? HELP : `sealwire: no such command${guess}\n${list}`)
    return 2
  }
  const [{ runCommand }, loaded] = await Promise.all([
    import('./command.js'),
    import(`./commands/${name}.js`) as Promise<{ default: Command }>,
  ])
  return runCommand(loaded.default, { path: `sealwire ${name}`, summary: COMMANDS[name]! }, args)
}

// Without this listener, a write error would print a stack trace and exit with 1, which means a failed verification.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') console.error(`sealwire: Cannot write the output (${error.code})`)
  process.exitCode = 2
})
// A server must outlive a log that cannot be written.
process.stderr.on('error', () => {})
const exitCode = await main(process.argv.slice(2))
process.exitCode ??= exitCode
