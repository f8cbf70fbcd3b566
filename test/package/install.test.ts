import { readdirSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { expect, inject, test } from 'vitest'
import manifest from '../../package.json' with { type: 'json' }
import { testFolder } from '../support/folder.js'
import { ENTRIES } from './entries.js'
import { installInto } from './pack.js'
import { run } from './run.js'

const { consumer, lightConsumer, repository } = inject('packed')

const installedFiles = (project: string) =>
  readdirSync(join(project, 'node_modules/sealwire'), { recursive: true, encoding: 'utf8' }).sort()

async function expectEntriesToLoad(project: string) {
  // `require` goes first: it refuses a top-level await only in a module that is not yet loaded.
  const code = `
    const entries = ${JSON.stringify(ENTRIES)}
    const required = entries.map((entry) => Object.entries(require(entry)).filter(([name]) => name !== '__esModule'))
    Promise.all(entries.map((entry) => import(entry))).then((imported) => {
      const agree = (_, at) => required[at].length > 0 && required[at].every(([name, value]) => imported[at][name] === value)
      console.log(JSON.stringify([entries.filter(agree), require('sealwire').backend()]))
    })`
  const printed = await run(project, process.execPath, ['--input-type=commonjs', '--eval', code])
  expect(JSON.parse(printed)).toEqual([ENTRIES, 'wasm'])
}

async function expectCommandToWork(project: string) {
  const folder = testFolder()
  const shell = (line: string) =>
    run(folder, 'sh', ['-ec', line], { PATH: `${join(project, 'node_modules/.bin')}:${process.env.PATH}` })
  expect(await shell('sealwire --version')).toBe(`${manifest.version}\n`)
  await shell('sealwire keygen planner')
  const verified = await shell(`echo '{"intent":"TASK","content":"report 7"}' |
    sealwire sign --key planner.key --to worker | sealwire verify --key planner.pub --id worker`)
  expect(verified).toContain('report 7')
  // A command's dependencies are loaded even for its help.
  const commands = readdirSync(join(project, 'node_modules/sealwire/dist/src/cli/commands'))
  for (const name of commands.filter((file) => file.endsWith('.js')).map((file) => file.slice(0, -3)))
    expect(await shell(`sealwire ${name} --help`)).toContain(`Usage: sealwire ${name}`)
}

test('from the tarball, require and import give the same of every entry', () => expectEntriesToLoad(consumer))

test('from the tarball, the command works', () => expectCommandToWork(consumer))

test('without optional dependencies, every entry loads and the command works', async () => {
  await expectEntriesToLoad(lightConsumer)
  await expectCommandToWork(lightConsumer)
})

test('the tarball holds nothing stale, and no source, private types or build records', () => {
  const files = installedFiles(consumer)
  expect(files).toEqual(expect.arrayContaining(['LICENSE', 'README.md', 'dist/src/index.js']))
  expect(
    files.filter((file) =>
      /stale\.js|tsbuildinfo|npmignore|cli\/main\.d\.ts|(?<!\.d)\.ts$|^(test|bench|examples)/.test(file),
    ),
  ).toEqual([])
})

test('a git URL installs the same package as the tarball', { timeout: 600_000 }, async () => {
  const project = testFolder()
  await installInto(project, `git+${pathToFileURL(repository)}`)
  expect(installedFiles(project)).toEqual(installedFiles(consumer))
  await expectEntriesToLoad(project)
  await expectCommandToWork(project)
})

test.each(['start', 'test'])('npm %s installs first, and says why when it cannot', async (script) => {
  const clone = testFolder()
  const devDependencies = { absent: 'file:absent.tgz' }
  writeFileSync(join(clone, 'package.json'), JSON.stringify({ scripts: manifest.scripts, devDependencies }))
  await expect(run(clone, 'npm', [script])).rejects.toThrow(/ENOENT.*absent\.tgz/)
})
