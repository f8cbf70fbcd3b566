import { omitEmpty } from '../../envelope/create.js'
import { tooLarge } from '../../internal/fault.js'
import { MAX_TTL_MS } from '../../internal/limits.js'
import { andThen } from '../../internal/maybe-promise.js'
import { requireId } from '../../internal/options.js'
import { exceedsUtf8Length } from '../../internal/utf8.js'
import { INTENTS, type Intent } from '../../kernel/envelope-model.js'
import { type Message, senderPort } from '../../messaging/binding.js'
import { createSender, refuseReserved } from '../../messaging/sender.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import { EXIT, UsageError, defineCommand, integerOption } from '../command.js'
import { DICTIONARY_OPTION, loadDictionary } from '../dictionary-file.js'
import { KEY_OPTIONS, keySourceOf, loadSigningKey } from '../keys.js'
import { RAW_OPTION, readMessage } from '../stream/messages.js'
import { MAX_BYTES_OPTION, type Outcome, maxBytesOf, processRecords } from '../stream/process.js'
import { forTerminal } from '../terminal.js'

function withinLimit(wire: string | Uint8Array, maxBytes: number): Outcome {
  if (typeof wire !== 'string') return wire.length > maxBytes ? tooLarge(maxBytes) : wire
  return exceedsUtf8Length(wire, maxBytes) ? tooLarge(maxBytes) : forTerminal(wire)
}

export default defineCommand({
  usage: '[options] [FILE]',
  details:
    'Reads JSON Lines from FILE or standard input, and writes a signed envelope for each. A line has\n' +
    '"content", and may have "intent", "recipient", "ttlMs", "messageId", "capability" and "correlationId".',
  example:
    `echo '{"content":"summarise report 7"}' | sealwire sign --key planner.key --to worker\n` +
    'sealwire sign --key planner.key --raw --format frame events.log > events.bin',
  operands: [0, 1],
  options: {
    ...KEY_OPTIONS,
    id: { value: 'ID', help: "The sender's id (default: the key file's)" },
    to: { value: 'ID', help: 'The recipient, for lines that name none (default: anyone)' },
    intent: { value: 'NAME', default: 'TASK', choices: INTENTS, help: 'For lines that name none' },
    'ttl-ms': { value: 'N', default: '60000', help: 'How long a message stays acceptable' },
    raw: RAW_OPTION,
    format: { value: 'NAME', default: 'json', choices: ['json', 'compact', 'frame'], help: 'What to write' },
    dictionary: DICTIONARY_OPTION,
    ...MAX_BYTES_OPTION,
  },
  async run(options, [path]) {
    const format = options.format as 'json' | 'compact' | 'frame'
    if (format === 'frame' && process.stdout.isTTY) throw new UsageError('Frames are binary: redirect them')
    if (format !== 'frame' && options.dictionary) throw new UsageError('--dictionary needs --format frame')
    const recipient = options.to === undefined ? undefined : requireId('--to', options.to)
    const maxBytes = maxBytesOf(options)
    const key = await loadSigningKey(keySourceOf(options))
    const id = options.id ?? key.sender
    if (id === undefined) throw new UsageError('The key does not name its sender: give --id')
    const ttlMs = integerOption('ttl-ms', options['ttl-ms'], 1, MAX_TTL_MS)
    const dictionary = await loadDictionary(options.dictionary)
    const sender = senderPort(createSender({ id, key, ttlMs, dictionary, crypto: nodeCrypto }))

    const { refused } = await processRecords({
      path,
      kind: options.raw ? 'text' : 'json',
      maxBytes,
      verb: 'signing',
      handle(record) {
        const message = readMessage(record, options.raw) as Message
        message.intent ??= options.intent as Intent
        message.recipient = omitEmpty(message.recipient) ?? recipient
        refuseReserved(message)
        return andThen(sender.sign(message, format), (wire) => [withinLimit(wire, maxBytes)])
      },
    })
    return refused > 0 ? EXIT.failed : EXIT.good
  },
})
