import { type KeyAlgorithm, isHttpOnly } from '../crypto/keys.js'
import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, requireId } from '../internal/options.js'
import type { TrustedKey } from './types.js'

/** What tells one sender's keys apart. */
export interface KeyLabel {
  keyId?: string
  alg: KeyAlgorithm
}

/** For each sender and algorithm. A forgery is tried against them all. */
const MAX_UNLABELLED_KEYS = 4

/** Each sender's keys, in order of preference. A sender has few, so searching a list beats building a map key. */
export class KeyIndex<Entry extends KeyLabel> extends Map<string, Entry[]> {
  add(sender: string, entry: Entry): void {
    if (!this.has(sender)) this.set(sender, [])
    this.get(sender)!.push(entry)
  }

  /** The sender's first entry with this `keyId` and `alg`. */
  find(sender: string, { keyId, alg }: KeyLabel): Entry | undefined {
    return this.get(sender)?.find((entry) => entry.keyId === keyId && entry.alg === alg)
  }

  /** The sender's entries that fit this label. One without a `keyId` fits any. */
  serving(sender: string, { keyId, alg }: KeyLabel): Entry[] {
    return this.get(sender)?.filter((entry) => (entry.keyId ?? keyId) === keyId && entry.alg === alg) ?? []
  }
}

// With a misspelt `keyId` the key would serve any label, and revoking its label would do nothing.
const checkLabel = /* @__PURE__ */ optionChecker<Pick<TrustedKey, 'keyId'>>({ keyId: ['kid'] })

/** Checks and indexes a user's list of keys. `toEntry` checks the key itself, and gives what to keep of it. */
export function indexTrustedKeys<Entry extends KeyLabel>(
  keys: readonly TrustedKey[],
  toEntry: (key: TrustedKey) => Entry,
): KeyIndex<Entry> {
  const index = new KeyIndex<Entry>()
  keys.forEach((key, at) => {
    const entry = toEntry(key)
    requireId(`keys[${at}].sender`, key.sender)
    // Only the keyId says whose an RFC 9421 request is.
    if (key.keyId !== undefined || isHttpOnly(key.alg)) requireId(`keys[${at}].keyId`, key.keyId)
    else checkLabel(key)
    const { status, notAfterMs } = key as { status?: unknown; notAfterMs?: unknown }
    if (status === 'revoked' || notAfterMs !== undefined)
      throw invalidArgument(
        `keys[${at}] is revoked or has an end, which a list ignores: use createKeyring(records).resolve`,
      )
    if (key.keyId && index.find(key.sender, key))
      throw invalidArgument(`keys[${at}] repeats an earlier key: same sender, keyId and alg`)
    if (!key.keyId && index.serving(key.sender, key).length === MAX_UNLABELLED_KEYS)
      throw invalidArgument(
        `keys[${at}] needs a keyId: a sender may have at most ${MAX_UNLABELLED_KEYS} without`,
      )
    index.add(key.sender, entry)
  })
  return index
}

/** Checks the sender and the keyId that name a key. */
export function requireKeyName(sender: string, keyId: string): void {
  requireId("A key's sender", sender)
  requireId("A key's keyId", keyId)
}
