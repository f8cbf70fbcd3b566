// The audit of a server that runs calls for others: no call starts before its entry is on disk.
import { isDeepStrictEqual } from 'node:util'
import type { KeyInput } from '../crypto/key-formats.js'
import { SealwireError } from '../errors.js'
import { withDeadline } from '../internal/deadline.js'
import type { Grant } from '../internal/grant.js'
import { splitAt } from '../internal/http/path.js'
import { type ErrorHook, invalidArgument } from '../internal/options.js'
import { AuditFileStore } from '../platform/node/audit-file-store.js'
import { type KeySource, loadSigningKey } from '../platform/node/key-files.js'
import { nodeCrypto } from '../platform/node/node-crypto.js'
import type { AuditHead } from '../protocols/audit/chain.js'
import { grantFields } from '../protocols/audit/entry.js'
import { type AuditLog, createAuditLog } from '../protocols/audit/log.js'
import { MAX_DISK_WAIT_MS, RecoveringLog } from './audit-recovery.js'
import { RefusalTally, type RefusedCall } from './audit-refusals.js'

export interface AuditSource {
  file: string
  /** An Ed25519 key. */
  key: KeySource
  /** The size at which a new file is started. Default 64 MiB. */
  rotateBytes?: number
}

export interface CallAuditOptions extends AuditSource {
  /** Gets the head when the log closes. */
  onAuditHead?: (head: AuditHead) => void
  /** Told once each time that the log stops taking entries. */
  onError: ErrorHook
}

/** What a gateway's or a proxy's configuration says of its audit log. */
interface AuditSettings {
  audit?: (Omit<AuditSource, 'key'> & { key?: KeySource | undefined }) | undefined
  key: KeySource
  previousKeys?: KeySource[] | undefined
}

export interface AuditedCall {
  sender: string
  keyId: string
  method: string
  /** A path, a tool or a resource. The query of a path or a URI is left out, since it can hold secrets. */
  target?: string | undefined
  messageId: string
  grant?: Grant | undefined
}

export interface CallOutcome {
  status?: number | undefined
  /** True if a tool reported an error, or a response was cut short. */
  isError?: boolean | undefined
}

export interface CallAudit {
  /** False while calls are refused. It turns true again without any call being made. */
  readonly isHealthy: boolean
  /**
   * Resolves once the call's entry is on disk, with the function that adds its outcome. If it rejects, which is
   * with `audit_unavailable` while the log cannot be written, the call must not run.
   */
  begin(call: AuditedCall): Promise<(outcome: CallOutcome) => void>
  noteRefusal(refusal: RefusedCall): void
  /** For a reload. It throws if these settings name the same file and another key, on which the next start would fail. */
  requireSameKey(next: AuditSource | undefined): Promise<void>
  /** Call it after the last outcome. It rejects if entries could not be stored. */
  close(): Promise<void>
}

const DEFAULT_ROTATE_BYTES = 64 * 1_048_576
const SUMMARY_INTERVAL_MS = 60_000

/** The log keeps its first key, which is the oldest of the server's own. */
export const auditOf = ({ audit, key, previousKeys }: AuditSettings): AuditSource | undefined =>
  audit && { ...audit, key: audit.key ?? previousKeys?.at(-1) ?? key }

async function loadAuditKey(source: KeySource): Promise<KeyInput> {
  const key = await loadSigningKey(source)
  if (key.alg !== 'ED25519') throw invalidArgument('The audit log needs an Ed25519 key: set audit.key')
  return key.privateKey
}

function adviseOldKey(error: unknown): never {
  if (!(error instanceof SealwireError) || error.code !== 'invalid_key') throw error
  throw new SealwireError(error.code, `${error.message}. To keep it, set audit.key to the old key`)
}

/** Throws if the key or the log would stop a start. It writes nothing. */
export async function checkCallAudit(settings: AuditSettings): Promise<void> {
  const audit = auditOf(settings)
  if (audit) await AuditFileStore.check(audit.file, await loadAuditKey(audit.key)).catch(adviseOldKey)
}

export async function openCallAudit(options: CallAuditOptions): Promise<CallAudit> {
  const { file, rotateBytes = DEFAULT_ROTATE_BYTES, onAuditHead, onError } = options
  const privateKey = await loadAuditKey(options.key)
  const store = await AuditFileStore.open(file, privateKey, rotateBytes).catch(adviseOldKey)
  // A failure also rejects the entries that met it, and is reported from there.
  const createLog = (): AuditLog => createAuditLog(privateKey, { store, crypto: nodeCrypto, onError() {} })
  const log = new RecoveringLog(createLog, onError)
  const refusals = new RefusalTally()
  const summarise = (): void => refusals.summarise().forEach((event) => log.writeSoon(event))
  // During an outage the counts go on, since summaries would pile up.
  const timer = setInterval(() => log.isHealthy && summarise(), SUMMARY_INTERVAL_MS).unref()
  let closing: Promise<void> | undefined

  async function close(): Promise<void> {
    clearInterval(timer)
    summarise()
    try {
      await log.close()
    } finally {
      await withDeadline(store.close(), MAX_DISK_WAIT_MS, 'Closing the audit log').catch(onError)
      onAuditHead?.(store.head)
    }
  }

  return {
    get isHealthy() {
      return log.isHealthy
    },
    async begin({ sender, keyId, method, target, messageId: envelopeId, grant }) {
      const path = target && /^(\/|\w[\w+.-]*:\/)/.test(target) ? splitAt('?', target)[0] : target
      const call = { sender, keyId, method, path, envelopeId, ...grantFields(grant) }
      const callId = await log.writeCall({ type: 'call-started', ...call })
      let hasEnded = false
      return ({ status: responseStatus, isError }) => {
        if (hasEnded) return
        hasEnded = true
        log.writeSoon({ type: 'call-ended', callId, responseStatus, isError })
      }
    },
    noteRefusal(refusal) {
      const event = refusals.add(refusal, log.isHealthy)
      if (event) log.writeSoon(event)
    },
    async requireSameKey(next) {
      if (next?.file !== file) return
      const nextKey = await loadSigningKey(next.key)
      if (nextKey.alg !== 'ED25519' || !isDeepStrictEqual(nextKey.privateKey, privateKey))
        throw invalidArgument('An audit log keeps its first key: set audit.key to that one')
    },
    close: () => (closing ??= close()),
  }
}
