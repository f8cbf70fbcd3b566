// Runs the shell examples of the manual, in order, as a reader would type them into one shell.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { delimiter, join } from 'node:path'
import { text } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { CLI } from '../support/cli.js'
import { testFolder } from '../support/folder.js'
import { ROOT, findProgram, freePort, writeLauncher } from '../support/programs.js'

const PRELUDE = `
set -eo pipefail
exec 2>&1
# Stands for the terminal in which the reader leaves a server running.
leave_running() {
  "$@" > server.log &
  until [ -s server.log ]; do kill -0 $!; sleep 0.1; done
  cat server.log
}
# Runs the command that 'claude mcp add NAME --' would give to the client.
claude() { shift 4; "$@" < /dev/null; }
add_settings() {
  node -p 'JSON.stringify({ ...require("./gateway.json"), ...JSON.parse(fs.readFileSync(0)) })' > next.json
  mv next.json gateway.json
}
trap 'kill $(jobs -p) 2> /dev/null || true; wait' EXIT
`
const SERVER = /^sealwire (gateway --config \S+ --|vault serve) .*[^&\n]$/gm

/** A JSON block, unless it is a client's, has settings for gateway.json. */
function scriptOf(page: string): string {
  const blocks = readFileSync(join(ROOT, 'docs', page), 'utf8').matchAll(/```(sh|json)\n([^]*?)```/g)
  return [...blocks]
    .filter(([, , code]) => !code.includes('mcpServers'))
    .map(([, language, code]) =>
      language === 'sh'
        ? code.replace(SERVER, 'leave_running $&')
        : `add_settings <<'END'\n${code}END\n` +
          // A file of pins does not exist until the next step approves the tools.
          (code.includes('pinnedTools') ? '' : 'sealwire gateway --config gateway.json --check\n'),
    )
    .join('')
}

test
  .skipIf(!findProgram('bash') || !findProgram('curl'))
  .each([['gateway.md'], ['gateway-operation.md audit.md'], ['cli.md'], ['vault.md']])(
  'the commands of %s run, and print what they say',
  { timeout: 120_000 },
  async (pages) => {
    const cwd = testFolder()
    writeLauncher(join(cwd, 'sealwire'), CLI)
    // So npx finds the demo server without a download.
    symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'))
    writeFileSync(join(cwd, '.npmrc'), 'offline=true\n')

    const script = pages
      .split(' ')
      .map(scriptOf)
      .join('')
      .replaceAll('init gateway', 'init gateway --port 8080')
      .replace(/\b(8080|8787)\b/g, `${await freePort()}`)
    const env = {
      ...process.env,
      PATH: cwd + delimiter + process.env.PATH,
      SEALWIRE_VAULT_HOME: join(cwd, 'home'),
    }
    const shell = spawn('bash', ['-c', PRELUDE + script], { cwd, env, stdio: ['ignore', 'pipe', 'inherit'] })
    onTestFinished(() => void shell.kill())
    const [output, [code]] = await Promise.all([text(shell.stdout), once(shell, 'close')])
    expect(code, output).toBe(0)

    const promised = [...script.matchAll(/# → (?:… )?(.*)/g)].map(([, line]) => line)
    expect(promised).not.toEqual([])
    let rest = output
    for (const line of promised) {
      expect(rest).toContain(line)
      rest = rest.slice(rest.indexOf(line) + line.length)
    }
  },
)
