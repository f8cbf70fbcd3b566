import { execFile } from 'node:child_process'
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { afterAll, expect, test } from 'vitest'
import { PAGES } from './support/pages.js'
import { ROOT } from './support/programs.js'

// Inside the package, so that the examples can import it by name.
const FOLDER = join(ROOT, `.docs-${process.pid}`)
afterAll(() => rmSync(FOLDER, { recursive: true, force: true }))

// A quotation may be in any language. Of the other blocks, only TypeScript is run.
const examples = PAGES.flatMap((page) =>
  [...readFileSync(join(ROOT, page), 'utf8').matchAll(/(?:<!-- from (\S+) -->\s+)?```(.*)\n([^]*?)```/g)]
    .filter(([, source, language]) => source || language === 'ts')
    .map(([, source, , code], index) => ({ name: `${page} #${index + 1}`, source, code })),
)

const squeeze = (code: string) => code.replace(/\s+/g, ' ').trim()

test.each(examples.filter(({ source }) => source))(
  '$name quotes $source, which a test runs',
  ({ source, code }) => {
    expect(squeeze(readFileSync(join(ROOT, source), 'utf8'))).toContain(squeeze(code))
  },
)

test.each(examples.filter(({ source }) => !source))(
  '$name runs, and prints what it says',
  async ({ name, code }) => {
    const folder = join(FOLDER, name.replace(/\W/g, '-'))
    mkdirSync(folder, { recursive: true })
    writeFileSync(join(folder, 'example.ts'), code)
    const run = promisify(execFile)(process.execPath, ['--import', 'tsx', 'example.ts'], {
      cwd: folder,
      timeout: 60_000,
    })
    const promised = [...code.matchAll(/\/\/ → (.*)/g)].map(([, line]) => line)
    expect(squeeze((await run).stdout)).toBe(squeeze(promised.join(' ')))
  },
)
