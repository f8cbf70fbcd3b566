// Builds, packs and installs the release that the working tree must stay compatible with.
import { spawnSync } from 'node:child_process'
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { run } from '../package/run.js'
import { ROOT, temporaryFolder } from '../support/programs.js'

/** 0.1.0. */
export const OLD_COMMIT = '31ea23187105449263ceb570f92a81e7ffc0fe13'

/** A project with only the old release installed. It is kept between runs; delete it to build again. */
export const OLD_PROJECT = join(ROOT, 'node_modules/.cache/sealwire-compat', OLD_COMMIT)

/** A shallow clone lacks the commit, and so does a copy without git. */
export const hasOldCommit =
  spawnSync('git', ['cat-file', '-e', `${OLD_COMMIT}^{commit}`], { cwd: ROOT }).status === 0

const BUILD_TOOLS = ['@types/node', 'assemblyscript', 'tsx', 'typescript']

const npmInstall = (folder: string, ...args: string[]) =>
  run(folder, 'npm', ['install', '--prefer-offline', '--ignore-scripts', '--no-audit', '--no-fund', ...args])

/** Builds with the versions in the commit's own lock file, whatever the working tree has installed. */
async function pack(source: string): Promise<string> {
  await run(ROOT, 'git', ['archive', '--output', join(source, 'source.tar'), OLD_COMMIT])
  await run(source, 'tar', ['-xf', 'source.tar'])
  const path = join(source, 'package.json')
  const manifest = JSON.parse(readFileSync(path, 'utf8'))
  const devDependencies = Object.fromEntries(
    BUILD_TOOLS.map((name) => [name, manifest.devDependencies[name]]),
  )
  writeFileSync(path, JSON.stringify({ ...manifest, devDependencies }))
  await npmInstall(source, '--include=dev')
  return join(source, (await run(source, 'npm', ['pack', '--silent'])).trim())
}

/** Vitest's global set-up. */
export default async function setup() {
  if (!hasOldCommit)
    return console.warn(`Skipping the compatibility tests: this clone lacks commit ${OLD_COMMIT}`)
  if (existsSync(OLD_PROJECT)) return
  mkdirSync(dirname(OLD_PROJECT), { recursive: true })
  // It gets its final name only when complete, so that an interrupted run leaves no broken copy in use.
  const project = mkdtempSync(`${OLD_PROJECT}-`)
  const source = temporaryFolder()
  try {
    writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }')
    await npmInstall(project, await pack(source.path))
    if (!existsSync(OLD_PROJECT)) renameSync(project, OLD_PROJECT)
  } finally {
    source.remove()
    rmSync(project, { recursive: true, force: true })
  }
}
