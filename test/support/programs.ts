import { once } from 'node:events'
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { tmpdir } from 'node:os'
import { delimiter, join } from 'node:path'
import { fileURLToPath } from 'node:url'

export const ROOT = fileURLToPath(new URL('../../', import.meta.url))

/** A program's path, for `describe.skipIf(!path)`. Under CI a missing program is an error. */
export function findProgram(name: string): string | undefined {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin']
  const path = folders.map((folder) => join(folder, name)).find((candidate) => existsSync(candidate))
  if (path) return path
  if (process.env.CI === 'true') throw new Error(`${name} is not installed, and CI must run every test`)
  console.warn(`Skipping the tests that need ${name}, which is not installed`)
  return undefined
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1')
  await once(server, 'listening')
  const { port } = server.address() as { port: number }
  await new Promise((closed) => server.close(closed))
  return port
}

/** A free port whose next is free too, as `sealwire init proxy` needs. It rejects if that one is taken. */
export async function freePortPair(): Promise<number> {
  const port = await freePort()
  const next = createServer().listen(port + 1, '127.0.0.1')
  await once(next, 'listening')
  await new Promise((closed) => next.close(closed))
  return port
}

/** Writes a command at `path` that runs a Node program. */
export function writeLauncher(path: string, program: string): void {
  writeFileSync(path, `#!/bin/sh\nexec node "${program}" "$@"\n`, { mode: 0o755 })
}

/** A new folder, and the function that removes it. */
export function temporaryFolder(): { path: string; remove(): void } {
  const path = mkdtempSync(join(tmpdir(), 'sealwire-'))
  return { path, remove: () => rmSync(path, { recursive: true, force: true }) }
}
