// Runs the client against the server inside a Worker, over the least storage that meets the interface.
import { createMemoryVaultState, createVaultClient, generateIdentity } from 'sealwire/vault'
import { createVaultServer } from 'sealwire/vault/server'

const repos = new Map<string, any>()
const grants = new Map<string, any>()

const server = createVaultServer({
  storage: {
    createRepo: (id, _creator, repo) =>
      repos.has(id) ? 'duplicate' : (repos.set(id, { ...repo, revision: 1 }), 'created'),
    readRepo: (id) => repos.get(id),
    replaceRepo: (id, revision, { head, envelope = repos.get(id).envelope }) =>
      repos.get(id).revision === revision && !!repos.set(id, { head, envelope, revision: revision + 1 }),
    addGrant: (kind, hash, grant) => !!grants.set(kind + hash, grant),
    takeNonce: (hash) => [grants.get(`nonce${hash}`), grants.delete(`nonce${hash}`)][0],
    findToken: (hash) => grants.get(`token${hash}`),
  },
})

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
