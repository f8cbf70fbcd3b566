// Members who use the command, each with a home folder of their own.
import { join } from 'node:path'
import { expect } from 'vitest'
import { runCli } from '../../support/cli.js'
import { testFolder } from '../../support/folder.js'
import { listen, startVault } from './support.js'

export function person(shared: Record<string, string> = {}) {
  const home = join(testFolder(), 'home')
  const run = (args: string[], input?: string | Uint8Array) =>
    runCli(['vault', ...args], {
      input,
      env: { SEALWIRE_VAULT_HOME: home, SEALWIRE_VAULT_REPO: undefined, ...shared },
    })
  async function say(args: string[], input?: string) {
    const { code, stdout, stderr } = await run(args, input)
    expect([code, stderr]).toEqual([0, ''])
    return stdout.replace(/\n$/, '')
  }
  return { home, run, say }
}

export async function owner(extra: Record<string, string> = {}) {
  const host = startVault()
  const url = await listen(host.server.fetch)
  const env: Record<string, string> = { ...extra }
  const alice = person(env)
  env.SEALWIRE_VAULT_REPO = await alice.say(['create', '--server', url, 'team'])
  return { host, url, env, alice }
}
