// An operator shares a secret with an agent through a server that cannot read it, then removes the agent.
import { serve } from '@hono/node-server'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import type { AddressInfo } from 'node:net'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type SealwireError, generateSecret } from 'sealwire'
import { createSqliteVaultState, createSqliteVaultStorage } from 'sealwire/node'
import { createVaultClient, generateIdentity } from 'sealwire/vault'
import { createVaultServer } from 'sealwire/vault/server'

type Secrets = Record<string, string>

const folder = mkdtempSync(join(tmpdir(), 'sealwire-vault-'))

const storage = createSqliteVaultStorage(join(folder, 'vault.db'))
const vault = createVaultServer({ storage })
const server = serve({ fetch: vault.fetch, hostname: '127.0.0.1', port: 0 })
await once(server, 'listening')
const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`

const state = createSqliteVaultState(join(folder, 'state.db'))
const operator = createVaultClient<Secrets>({ identity: generateIdentity(url), state })
const agent = createVaultClient<Secrets>({ identity: generateIdentity(url), state })

const repo = await operator.create({})
await repo.push((secrets) => ({ ...secrets, plannerSecret: generateSecret() }))

const invitation = await repo.invite(await agent.inviteRequest())
const joined = await agent.join(invitation)
console.log('The agent reads:', ...Object.keys((await joined.pull()).data))

const { keyEpoch } = await repo.remove(await agent.memberId())
console.log(`Key epoch after the removal: ${keyEpoch}`)
await joined.pull().catch((error: SealwireError) => console.log("The agent's next pull:", error.code))

server.close()
state.close()
storage.close()
rmSync(folder, { recursive: true })
