import { signerOf } from '../../../binding/parties.js'
import { omitEmpty } from '../../../envelope/create.js'
import type { Dictionary } from '../../../frame/dictionary.js'
import { malformed, tooLarge } from '../../../internal/fault.js'
import { parseJson } from '../../../internal/json.js'
import { andThen } from '../../../internal/maybe-promise.js'
import { optionChecker } from '../../../internal/option-names.js'
import { invalidArgument, isRecord, requireId, requireMaxBytes } from '../../../internal/options.js'
import { decodeUtf8, exceedsBytes } from '../../../internal/utf8.js'
import { INTENTS, type Intent } from '../../../kernel/envelope-model.js'
import type { SigningKey } from '../../../keys/types.js'
import type { Check } from '../../../messaging/checks.js'
import type { Encryption } from '../../../messaging/encryption.js'
import { createSender } from '../../../messaging/sender.js'
import type { Message } from '../../../messaging/signer.js'
import { nodeCrypto } from '../node-crypto.js'
import { type ResultStream, accepted, mapRecords, refused } from './results.js'

/** How the lines of a stream are read as messages. */
export interface MessageStreamOptions {
  /** Takes each line as a message's content, instead of as a message in JSON. */
  raw?: boolean
  /** The largest message, before and after signing. Default 1 MiB, at most 64 MiB. */
  maxBytes?: number
}

/** What `signStream` takes. */
export interface SignStreamOptions extends MessageStreamOptions {
  /** The name under which receivers know the key. */
  id: string
  key: SigningKey
  /** Default `'json'`. The first two give a line of text without its line end, and `'frame'` gives bytes. */
  format?: 'json' | 'compact' | 'frame'
  /** The recipient of the lines that name none. Default: anyone. */
  recipient?: string
  /** The intent of the lines that name none. Default `'TASK'`. */
  intent?: Intent
  /** How long the lines that name no `ttlMs` stay acceptable. Default one minute. */
  ttlMs?: number
  /** Compresses frames. */
  dictionary?: Dictionary
  /** As for a sender. */
  policy?: Check
  /** As for a sender. */
  encryption?: Encryption
}

const FORMATS = ['json', 'compact', 'frame']
const FIELDS = ['content', 'intent', 'recipient', 'ttlMs', 'messageId', 'capability', 'correlationId']

const checkReadOptions = /* @__PURE__ */ optionChecker<MessageStreamOptions>({ raw: [], maxBytes: [] })
const checkSignOptions = /* @__PURE__ */ optionChecker<SignStreamOptions>({
  id: ['sender'],
  key: ['privateKey', 'secret'],
  format: [],
  recipient: ['to'],
  intent: [],
  ttlMs: [],
  dictionary: [],
  policy: [],
  encryption: ['encrypt', 'encryptTo'],
  raw: [],
  maxBytes: [],
})

function refuse(reason: string): never {
  throw malformed(reason).toError()
}

/** Checks the names of the fields, and `content`. The sender checks the other values. */
function readMessage(record: Uint8Array, isRaw: boolean): Partial<Message> & { content: string } {
  const text = decodeUtf8(record) ?? refuse('Not UTF-8 text: save the input as UTF-8')
  if (isRaw) return { content: text }
  const message = parseJson(text.trim())
  if (message === undefined) refuse('Not JSON: for plain lines, use the raw option')
  if (!isRecord(message) || typeof message.content !== 'string')
    refuse(
      'A message is an object with text as its "content": to take the whole line as content, use the raw option',
    )
  // A misspelt recipient would make the message a broadcast.
  for (const name in message) {
    if (!FIELDS.includes(name)) refuse(`Unknown field "${name.slice(0, 32)}": use ${FIELDS.join(', ')}`)
  }
  return message as { content: string }
}

/** Reads what `signStream` reads, and gives the content of each message: samples for a dictionary, for instance. */
export function readContentStream(
  input: AsyncIterable<Uint8Array>,
  options: MessageStreamOptions = {},
): ResultStream<string> {
  checkReadOptions(options)
  const { raw = false, maxBytes } = options
  return mapRecords(input, raw ? 'text' : 'json', requireMaxBytes(maxBytes), (record, position) => [
    accepted(position, readMessage(record, raw).content),
  ])
}

/**
 * Signs each line of a stream of JSON Lines, such as `{"content":"summarise report 7"}`. A bad line is refused,
 * and the rest go on.
 *
 * @example
 * ```ts
 * import { signStream } from 'sealwire/node'
 *
 * for await (const results of signStream(process.stdin, { id: 'planner', key, recipient: 'worker' }))
 *   for (const result of results) if (result.ok) console.log(result.value)
 * ```
 */
export function signStream(
  input: AsyncIterable<Uint8Array>,
  options: SignStreamOptions,
): ResultStream<string | Uint8Array> {
  checkSignOptions(options)
  const id = requireId('id', options?.id)
  const {
    key,
    ttlMs,
    dictionary,
    policy,
    encryption,
    recipient,
    format = 'json',
    intent = 'TASK',
    raw = false,
  } = options
  if (!FORMATS.includes(format)) throw invalidArgument(`format must be one of ${FORMATS.join(', ')}`)
  const intents: Intent[] = INTENTS.filter((name) => name !== 'ENCRYPTED')
  if (!intents.includes(intent)) throw invalidArgument(`intent must be one of ${intents.join(', ')}`)
  if (recipient !== undefined) requireId('recipient', recipient)
  const maxBytes = requireMaxBytes(options.maxBytes)
  // Not `sender.sign`, which would make a promise for each line.
  const signer = signerOf(
    createSender({ id, key, ttlMs, dictionary, policy, encryption, crypto: nodeCrypto }),
  )
  return mapRecords(input, raw ? 'text' : 'json', maxBytes, (record, position) => {
    const message = readMessage(record, raw) as Message
    message.intent ??= intent
    message.recipient = omitEmpty(message.recipient) ?? recipient
    return andThen(signer.sign(message, format), (wire) => [
      exceedsBytes(wire, maxBytes) ? refused(position, tooLarge(maxBytes)) : accepted(position, wire),
    ])
  })
}
