import { SealwireError } from '../../errors.js'
import type { VaultClient } from '../../protocols/vault/client.js'
import { parseRepoAddress } from '../../protocols/vault/federation.js'
import type { Json } from '../../protocols/vault/format.js'
import type { VaultRepo } from '../../protocols/vault/repo.js'
import { EXIT, type ExitCode, UsageError } from '../command.js'
import { warn } from '../terminal.js'
import { HOME_OPTION, withClient } from './home.js'

export const REPO_OPTIONS = {
  repo: { value: 'ADDRESS', help: 'avp://host/id (default: $SEALWIRE_VAULT_REPO)' },
  home: HOME_OPTION,
} as const

/** What the host refused, or was refused for, is a failure and not a wrong use. */
export function asMember(
  home: string | undefined,
  host: string,
  work: (client: VaultClient<Json>) => Promise<void>,
): Promise<ExitCode> {
  return withClient(home, host, async (client) => {
    try {
      await work(client)
      return EXIT.good
    } catch (error) {
      if (!(error instanceof SealwireError) || error.code === 'invalid_argument') throw error
      warn(`sealwire vault: ${error.code}: ${error.message}`)
      return EXIT.failed
    }
  })
}

export function inRepo(
  options: { repo?: string; home?: string },
  work: (repo: VaultRepo<Json>) => Promise<void>,
): Promise<ExitCode> {
  const address = options.repo || process.env.SEALWIRE_VAULT_REPO
  if (!address) throw new UsageError('Name the repository with --repo ADDRESS, or set $SEALWIRE_VAULT_REPO')
  const { host, repoId } = parseRepoAddress(address)
  return asMember(options.home, host, (client) => work(client.open(repoId)))
}
