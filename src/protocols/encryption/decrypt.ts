import { x25519With } from '../../crypto/curves.js'
import type { CryptoProvider } from '../../crypto/provider.js'
import { requireX25519 } from '../../crypto/x25519-support.js'
import { decodeBase64Url } from '../../internal/base64.js'
import { type Bytes, NO_BYTES } from '../../internal/bytes.js'
import { Fault, mismatch } from '../../internal/fault.js'
import { type MaybePromise, andThen } from '../../internal/maybe-promise.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, requireBoolean } from '../../internal/options.js'
import type { Envelope } from '../../kernel/envelope-model.js'
import { messagesFault } from '../../messaging/admission.js'
import { type BindingRules, CHECK_FAILED, runCheck } from '../../messaging/checks.js'
import type { Decryption } from '../../messaging/encryption.js'
import { open } from './cipher.js'
import { type Box, SUITE, associatedData, readAttachment, readContent, readPlaintext } from './format.js'
import { type EncryptionKey, readKey } from './keys.js'
import { SharedWork } from './shared-work.js'

/** What `decryptWith` allows in the clear. */
export interface DecryptOptions {
  /** Refuses messages that are not encrypted, as `encryption_required`. Default `false`. */
  required?: boolean
  /** Lets WebSocket and MCP run with a sender that does not encrypt yet, and so answer in the clear. Default `false`. */
  allowPlainReplies?: boolean
}

/** Gives the secret for a sender's one-time key, or nothing if that key is unfit. */
type Agree = (ephemeral: string) => MaybePromise<Bytes | undefined>

const MAX_KEYS = 8
const AGREEMENTS_REMEMBERED = 10_000

const checkOptions = /* @__PURE__ */ optionChecker<DecryptOptions>({
  required: ['require', 'requireEncryption', 'isRequired', 'mandatory', 'strict'],
  allowPlainReplies: ['plainReplies'],
})

const unreadable = (): Fault => new Fault('malformed', "The message is not encrypted in 7h3's format")
const undecryptable = (): Fault =>
  new Fault('decrypt_failed', "None of this receiver's keys decrypts the message")

function agreeWith(privateKey: Bytes): Agree {
  const x25519 = x25519With(privateKey)
  const secrets = new SharedWork<Bytes | undefined>(AGREEMENTS_REMEMBERED)
  async function agree(ephemeral: string): Promise<Bytes | undefined> {
    await requireX25519()
    return x25519(decodeBase64Url(ephemeral) ?? NO_BYTES).catch(() => undefined)
  }
  return (ephemeral) => secrets.get(ephemeral) ?? secrets.start(ephemeral, agree(ephemeral))
}

/**
 * Makes a receiver's `encryption` option. List several private keys while you rotate, the newest first.
 *
 * @example
 * ```ts
 * import { createReceiver } from 'sealwire'
 * import { decryptWith } from 'sealwire/encryption'
 *
 * const encryption = decryptWith([privateKey], { required: true })
 * const receiver = createReceiver({ id: 'worker', keys, replayCache, encryption })
 * ```
 */
export function decryptWith(privateKeys: readonly EncryptionKey[], options: DecryptOptions = {}): Decryption {
  checkOptions(options)
  if (!Array.isArray(privateKeys) || privateKeys.length === 0 || privateKeys.length > MAX_KEYS)
    throw invalidArgument(`decryptWith takes a list of 1 to ${MAX_KEYS} private keys`)
  const keys = privateKeys.map((key, at) => agreeWith(readKey(`privateKeys[${at}]`, key)))
  const isRequired = requireBoolean('required', options.required ?? false)

  function openBox(crypto: CryptoProvider, box: Box, aad?: Bytes, at = 0): MaybePromise<Bytes | Fault> {
    if (at === keys.length) return undecryptable()
    return andThen(
      keys[at]!(box.ephemeral),
      (secret) =>
        (secret && open(crypto, secret, box.nonce, box.sealed, aad)) ?? openBox(crypto, box, aad, at + 1),
    )
  }

  function openMessage(
    message: Envelope,
    binding: BindingRules,
    crypto: CryptoProvider,
  ): MaybePromise<true | Fault> {
    const { intent, capability, content } = message.body
    if (intent !== 'ENCRYPTED')
      return !isRequired || new Fault('encryption_required', 'This receiver takes only encrypted messages')
    const box = capability === SUITE && readContent(content)
    if (!box) return unreadable()
    return andThen(openBox(crypto, box), (plaintext) => {
      const opened = plaintext instanceof Fault ? plaintext : readPlaintext(plaintext, message.header)
      if (opened instanceof Fault) return opened
      if (binding.capability && opened.encrypted === 'unbound')
        return mismatch('This transport takes no ciphertext that does not name its sender')
      // In place, since telemetry knows a message by its identity.
      return messagesFault([Object.assign(message, opened)], binding) ?? true
    })
  }

  return {
    isRequired,
    allowsPlainReplies: requireBoolean('allowPlainReplies', options.allowPlainReplies ?? false),
    decrypt: (messages, binding, crypto) =>
      runCheck((message) => openMessage(message, binding, crypto), messages, CHECK_FAILED),
    decryptBytes(bytes, at, crypto) {
      const box = readAttachment(bytes)
      return box ? openBox(crypto, box, associatedData(at)) : unreadable()
    },
  }
}
