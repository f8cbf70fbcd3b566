import type { KeyInput } from '../../crypto/key-formats.js'
import { optionChecker } from '../../internal/option-names.js'
import { requireFunction, requireInteger } from '../../internal/options.js'
import { type AuditFilter, type AuditRecord, CallJoiner } from '../../protocols/audit/calls.js'
import type { AuditEntry } from '../../protocols/audit/entry.js'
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
  broken,
  readAuditChain,
} from '../../protocols/audit/verify.js'
import { AuditFileStore, readChunks } from './audit-file-store.js'
import { AuditParts, type FileReader, MissingAuditFile } from './audit-parts.js'
import { nodeCrypto } from './node-crypto.js'

/** What `openAuditLog` takes. The options are those of `createAuditLog`, but `crypto` defaults to `nodeCrypto`. */
export interface AuditFileOptions extends Omit<AuditLogOptions, 'store' | 'maxEntries'> {
  /** The size at which a new file is started. Default: never. */
  rotateBytes?: number
}

/** What `verifyAuditFile` takes. */
export interface VerifyAuditFileOptions extends VerifyAuditOptions {
  /** Gives the bytes of each file of the log, for a caller that shows progress. */
  readFile?: FileReader
}

/** Which calls `queryAuditCalls` looks for, and where it sends them. */
export interface QueryAuditCallsOptions extends VerifyAuditOptions, AuditFilter {
  /** Gets each match. The reading waits for it. */
  onRecord(record: AuditRecord): unknown
}

const checkRotationOptions = /* @__PURE__ */ optionChecker<Pick<AuditFileOptions, 'rotateBytes'>>({
  rotateBytes: ['maxFileBytes', 'rotation'],
})

const checkFilterOptions = /* @__PURE__ */ optionChecker<AuditFilter>({
  sender: ['senderId', 'caller'],
  target: ['path', 'tool'],
  since: [],
  until: ['before'],
})

/**
 * Opens or creates a log in a JSON Lines file, and carries on its chain. An entry is on disk before `log`
 * resolves. It drops a torn last line, and refuses a file that is open for writing or has another key's entries.
 *
 * @example
 * ```ts
 * import { createReceiver } from 'sealwire'
 * import { openAuditLog } from 'sealwire/node'
 *
 * const log = await openAuditLog('audit.jsonl', privateKey)
 * const receiver = createReceiver({ id: 'worker', keys, replayCache, telemetry: log.telemetry })
 * ```
 */
export async function openAuditLog(
  path: string,
  privateKey: KeyInput,
  options: AuditFileOptions = {},
): Promise<AuditLog> {
  // Before the file is created or locked.
  checkAuditLogOptions(options)
  checkRotationOptions(options)
  const store = await AuditFileStore.open(path, privateKey, options.rotateBytes)
  try {
    return createAuditLog(privateKey, { ...options, crypto: options.crypto ?? nodeCrypto, store })
  } catch (error) {
    await store.close()
    throw error
  }
}

async function readVerified(
  path: string,
  publicKey: KeyInput,
  options: VerifyAuditFileOptions = {},
  onVerified?: (entry: AuditEntry) => Promise<void>,
): Promise<AuditChainResult> {
  const parts = new AuditParts(path, options.readFile ?? readChunks)
  try {
    const result = await readAuditChain(parts.lines(options.from?.length), publicKey, options, onVerified)
    return result.ok ? result : { ...result, ...parts.locate(result.line) }
  } catch (error) {
    if (error instanceof MissingAuditFile) return { ...broken('missing-file', 0, 1), file: error.file }
    throw error
  }
}

/** Verifies a log of any size, with its rotated files, in constant memory. It takes no lock and changes nothing. */
export function verifyAuditFile(
  path: string,
  publicKey: KeyInput,
  options?: VerifyAuditFileOptions,
): Promise<AuditChainResult> {
  return readVerified(path, publicKey, options)
}

/**
 * Finds the entries of a log file that match a query, oldest first. It needs no key, takes no lock and verifies
 * nothing.
 */
export function queryAuditFile(path: string, query?: AuditQuery): Promise<AuditEntry[]> {
  return queryLines(new AuditParts(path, readChunks).lines(), query)
}

/**
 * Tells who called what, and when. It verifies as `verifyAuditFile` does, and gives `onRecord` only entries that
 * have verified. A call comes with its outcome, once that is read.
 */
export async function queryAuditCalls(
  path: string,
  publicKey: KeyInput,
  options: QueryAuditCallsOptions,
): Promise<AuditChainResult> {
  checkFilterOptions(options)
  requireFunction('onRecord', options?.onRecord)
  for (const name of ['since', 'until'] as const)
    requireInteger(name, options[name] ?? 0, { min: 0, unit: 'Unix milliseconds' })
  const { sender, target, since, until, onRecord, ...verifyOptions } = options
  const joiner = new CallJoiner({ sender, target, since, until })
  const result = await readVerified(path, publicKey, verifyOptions, async (entry) => {
    const record = joiner.push(entry)
    if (record) await onRecord(record)
  })
  for (const record of joiner.unfinished()) await onRecord(record)
  return result
}
