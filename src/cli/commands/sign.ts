import type { Intent } from '../../index.js'
import { MAX_TTL_MS } from '../../internal/limits.js'
import { requireId } from '../../internal/options.js'
import { loadSigningKey, signStream } from '../../platform/node/index.js'
import { EXIT, UsageError, defineCommand, integerOption } from '../command.js'
import {
  DICTIONARY_OPTION,
  KEY_OPTIONS,
  MAX_BYTES_OPTION,
  RAW_OPTION,
  dictionaryOf,
  keySourceOf,
  maxBytesOf,
} from '../options.js'
import { readWithProgress } from '../progress.js'
import { printResults } from '../results.js'
import { forTerminal } from '../terminal.js'

const INTENTS: Intent[] = ['PING', 'PONG', 'CAPS', 'TASK', 'RESULT', 'ERROR', 'ENCRYPTED']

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
  async run(options, [path = '-']) {
    const format = options.format as 'json' | 'compact' | 'frame'
    if (format === 'frame' && process.stdout.isTTY) throw new UsageError('Frames are binary: redirect them')
    if (format !== 'frame' && options.dictionary) throw new UsageError('--dictionary needs --format frame')
    const recipient = options.to === undefined ? undefined : requireId('--to', options.to)
    const maxBytes = maxBytesOf(options)
    const key = await loadSigningKey(keySourceOf(options))
    const id = options.id ?? key.sender
    if (id === undefined) throw new UsageError('The key does not name its sender: give --id')
    const signed = signStream(readWithProgress(path, 'signing'), {
      id,
      key,
      format,
      recipient,
      maxBytes,
      intent: options.intent as Intent,
      ttlMs: integerOption('ttl-ms', options['ttl-ms'], 1, MAX_TTL_MS),
      dictionary: await dictionaryOf(options),
      raw: options.raw,
    })
    const { refused } = await printResults(signed, (wire) =>
      typeof wire === 'string' ? forTerminal(wire) : wire,
    )
    return refused > 0 ? EXIT.failed : EXIT.good
  },
})
