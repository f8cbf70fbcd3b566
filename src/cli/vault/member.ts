// Opens a member's identity and state, which live in the folder that --home names.
import { homedir } from 'node:os'
import { join } from 'node:path'
import { SealwireError } from '../../errors.js'
import { invalidArgument } from '../../internal/options.js'
import { createSqliteVaultState, loadVaultIdentity, saveVaultIdentity } from '../../platform/node/index.js'
import {
  type Json,
  type VaultClient,
  type VaultClientOptions,
  type VaultRepo,
  createVaultClient,
  generateIdentity,
  parseRepoAddress,
} from '../../protocols/vault/index.js'
import { advise } from '../advice.js'
import {
  type Command,
  type CommandSpec,
  EXIT,
  type ExitCode,
  UsageError,
  type Values,
  defineCommand,
  withFlagName,
} from '../command.js'
import type { Option } from '../help.js'
import { warn } from '../terminal.js'

export const HOME_OPTION = {
  value: 'DIR',
  help: 'Holds identities and state (default: $SEALWIRE_VAULT_HOME, else ~/.config/sealwire/vault)',
} as const

export const REPO_OPTIONS = {
  repo: { value: 'ADDRESS', help: 'avp://host/id (default: $SEALWIRE_VAULT_REPO)' },
  home: HOME_OPTION,
} as const

type SavedIdentity = NonNullable<Awaited<ReturnType<typeof loadVaultIdentity>>>
type ClientWork = (client: VaultClient<Json>) => Promise<void>

function homeFolder(option: string | undefined): string {
  return option || process.env.SEALWIRE_VAULT_HOME || join(homedir(), '.config', 'sealwire', 'vault')
}

function clientOf(identityPath: string, options: VaultClientOptions<Json>): VaultClient<Json> {
  try {
    return createVaultClient(options)
  } catch (error) {
    throw new SealwireError('invalid_key', `${identityPath}: ${(error as Error).message}`)
  }
}

/** A refusal by the host, or of the host's answer, gives exit code 1. Only the user's own mistakes give 2. */
async function exitCodeOf(work: Promise<void>): Promise<ExitCode> {
  try {
    await work
    return EXIT.good
  } catch (error) {
    if (!(error instanceof SealwireError) || error.code === 'invalid_argument') throw error
    warn(`sealwire vault: ${error.code}: ${error.message}`)
    if (error.code === 'outcome_unknown' && error.cause instanceof Error) warn(error.cause.message)
    advise(error.message)
    return EXIT.failed
  }
}

async function requireIdentity(home: string, host: string): Promise<SavedIdentity> {
  const saved = await loadVaultIdentity(home, host)
  if (saved) return saved
  throw invalidArgument(`${home} has no identity for ${host}: run 'sealwire vault identity --server URL'`)
}

async function workAs(saved: SavedIdentity, home: string, work: ClientWork): Promise<ExitCode> {
  const state = createSqliteVaultState(join(home, 'state.db'))
  try {
    return await exitCodeOf(work(clientOf(saved.path, { identity: saved.identity, state })))
  } finally {
    state.close()
  }
}

export async function asMember(
  homeOption: string | undefined,
  host: string,
  work: ClientWork,
): Promise<ExitCode> {
  const home = homeFolder(homeOption)
  return workAs(await requireIdentity(home, host), home, work)
}

/** Like `asMember`, but first makes an identity for the server if there is none. */
export async function atServer(
  options: { server: string; home?: string },
  work: ClientWork,
): Promise<ExitCode> {
  const identity = await withFlagName('url', '--server', () => generateIdentity(options.server))
  const home = homeFolder(options.home)
  await saveVaultIdentity(home, identity)
  const { host, protocol } = new URL(identity.url)
  const saved = await requireIdentity(home, host)
  // A host has one identity, and the client goes to the URL in it.
  if (saved.identity?.url === `${protocol === 'http:' ? 'https:' : 'http:'}//${host}`)
    throw invalidArgument(
      `${saved.path} is for ${saved.identity.url}: give that as --server, or correct the file's url`,
    )
  return workAs(saved, home, work)
}

export function inRepo(
  options: { repo?: string; home?: string },
  work: (repo: VaultRepo<Json>) => Promise<void>,
): Promise<ExitCode> {
  const address = options.repo || process.env.SEALWIRE_VAULT_REPO
  if (!address) throw new UsageError('Name the repository with --repo ADDRESS, or set $SEALWIRE_VAULT_REPO')
  const { host, repoId } = parseRepoAddress(address)
  return asMember(options.home, host, async (client) => work(client.open(repoId)))
}

interface RepoCommandSpec<O extends Record<string, Option>> extends Omit<CommandSpec<O>, 'options' | 'run'> {
  /** Besides `REPO_OPTIONS`. */
  options?: O
  run(repo: VaultRepo<Json>, operands: string[], options: Values<O>): Promise<void>
}

/** A command that works in the repository that --repo names. */
export function defineRepoCommand<const O extends Record<string, Option>>(spec: RepoCommandSpec<O>): Command {
  return defineCommand({
    ...spec,
    options: { ...spec.options, ...REPO_OPTIONS },
    run: (options, operands) => inRepo(options, (repo) => spec.run(repo, operands, options as Values<O>)),
  })
}
