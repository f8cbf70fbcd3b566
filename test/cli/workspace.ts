import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { afterAll } from 'vitest'
import { type CliOptions, runCli } from '../support/cli.js'
import { temporaryFolder } from '../support/programs.js'

/** A folder for one test file, in which `sealwire('sign --raw', input)` runs. */
export function workspace() {
  const { path: cwd, remove } = temporaryFolder()
  afterAll(remove)
  return {
    cwd,
    sealwire: (line: string, input?: string | Uint8Array, env?: CliOptions['env']) =>
      runCli(line.split(' ').filter(Boolean), { cwd, input, env }),
    write: (name: string, content: string | Uint8Array) => writeFileSync(join(cwd, name), content),
    read: (name: string) => readFileSync(join(cwd, name), 'utf8'),
  }
}

export const jsonLines = (text: string) =>
  text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line))
