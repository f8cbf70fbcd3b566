import type { Grant, VaultStorage } from '../../protocols/vault/server/storage.js'
import type { Statement } from './sqlite-driver.js'
import { type DatabaseFormat, inTransaction, openDatabase } from './sqlite.js'

export { type SqliteVaultState, createSqliteVaultState } from './sqlite-vault-state.js'

/** A vault server's storage in a SQLite file, which stays open until `close`. */
export interface SqliteVaultStorage extends VaultStorage {
  close(): void
}

// Triggers keep the totals, because counting rows would make each write slower as the tables grow.
const FORMAT: DatabaseFormat = {
  name: 'vault database',
  applicationId: 'SWVD',
  version: 1,
  schema: `
    CREATE TABLE repos (
      id TEXT PRIMARY KEY, creator TEXT NOT NULL, revision INTEGER NOT NULL,
      head TEXT NOT NULL, envelope TEXT NOT NULL
    );
    CREATE INDEX repos_by_creator ON repos (creator);
    CREATE TABLE grants (
      kind TEXT, hash TEXT, member TEXT NOT NULL, expires_at INTEGER NOT NULL, PRIMARY KEY (kind, hash)
    ) WITHOUT ROWID;
    CREATE INDEX grants_by_expiry ON grants (kind, expires_at);
    CREATE TABLE totals (kind TEXT PRIMARY KEY, total INTEGER NOT NULL) WITHOUT ROWID;
    INSERT INTO totals VALUES ('repo', 0), ('nonce', 0), ('token', 0);
    CREATE TRIGGER repo_added AFTER INSERT ON repos
      BEGIN UPDATE totals SET total = total + 1 WHERE kind = 'repo'; END;
    CREATE TRIGGER repo_dropped AFTER DELETE ON repos
      BEGIN UPDATE totals SET total = total - 1 WHERE kind = 'repo'; END;
    CREATE TRIGGER grant_added AFTER INSERT ON grants
      BEGIN UPDATE totals SET total = total + 1 WHERE kind = new.kind; END;
    CREATE TRIGGER grant_dropped AFTER DELETE ON grants
      BEGIN UPDATE totals SET total = total - 1 WHERE kind = old.kind; END`,
}

/** Opens or creates a vault server's `storage` in a SQLite file, which several processes may share. */
export function createSqliteVaultStorage(path: string): SqliteVaultStorage {
  const database = openDatabase(path, FORMAT)
  const query = (sql: string): Statement => database.prepare(sql).raw()
  const selectHead = query('SELECT revision, head FROM repos WHERE id = ?')
  const selectRepo = query('SELECT revision, head, envelope FROM repos WHERE id = ?')
  const selectGrant = query('SELECT member, expires_at FROM grants WHERE kind = ? AND hash = ?')
  const selectTotal = query('SELECT total FROM totals WHERE kind = ?')
  const countCreated = query('SELECT count(*) FROM repos WHERE creator = ?')
  const insertRepo = database.prepare('INSERT INTO repos VALUES (?, ?, 1, ?, ?)')
  const updateRepo = database.prepare(
    'UPDATE repos SET revision = revision + 1, head = ?, envelope = coalesce(?, envelope) WHERE id = ? AND revision = ?',
  )
  const insertGrant = database.prepare('INSERT INTO grants VALUES (?, ?, ?, ?)')
  const deleteExpired = database.prepare('DELETE FROM grants WHERE kind = ? AND expires_at <= ?')
  const deleteNonce = database.prepare("DELETE FROM grants WHERE kind = 'nonce' AND hash = ?")

  const count = (statement: Statement, key: string): number => (statement.get(key) as [number])[0]

  function findGrant(kind: string, hash: string): Grant | undefined {
    const row = selectGrant.get(kind, hash) as [string, number] | undefined
    return row && { memberId: row[0], expiresAt: row[1] }
  }

  return {
    createRepo: (repoId, creator, { head, envelope }, quota) =>
      inTransaction(database, () => {
        if (selectHead.get(repoId)) return 'duplicate'
        if (count(selectTotal, 'repo') >= quota.total || count(countCreated, creator) >= quota.perCreator)
          return 'full'
        insertRepo.run(repoId, creator, head, envelope)
        return 'created'
      }),

    readRepo(repoId, withEnvelope) {
      const row = (withEnvelope ? selectRepo : selectHead).get(repoId) as
        [number, string, string?] | undefined
      return row && { revision: row[0], head: row[1], envelope: row[2] }
    },

    replaceRepo: (repoId, revision, { head, envelope }) =>
      inTransaction(database, () => updateRepo.run(head, envelope ?? null, repoId, revision).changes > 0),

    addGrant: (kind, hash, { memberId, expiresAt }, nowMs, capacity) =>
      inTransaction(database, () => {
        deleteExpired.run(kind, nowMs)
        if (count(selectTotal, kind) >= capacity) return false
        insertGrant.run(kind, hash, memberId, expiresAt)
        return true
      }),

    takeNonce(hash) {
      const nonce = findGrant('nonce', hash)
      return nonce && inTransaction(database, () => deleteNonce.run(hash).changes > 0) ? nonce : undefined
    },

    findToken: (hash) => findGrant('token', hash),
    close: () => void database.close(),
  }
}
