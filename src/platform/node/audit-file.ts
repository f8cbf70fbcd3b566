import type { KeyInput } from '../../crypto/key-formats.js'
import { KeyImporter } from '../../crypto/keys.js'
import { SealwireError } from '../../errors.js'
import { encodeBase64Url } from '../../internal/base64.js'
import { transientBytes } from '../../protocols/audit/chain.js'
import { type AuditEntry, signedText } from '../../protocols/audit/entry.js'
import {
  type AuditLog,
  type AuditLogOptions,
  checkAuditLogOptions,
  createAuditLog,
} from '../../protocols/audit/log.js'
import { type AuditQuery, queryLines } from '../../protocols/audit/query.js'
import {
  type AuditChainResult,
  type VerifyAuditOptions,
  verifyAuditChain,
} from '../../protocols/audit/verify.js'
import { AuditFileStore, readChunks } from './audit-file-store.js'
import { auditLines } from './audit-lines.js'
import { nodeCrypto } from './node-crypto.js'

/** As for `createAuditLog`, except that `crypto` defaults to `nodeCrypto`. */
export type AuditFileOptions = Omit<AuditLogOptions, 'store' | 'maxEntries'>

/**
 * Opens or creates a log in a JSON Lines file, and carries on its chain. An entry is on disk before `log`
 * resolves. It drops a torn last line, and refuses a file that is open for writing or has another key's entries.
 */
export async function openAuditLog(
  path: string,
  privateKey: KeyInput,
  options: AuditFileOptions = {},
): Promise<AuditLog> {
  // Before the file is created or locked.
  checkAuditLogOptions(options)
  const signer = new KeyImporter(nodeCrypto).signer({ alg: 'ED25519', privateKey })
  // Ed25519 is deterministic, so signing again tells whether this key wrote the entry.
  const store = await AuditFileStore.open(path, async (last) => {
    if (encodeBase64Url(await signer.sign(transientBytes(signedText(last)))) === last.entrySignature) return
    throw new SealwireError(
      'invalid_key',
      `The last entry of ${path} was edited or signed with another key: a new key needs a new file`,
    )
  })
  try {
    return createAuditLog(privateKey, { ...options, crypto: options.crypto ?? nodeCrypto, store })
  } catch (error) {
    await store.close()
    throw error
  }
}

const linesOf = (path: string): AsyncIterable<string> => auditLines(() => readChunks(path), path)

/** Verifies a file of any size in constant memory. It takes no lock and changes nothing. */
export function verifyAuditFile(
  path: string,
  publicKey: KeyInput,
  options?: VerifyAuditOptions,
): Promise<AuditChainResult> {
  return verifyAuditChain(linesOf(path), publicKey, options)
}

/** Finds entries without a key or a lock. It verifies nothing. */
export function queryAuditFile(path: string, query?: AuditQuery): Promise<AuditEntry[]> {
  return queryLines(linesOf(path), query)
}
