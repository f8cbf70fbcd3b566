/** The least storage that meets the vault server's interface. */
export function memoryVaultStorage(): any {
  const repos = new Map<string, any>()
  const grants = new Map<string, any>()
  return {
    createRepo: (id, _creator, repo) =>
      repos.has(id) ? 'duplicate' : (repos.set(id, { ...repo, revision: 1 }), 'created'),
    readRepo: (id) => repos.get(id),
    replaceRepo: (id, revision, { head, envelope = repos.get(id).envelope }) =>
      repos.get(id).revision === revision && !!repos.set(id, { head, envelope, revision: revision + 1 }),
    addGrant: (kind, hash, grant) => !!grants.set(kind + hash, grant),
    takeNonce: (hash) => [grants.get(`nonce${hash}`), grants.delete(`nonce${hash}`)][0],
    findToken: (hash) => grants.get(`token${hash}`),
  }
}
