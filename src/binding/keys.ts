// A sender's and a receiver's keys, for a scheme that signs bytes of its own instead of envelopes.
import { HttpKeyImporter } from '../crypto/http-keys.js'
import { type KeyAlgorithm, isHttpOnly } from '../crypto/keys.js'
import type { Signer, Verifier } from '../crypto/provider.js'
import { Fault } from '../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import { invalidArgument, optionalFunction } from '../internal/options.js'
import { indexTrustedKeys } from '../keys/key-index.js'
import { type OwnersOf, indexOwners, ownersIn } from '../keys/key-owners.js'
import { type KeyLookup, createKeyLookup, lookupFailed, unknownKey } from '../messaging/key-lookup.js'
import type { PipelineParts } from '../messaging/pipeline.js'
import type { Receiver } from '../messaging/receiver.js'
import { type Sender, isKeySource, keySelector } from '../messaging/sender.js'
import type { SignerParts } from '../messaging/signer.js'
import { pipelineOf, signerOf } from './parties.js'

/** A key that a `KeyFinder` found, and the sender that it belongs to. */
export interface FoundKey {
  sender: string
  alg: KeyAlgorithm
  verifier: Verifier
}

/** Which key a `KeyFinder` is to look for. */
export interface KeyQuery {
  keyId: string
  /** Those that could fit the signature. The first that the sender has a key for is taken. */
  algs: readonly KeyAlgorithm[]
  /** Set it when the sender is known, as for a response. */
  sender?: string
}

/** Looks up one of a receiver's keys. It gives the key, or the reason to refuse the message. Await the result. */
export interface KeyFinder {
  (query: KeyQuery): MaybePromise<FoundKey | Fault>
  /** Whether a query may leave out `sender`. If this is false, such a query throws. */
  readonly knowsSenders: boolean
}

/** A sender's key, ready to sign bytes. */
export interface SenderKey {
  alg: KeyAlgorithm
  keyId: string
  signer: Signer
}

type SenderOf = (keyId: string) => MaybePromise<string | undefined>

interface ReceiverKeys {
  lookUp: KeyLookup
  ownersOf: OwnersOf | undefined
}

const receiverKeys = new WeakMap<PipelineParts, ReceiverKeys>()
const senderKeys = new WeakMap<SignerParts, (nowMs: number) => MaybePromise<SenderKey>>()

function readReceiverKeys(parts: PipelineParts): ReceiverKeys {
  const keys = parts.keys()
  const importer = new HttpKeyImporter(parts.crypto)
  if (typeof keys === 'function') return { lookUp: createKeyLookup(keys, importer), ownersOf: ownersIn(keys) }
  // The receiver has imported the others already, and their owner may have wiped the bytes since.
  const httpKeys = indexTrustedKeys(
    keys.filter(({ alg }) => isHttpOnly(alg)),
    (key) => ({ alg: key.alg, keyId: key.keyId, verifier: importer.verifier(key) }),
  )
  return {
    lookUp: (label, sender) => httpKeys.find(sender, label)?.verifier ?? parts.findKey(label, sender),
    ownersOf: indexOwners(keys),
  }
}

function soleOwner(owners: ReadonlySet<string> | undefined): string | Fault {
  if (!owners) return unknownKey()
  if (owners.size === 1) return owners.values().next().value!
  return new Fault('unknown_key', 'The keyId belongs to more than one sender: give each key an id of its own')
}

function askForSender(senderOf: SenderOf | undefined, keyId: string): MaybePromise<string | Fault> {
  if (!senderOf)
    throw invalidArgument(
      'A resolver cannot tell whose key an id names: pass senderOf, or use a list of keys or a keyring',
    )
  // `senders[keyId]` gives a function for an id such as `constructor`.
  const checked = (sender: unknown): string | Fault => (typeof sender === 'string' ? sender : unknownKey())
  try {
    const sender = senderOf(keyId)
    return isPending(sender) ? sender.then(checked, lookupFailed) : checked(sender)
  } catch {
    return lookupFailed()
  }
}

/**
 * Finds a receiver's keys by their id, with the same revocation as for envelopes. It throws now if a listed key is
 * unfit. `senderOf` is asked only if the receiver's `keys` is a resolver of your own, and its argument is unverified.
 */
export function keyFinder(receiver: Receiver, senderOf?: SenderOf): KeyFinder {
  optionalFunction('senderOf', senderOf)
  const { parts } = pipelineOf(receiver)
  if (!receiverKeys.has(parts)) receiverKeys.set(parts, readReceiverKeys(parts))
  const { lookUp, ownersOf } = receiverKeys.get(parts)!

  function findFor(sender: string, query: KeyQuery, at: number): MaybePromise<FoundKey | Fault> {
    const alg = query.algs[at]
    if (!alg) return unknownKey()
    return andThen(lookUp({ alg, keyId: query.keyId, value: '' }, sender), (verifier) => {
      if (!(verifier instanceof Fault)) return { sender, alg, verifier }
      return verifier.code === 'unknown_key' ? findFor(sender, query, at + 1) : verifier
    })
  }

  function find(query: KeyQuery): MaybePromise<FoundKey | Fault> {
    const { keyId } = query
    const owner = query.sender ?? (ownersOf ? soleOwner(ownersOf(keyId)) : askForSender(senderOf, keyId))
    return andThen(owner, (sender) => {
      if (sender instanceof Fault) return sender
      // A key without a keyId must not hide the one that is named, which may be of a later algorithm.
      const named =
        query.algs.length > 1 ? query.algs.findIndex((alg) => ownersOf?.(keyId, alg)?.has(sender)) : 0
      return findFor(sender, query, Math.max(named, 0))
    })
  }
  find.knowsSenders = !!(ownersOf ?? senderOf)
  return find
}

function readSenderKeys(parts: SignerParts): (nowMs: number) => MaybePromise<SenderKey> {
  const key = parts.key()
  // As for a receiver, a key that the sender has imported already is not read again.
  const isImported = !isKeySource(key) && !isHttpOnly(key.alg)
  return isImported ? parts.keyAt : keySelector(parts.id, key, new HttpKeyImporter(parts.crypto))
}

/** Gives the key that the sender signs with at that time. Await the result. */
export function signingKeyOf(sender: Sender, nowMs: number): MaybePromise<SenderKey> {
  const { parts } = signerOf(sender)
  if (!senderKeys.has(parts)) senderKeys.set(parts, readSenderKeys(parts))
  return senderKeys.get(parts)!(nowMs)
}

/**
 * Gives the algorithm of the sender's key, for a check at set-up. It gives `undefined` for a keyring, whose keys
 * change.
 */
export function fixedAlgorithmOf(sender: Sender): KeyAlgorithm | undefined {
  const key = signerOf(sender).parts.key()
  return isKeySource(key) ? undefined : key.alg
}
