// The folder that holds one identity for each host, and what has been seen of each repository.
import { existsSync } from 'node:fs'
import { link, mkdir, rm } from 'node:fs/promises'
import { homedir } from 'node:os'
import { join } from 'node:path'
import { SealwireError } from '../../errors.js'
import { invalidArgument } from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import { createSqliteVaultState } from '../../platform/node/sqlite-vault-state.js'
import type { VaultState } from '../../protocols/vault/checkpoint.js'
import { type VaultClient, createVaultClient } from '../../protocols/vault/client.js'
import type { Json } from '../../protocols/vault/format.js'
import { type VaultIdentity, generateIdentity, requireOrigin } from '../../protocols/vault/identity.js'
import { createFiles, readJsonFile, systemReason } from '../files.js'

export const HOME_OPTION = {
  value: 'DIR',
  help: 'Holds identities and state (default: $SEALWIRE_VAULT_HOME, else ~/.config/sealwire/vault)',
} as const

function homeFolder(option: string | undefined): string {
  return option || process.env.SEALWIRE_VAULT_HOME || join(homedir(), '.config', 'sealwire', 'vault')
}

function identityPath(home: string, host: string): string {
  const name = host
    .toLowerCase()
    .replace(/:443$/, '')
    .replace(/[^\w.-]/g, '_')
  return join(home, `${name}.identity.json`)
}

/** Makes an identity for the server unless there is one, and gives the server's host. */
export async function ensureIdentity(homeOption: string | undefined, server: string): Promise<string> {
  const { host, origin } = requireOrigin('--server', server)
  const home = homeFolder(homeOption)
  const path = identityPath(home, host)
  if (existsSync(path)) return host
  await mkdir(home, { recursive: true, mode: 0o700 })
  const draft = `${path}.${randomHex(8)}`
  await createFiles({ [draft]: `${JSON.stringify(generateIdentity(origin), undefined, 2)}\n` })
  try {
    // A link appears whole or not at all and, unlike a rename, never replaces keys that are in use.
    await link(draft, path)
  } catch (error) {
    if (!existsSync(path)) throw invalidArgument(`Cannot create ${path}: ${systemReason(error)}`)
  } finally {
    await rm(draft)
  }
  return host
}

export async function withClient<R>(
  homeOption: string | undefined,
  host: string,
  work: (client: VaultClient<Json>) => Promise<R>,
): Promise<R> {
  const home = homeFolder(homeOption)
  const path = identityPath(home, host)
  if (!existsSync(path))
    throw invalidArgument(`${home} has no identity for ${host}: run 'sealwire vault identity --server URL'`)
  const identity = (await readJsonFile(path)) as VaultIdentity
  const state = createSqliteVaultState(join(home, 'state.db'))
  try {
    return await work(clientOf(path, identity, state))
  } finally {
    state.close()
  }
}

function clientOf(path: string, identity: VaultIdentity, state: VaultState): VaultClient<Json> {
  try {
    return createVaultClient({ identity, state })
  } catch (error) {
    throw new SealwireError('invalid_key', `${path}: ${(error as Error).message}`)
  }
}
