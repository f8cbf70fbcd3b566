// Runs the client against the server inside a Worker, over the least storage that meets the interface.
import { createMemoryVaultState, createVaultClient, generateIdentity } from 'sealwire/vault'
import { createVaultServer } from 'sealwire/vault/server'
import { memoryVaultStorage } from '../../runtimes/vault-storage.js'

const server = createVaultServer({ storage: memoryVaultStorage() })

export default {
  async fetch(request: Request) {
    const { pathname, origin } = new URL(request.url)
    if (pathname !== '/team') return server.fetch(request)
    const [alice, bob] = [0, 1].map(() =>
      createVaultClient({
        identity: generateIdentity(origin),
        state: createMemoryVaultState(),
        fetch: (url, init) => server.fetch(new Request(url, init)),
      }),
    )
    const repo = await alice.create('shared')
    await (await bob.join(await repo.invite(await bob.inviteRequest()))).rotate()
    return Response.json(await repo.pull())
  },
}
