// Vitest's global set-up: packs a copy of the working tree, so that dist/ stays as it is, and installs the tarball.
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import type { TestProject } from 'vitest/node'
import { ROOT, temporaryFolder } from '../support/programs.js'
import { run } from './run.js'

declare module 'vitest' {
  interface ProvidedContext {
    /**
     * `repository` has the working tree as its one commit. `consumer` has `tarball` installed, and nothing else.
     * `lightConsumer` has it without the optional dependencies.
     */
    packed: { repository: string; tarball: string; consumer: string; lightConsumer: string }
  }
}

const NOT_SOURCE = ['.git', 'node_modules', 'dist', 'pkg']

/** Makes `folder` a project that depends on `specifier`. */
export async function installInto(folder: string, specifier: string, flags: string[] = []) {
  mkdirSync(folder, { recursive: true })
  writeFileSync(join(folder, 'package.json'), '{ "private": true, "type": "module" }')
  await run(folder, 'npm', ['install', '--prefer-offline', '--no-audit', '--no-fund', ...flags, specifier])
}

async function commitWorkingTree(repository: string) {
  for (const name of readdirSync(ROOT).filter((name) => !NOT_SOURCE.includes(name)))
    cpSync(join(ROOT, name), join(repository, name), { recursive: true })
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgsign=false']
  const git = (...args: string[]) =>
    run(repository, 'git', [...settings.flatMap((one) => ['-c', one]), ...args])
  await git('init')
  await git('add', '.')
  await git('commit', '--quiet', '--message', 'The working tree')
}

async function pack(repository: string, destination: string) {
  symlinkSync(join(ROOT, 'node_modules'), join(repository, 'node_modules'), 'junction')
  // What an earlier build might have left. A test shows that it is not packed.
  for (const folder of ['dist', 'pkg']) {
    mkdirSync(join(repository, folder))
    writeFileSync(join(repository, folder, 'stale.js'), '')
  }
  const printed = await run(repository, 'npm', ['pack', '--silent', '--pack-destination', destination])
  return join(destination, printed.trim())
}

export default async function setup(project: TestProject) {
  const { path, remove } = temporaryFolder()
  try {
    const [repository, consumer] = [join(path, 'repository'), join(path, 'consumer')]
    await commitWorkingTree(repository)
    const tarball = await pack(repository, path)
    await installInto(consumer, tarball)
    const lightConsumer = join(path, 'light-consumer')
    await installInto(lightConsumer, tarball, ['--omit=optional'])
    project.provide('packed', { repository, tarball, consumer, lightConsumer })
    return remove
  } catch (error) {
    remove()
    throw error
  }
}
