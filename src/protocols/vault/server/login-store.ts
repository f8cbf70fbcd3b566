// Reading needs a login, and a login is a write. So while storage cannot be written, logins are kept in memory.
import type { Grant, GrantKind, VaultStorage } from './storage.js'

export type LoginStore = Pick<VaultStorage, 'addGrant' | 'takeNonce' | 'findToken'>

/** How long storage is left alone after a failed write. A client's second try then works. */
const REST_MS = 10_000

/** Another process knows none of those in memory. It answers 401, and the client logs in again. */
export function loginStoreOn(
  storage: VaultStorage,
  now: () => number,
  onError: (error: unknown) => void,
): LoginStore {
  const held: Record<GrantKind, Map<string, Grant>> = { nonce: new Map(), token: new Map() }
  let restsUntilMs = 0

  return {
    async addGrant(kind, hash, grant, nowMs, capacity) {
      const grants = held[kind]
      // All of a kind live equally long, so the oldest expire first.
      for (const [oldest, { expiresAt }] of grants) {
        if (expiresAt > nowMs) break
        grants.delete(oldest)
      }
      try {
        if (nowMs >= restsUntilMs) return await storage.addGrant(kind, hash, grant, nowMs, capacity)
      } catch (error) {
        restsUntilMs = nowMs + REST_MS
        onError(error)
      }
      return grants.size < capacity && !!grants.set(hash, grant)
    },

    async takeNonce(hash) {
      const nonce = held.nonce.get(hash)
      if (held.nonce.delete(hash)) return nonce
      try {
        return await storage.takeNonce(hash)
      } catch (error) {
        // A nonce that cannot be deleted could be used twice, so it fails.
        restsUntilMs = now() + REST_MS
        throw error
      }
    },

    findToken: (hash) => held.token.get(hash) ?? storage.findToken(hash),
  }
}
