// Does what a recipe tells its reader to do, in an empty project. Only the ports differ from the page.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { createSender } from 'sealwire'
import { loadSigningKey } from 'sealwire/node'
import { expect, onTestFinished, vi } from 'vitest'
import { ROOT, temporaryFolder, writeLauncher } from '../support/programs.js'

/** A file's name is the last code span before its quotation. */
const FILE = /`([^`\n]+)`[^`]*<!-- from (\S+) -->\s+```\w+\n([^]*?)```/g
const COMMANDS = /```sh\n([^]*?)```/g

const ENV = {
  NO_COLOR: '1',
  FORCE_COLOR: undefined,
  NODE_ENV: undefined,
  no_proxy: '127.0.0.1',
  // So npx runs what is installed, or fails.
  npm_config_offline: 'true',
}

export const PATIENCE = { timeout: 60_000, interval: 50 }

/** Puts the test's ports in place of the page's. */
export const withPorts = (text: string, ports: Record<number, number>) =>
  text.replace(/\b\d{4,5}\b/g, (number) => String(ports[Number(number)] ?? number))

/** Each command, and the lines that its `# →` comments promise. */
function stepsOf(block: string) {
  return block
    .trim()
    .split(/\n(?! *#)/)
    .map((step) => {
      const [command, ...promised] = step.split(/\s+# → /)
      return { command: command!, promised }
    })
}

/** Saves the files of docs/recipes/NAME.md. The project and its programs end with the test. */
export function openRecipe(name: string, ports: Record<number, number>, extraEnv: object = {}) {
  const page = readFileSync(join(ROOT, `docs/recipes/${name}.md`), 'utf8')
  const blocks = [...page.matchAll(COMMANDS)].map(([, block]) => stepsOf(withPorts(block!, ports)))
  const env: NodeJS.ProcessEnv = { ...process.env, ...ENV, ...extraEnv }
  const folder = temporaryFolder()
  const stops: (() => Promise<unknown>)[] = []
  let log = ''
  onTestFinished(async () => {
    await Promise.all(stops.map((stop) => stop()))
    folder.remove()
  })

  function place(file: string): string {
    const path = join(folder.path, file)
    mkdirSync(dirname(path), { recursive: true })
    return path
  }

  /** Stands in for `npm install`, with the copy that this repository has. */
  function install(packageName: string): void {
    const source = packageName === 'sealwire' ? ROOT : join(ROOT, 'node_modules', packageName)
    expect(existsSync(source), `${packageName} is a development dependency`).toBe(true)
    symlinkSync(source, place(`node_modules/${packageName}`))
    const { bin = {} } = JSON.parse(readFileSync(join(source, 'package.json'), 'utf8'))
    const program = typeof bin === 'string' ? bin : bin[packageName]
    if (program) writeLauncher(place(`node_modules/.bin/${packageName}`), join(source, program))
  }

  function start(command: string) {
    // In a group of its own, so that what npx starts ends with it.
    const child = spawn('sh', ['-c', command], { cwd: folder.path, env, detached: true })
    const closed = once(child, 'close')
    stops.push(() => {
      if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid!, 'SIGKILL')
      return closed
    })
    return { child, closed }
  }

  /** Runs a command that must succeed, and gives the lines that it printed. */
  async function run(command: string): Promise<string[]> {
    const { child, closed } = start(command)
    let [output, errors] = ['', '']
    child.stdout.on('data', (text) => (output += text))
    child.stderr.on('data', (text) => (errors += text))
    expect((await closed)[0], `${command}\n${output}${errors}${log}`).toBe(0)
    return output.split('\n').filter(Boolean)
  }

  async function take(command: string, promised: string[]): Promise<void> {
    const [, packages] = /^npm install (.*)/.exec(command) ?? []
    if (packages) return packages.split(' ').forEach(install)
    const [, variable, value] = /^export (\w+)=(\S+)/.exec(command) ?? []
    if (variable) return void (env[variable] = value)

    const from = log.length
    let own: string[] = []
    if (command.endsWith('&')) {
      const { child } = start(command.slice(0, -1))
      for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (log += text))
    } else own = await run(command)
    if (promised.length === 0) return
    // As in a terminal, a promised line may come from a program in the background.
    expect(own, `${command}\n${log}`).toEqual(promised.filter((line) => own.includes(line)))
    for (const line of promised.filter((line) => !own.includes(line)))
      await vi.waitFor(() => expect(log.slice(from), command).toContain(line), PATIENCE)
  }

  writeFileSync(place('package.json'), '{ "private": true }')
  install('sealwire')
  for (const [, file, source, text] of page.matchAll(FILE)) {
    expect(text, `the page quotes all of ${source}`).toBe(readFileSync(join(ROOT, source!), 'utf8'))
    writeFileSync(place(file!), withPorts(text!, ports))
  }

  return {
    path: folder.path,
    run,
    /** All that the programs in the background have printed. */
    log: () => log,
    /** Runs these blocks of commands, counted from 0, or else all. Checks what each command prints. */
    async follow(...indexes: number[]) {
      const chosen = indexes.length > 0 ? indexes.map((index) => blocks[index]!) : blocks
      for (const { command, promised } of chosen.flat()) await take(command, promised)
    },
    /** Signs with a key that the recipe made. */
    senderOf: async (id: string) =>
      createSender({ id, key: await loadSigningKey({ file: join(folder.path, `${id}.key`) }) }),
  }
}
