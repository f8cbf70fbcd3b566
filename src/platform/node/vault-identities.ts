// A folder with one vault identity for each host.
import { existsSync } from 'node:fs'
import { link, mkdir, rm } from 'node:fs/promises'
import { join } from 'node:path'
import { createFiles, jsonFileText, readJsonFile, systemReason } from '../../internal/node-files.js'
import { invalidArgument } from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import type { VaultIdentity } from '../../protocols/vault/identity.js'

function identityPath(folder: string, host: string): string {
  const name = host
    .toLowerCase()
    .replace(/:443$/, '')
    .replace(/[^\w.-]/g, '_')
  return join(folder, `${name}.identity.json`)
}

/** Stores an identity for its owner alone to read. If the folder already has one for that host, that one stays. */
export async function saveVaultIdentity(folder: string, identity: VaultIdentity): Promise<void> {
  if (!URL.canParse(identity?.url)) throw invalidArgument('identity must come from generateIdentity()')
  const path = identityPath(folder, new URL(identity.url).host)
  if (existsSync(path)) return
  await mkdir(folder, { recursive: true, mode: 0o700 })
  const draft = `${path}.${randomHex(8)}`
  await createFiles({ [draft]: jsonFileText(identity) })
  try {
    // A link appears whole or not at all. Unlike a rename, it never replaces keys that are in use.
    await link(draft, path)
  } catch (error) {
    if (!existsSync(path)) throw invalidArgument(`Cannot create ${path}: ${systemReason(error)}`)
  } finally {
    await rm(draft)
  }
}

/** Reads the folder's identity for a host, if it has one. `createVaultClient` checks what the file holds. */
export async function loadVaultIdentity(
  folder: string,
  host: string,
): Promise<{ identity: VaultIdentity; path: string } | undefined> {
  const path = identityPath(folder, host)
  return existsSync(path) ? { identity: (await readJsonFile(path)) as VaultIdentity, path } : undefined
}
