import { agreeWithNewKey } from '../../crypto/curves.js'
import type { CryptoProvider } from '../../crypto/provider.js'
import { explainX25519Failure } from '../../crypto/x25519-support.js'
import { SealwireError } from '../../errors.js'
import { encodeBase64Url } from '../../internal/base64.js'
import type { Bytes } from '../../internal/bytes.js'
import { tooLarge } from '../../internal/fault.js'
import { LARGEST_MESSAGE_BYTES } from '../../internal/limits.js'
import { type MaybePromise, andThen, isPending } from '../../internal/maybe-promise.js'
import { invalidArgument, isRecord } from '../../internal/options.js'
import { buildBody } from '../../kernel/envelope-model.js'
import type { Encryption } from '../../messaging/encryption.js'
import { drawNonce, seal } from './cipher.js'
import { type Box, SUITE, associatedData, writeAttachment, writeContent, writePlaintext } from './format.js'
import { type EncryptionKey, readPublicKey } from './keys.js'
import { SharedWork } from './shared-work.js'

/**
 * A public key, or what `loadEncryptionKey` gives.
 *
 * @inline
 */
type RecipientKey = EncryptionKey | { publicKey: EncryptionKey }

/** Each recipient's public key, by its id. A function is asked again once a minute, and gives nothing for a stranger. */
export type RecipientKeys =
  | Readonly<Record<string, RecipientKey>>
  | ReadonlyMap<string, RecipientKey>
  | ((recipient: string) => MaybePromise<RecipientKey | null | undefined>)

interface Agreement {
  ephemeral: string
  secret: Bytes
  startMs: number
}

/** The agreement is nearly all of the cost, so one serves a recipient for this long. */
const AGREEMENT_MS = 60_000
const RECIPIENTS_REMEMBERED = 10_000
/** Two rounds of base64 make nine bytes into sixteen. */
const MAX_PLAINTEXT_BYTES = (LARGEST_MESSAGE_BYTES / 16) * 9

function finderOf(keys: RecipientKeys): (recipient: string) => MaybePromise<Bytes | undefined> {
  const read = (recipient: string, key: unknown): Bytes =>
    readPublicKey(`The key of ${JSON.stringify(recipient)}`, (isRecord(key) && key.publicKey) || key)
  if (typeof keys === 'function')
    return (recipient) => andThen(keys(recipient), (key) => (key == null ? undefined : read(recipient, key)))
  const entries = keys instanceof Map ? [...keys] : isRecord(keys) ? Object.entries(keys) : []
  // A whole key pair would otherwise pass for two recipients.
  if (entries.length === 0 || entries.some(([name]) => name === 'publicKey' || name === 'privateKey'))
    throw invalidArgument(
      "encryptTo takes each recipient's public key by its id, as in { worker: publicKey }",
    )
  const known = new Map(entries.map(([recipient, key]) => [recipient, read(recipient, key)]))
  return (recipient) => known.get(recipient)
}

function box(
  crypto: CryptoProvider,
  { ephemeral, secret }: Agreement,
  plaintext: Uint8Array,
  aad?: Bytes,
): Box {
  const nonce = drawNonce()
  return { ephemeral, nonce, sealed: seal(crypto, secret, nonce, plaintext, aad) }
}

/**
 * Makes a sender's `encryption` option. That sender encrypts every message, and throws for a recipient without a key.
 *
 * @example
 * ```ts
 * import { createSender } from 'sealwire'
 * import { encryptTo } from 'sealwire/encryption'
 *
 * const sender = createSender({ id: 'planner', key, encryption: encryptTo({ worker: publicKey }) })
 * ```
 */
export function encryptTo(keys: RecipientKeys): Encryption {
  const findKey = finderOf(keys)
  const agreements = new SharedWork<Agreement>(RECIPIENTS_REMEMBERED)

  async function agree(recipient: string, startMs: number): Promise<Agreement> {
    const publicKey = await findKey(recipient)
    if (!publicKey)
      throw new SealwireError('unknown_key', `encryptTo has no key for ${JSON.stringify(recipient)}`)
    const agreed = await agreeWithNewKey(publicKey).catch(explainX25519Failure)
    return { ephemeral: encodeBase64Url(agreed.publicKey), secret: agreed.secret, startMs }
  }

  function agreementWith(recipient: string | undefined, nowMs: number): MaybePromise<Agreement> {
    if (recipient === undefined) throw invalidArgument('An encrypted message needs a recipient')
    const known = agreements.get(recipient)
    const isCurrent = known && (isPending(known) || Math.abs(nowMs - known.startMs) < AGREEMENT_MS)
    return isCurrent ? known : agreements.start(recipient, agree(recipient, nowMs))
  }

  return {
    encrypt: (drafts, crypto, nowMs) =>
      andThen(agreementWith(drafts[0]!.header.recipient, nowMs), (agreement) => {
        let bytes = 0
        for (const draft of drafts) {
          const plaintext = writePlaintext(draft)
          if ((bytes += plaintext.length) > MAX_PLAINTEXT_BYTES) throw tooLarge(MAX_PLAINTEXT_BYTES).toError()
          const content = writeContent(box(crypto, agreement, plaintext))
          draft.body = buildBody('ENCRYPTED', content, SUITE, draft.body.correlationId)
        }
      }),

    encryptBytes: (bytes, at, crypto, nowMs) =>
      andThen(agreementWith(at.recipient, nowMs), (agreement) =>
        writeAttachment(box(crypto, agreement, bytes, associatedData(at))),
      ),
  }
}
