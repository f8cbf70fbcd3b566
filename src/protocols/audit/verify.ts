import type { KeyInput } from '../../crypto/key-formats.js'
import { KeyImporter } from '../../crypto/keys.js'
import type { CryptoProvider, Verifier } from '../../crypto/provider.js'
import { requireProvider } from '../../crypto/web-crypto.js'
import { decodeBase64Url } from '../../internal/base64.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { type AuditHead, GENESIS, linkHash, requireHead, transientBytes } from './chain.js'
import { type AuditEntry, isEntry, parseEntry, signedText } from './entry.js'
import { parseHeader } from './header.js'

/** Where a log must start, and how far it must reach, to verify. */
export interface VerifyAuditOptions {
  /** A head kept earlier. The log must reach it, and may go on past it. */
  head?: AuditHead
  /** The head just before the first entry given, when that is not the first of the log. */
  from?: AuditHead
  /** The provider of the cryptography. Default: WebCrypto. */
  crypto?: CryptoProvider
}

/** Why a log does not verify. */
export type AuditBreak =
  'malformed-entry' | 'prev-hash-mismatch' | 'bad-signature' | 'head-mismatch' | 'truncated' | 'missing-file'

/** Where a log stops verifying, and why. */
export interface BrokenAuditChain {
  ok: false
  /** How many entries verified before the bad one. */
  length: number
  /** The index of the first bad or missing entry, among those given. */
  brokenAt: number
  /** Its place in the input, counting from 1 and counting blank lines. */
  line: number
  reason: AuditBreak
  /** In a rotated log, the file that has `line`, or that is missing. */
  file?: string
}

/** The verdict on a log: its head if it verifies, or else its first bad entry. */
export type AuditChainResult =
  { ok: true; length: number; brokenAt: null; head: AuditHead } | BrokenAuditChain

/** Entries, or their lines of JSON. */
export type AuditSource = Iterable<AuditEntry | string> | AsyncIterable<AuditEntry | string>

/** Enough signature checks in flight to keep a thread pool busy. */
const WINDOW = 128

const checkChainOptions = /* @__PURE__ */ optionChecker<VerifyAuditOptions>({
  head: ['expectedHead', 'lastHead', 'to'],
  from: ['start', 'after', 'since'],
  crypto: ['provider', 'cryptoProvider'],
})

const checkEntryOptions = /* @__PURE__ */ optionChecker<Pick<VerifyAuditOptions, 'crypto'>>({
  crypto: ['provider', 'cryptoProvider'],
})

const verifierFor = (publicKey: KeyInput, crypto: CryptoProvider): Verifier =>
  new KeyImporter(crypto).verifier({ alg: 'ED25519', publicKey })

/** Never rejects, because many checks run at once and a broken chain leaves some of them unawaited. */
async function checkSignature(verifier: Verifier, signed: string, entrySignature: string): Promise<boolean> {
  const signature = decodeBase64Url(entrySignature)
  try {
    return signature !== undefined && (await verifier.verify(transientBytes(signed), signature))
  } catch {
    return false
  }
}

/** Checks one entry's signature, and nothing about its place in a log. */
export async function verifyAuditEntry(
  entry: AuditEntry,
  publicKey: KeyInput,
  options: Pick<VerifyAuditOptions, 'crypto'> = {},
): Promise<boolean> {
  checkEntryOptions(options)
  const verifier = verifierFor(publicKey, requireProvider(options.crypto))
  return isEntry(entry) && checkSignature(verifier, signedText(entry), entry.entrySignature)
}

export const broken = (reason: AuditBreak, index: number, line: number): BrokenAuditChain => ({
  ok: false,
  length: index,
  brokenAt: index,
  line,
  reason,
})

type EntryHook = (entry: AuditEntry) => Promise<void>

interface SignatureCheck {
  entry: AuditEntry
  verdict: Promise<boolean>
  index: number
  line: number
}

/** Awaits the oldest checks until only `keep` are left, and gives the first that failed. */
async function findBadSignature(
  checks: SignatureCheck[],
  keep: number,
  onVerified: EntryHook | undefined,
): Promise<BrokenAuditChain | undefined> {
  while (checks.length > keep) {
    const { entry, verdict, index, line } = checks.shift()!
    if ((await verdict) !== true) return broken('bad-signature', index, line)
    if (onVerified) await onVerified(entry)
  }
  return undefined
}

function expectedHeads(options: VerifyAuditOptions): { from: AuditHead; head: AuditHead } {
  if ('hash' in options) throw invalidArgument('A head goes inside the options: { head }')
  const from = options.from === undefined ? GENESIS : requireHead('from', options.from)
  const head = options.head === undefined ? from : requireHead('head', options.head)
  if (head.length > from.length || head.hash === from.hash) return { from, head }
  throw invalidArgument('head must not come before from')
}

/** Verifies a log of any length in constant memory, and names the first bad entry. */
export function verifyAuditChain(
  entries: AuditSource,
  publicKey: KeyInput,
  options?: VerifyAuditOptions,
): Promise<AuditChainResult> {
  return readAuditChain(entries, publicKey, options)
}

/** Verifies a log, and gives `onVerified` each entry in order, once its link and its signature have held. */
export async function readAuditChain(
  entries: AuditSource,
  publicKey: KeyInput,
  options: VerifyAuditOptions = {},
  onVerified?: EntryHook,
): Promise<AuditChainResult> {
  if (
    typeof entries !== 'object' ||
    !(Symbol.iterator in Object(entries) || Symbol.asyncIterator in Object(entries))
  )
    throw invalidArgument('entries must be a list or a stream of audit entries, or of their lines')
  checkChainOptions(options)
  const crypto = requireProvider(options.crypto)
  const verifier = verifierFor(publicKey, crypto)
  const { from, head } = expectedHeads(options)
  const checks: SignatureCheck[] = []
  let { hash } = from
  let index = 0
  let line = 0
  // An earlier entry's signature may still fail, and the first bad entry is the one to report.
  const fail = async (reason: AuditBreak): Promise<BrokenAuditChain> =>
    (await findBadSignature(checks, 0, onVerified)) ?? broken(reason, index, line)

  for await (const item of entries) {
    line++
    if (typeof item === 'string' && item.trim() === '') continue
    const entry = typeof item === 'string' ? parseEntry(item) : isEntry(item) && item
    if (!entry) {
      const start = typeof item === 'string' && parseHeader(item)?.from
      if (!start) return fail('malformed-entry')
      if (start.hash !== hash || start.length !== from.length + index) return fail('prev-hash-mismatch')
      continue
    }
    if (entry.prevHash !== hash) return fail('prev-hash-mismatch')
    const signed = signedText(entry)
    checks.push({ entry, verdict: checkSignature(verifier, signed, entry.entrySignature), index, line })
    hash = linkHash(signed, entry.entrySignature)
    if (from.length + index + 1 === head.length && hash !== head.hash) return fail('head-mismatch')
    index++
    const forged = await findBadSignature(checks, WINDOW, onVerified)
    if (forged) return forged
  }
  line++
  const length = from.length + index
  if (length < head.length) return fail('truncated')
  return (
    (await findBadSignature(checks, 0, onVerified)) ?? {
      ok: true,
      length: index,
      brokenAt: null,
      head: { length, hash },
    }
  )
}
