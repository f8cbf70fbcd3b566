import type { Intent } from '../../index.js'
import { MAX_TTL_MS } from '../../internal/limits.js'
import { requireId } from '../../internal/options.js'
import { loadEncryptionKey, loadSigningKey, signStream } from '../../platform/node/index.js'
import type { Encryption } from '../../protocols/encryption/index.js'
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

const INTENTS: Intent[] = ['PING', 'PONG', 'CAPS', 'TASK', 'RESULT', 'ERROR']

/** The only recipient that has a key is also the default one. */
async function encryptionOf(
  files: string[],
  to: string | undefined,
): Promise<{ encryption?: Encryption; recipient?: string }> {
  if (files.length === 0) return { recipient: to }
  const keys = new Map<string, string>()
  for (const file of files) {
    const { recipient = to, publicKey } = await loadEncryptionKey({ file })
    if (recipient === undefined) throw new UsageError('The encryption key does not name its owner: give --to')
    if (keys.has(recipient)) throw new UsageError('--encrypt-to names two keys for one recipient')
    keys.set(recipient, publicKey)
  }
  if (to !== undefined && !keys.has(to))
    throw new UsageError('--encrypt-to names no key of the --to recipient')
  const { encryptTo } = await import('../../protocols/encryption/index.js')
  return { encryption: encryptTo(keys), recipient: keys.size === 1 ? [...keys.keys()][0] : to }
}

export default defineCommand({
  usage: '[options] [FILE]',
  details:
    'Reads JSON Lines from FILE or standard input, and writes a signed envelope for each. A line has\n' +
    '"content", and may have "intent", "recipient", "ttlMs", "messageId", "capability" and "correlationId".',
  example:
    `echo '{"content":"summarise report 7"}' | sealwire sign --key planner.key --to worker\n` +
    'sealwire sign --key planner.key --encrypt-to worker.enc.pub tasks.jsonl\n' +
    'sealwire sign --key planner.key --raw --format frame events.log > events.bin',
  operands: [0, 1],
  options: {
    ...KEY_OPTIONS,
    id: { value: 'ID', help: "The sender's id (default: the key file's)" },
    to: { value: 'ID', help: 'The recipient, for lines that name none (default: anyone)' },
    'encrypt-to': {
      value: 'FILE',
      multiple: true,
      help: "Encrypt with this recipient's .enc.pub; may be repeated",
    },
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
    const to = options.to === undefined ? undefined : requireId('--to', options.to)
    const maxBytes = maxBytesOf(options)
    const key = await loadSigningKey(keySourceOf(options))
    const id = options.id ?? key.sender
    if (id === undefined) throw new UsageError('The key does not name its sender: give --id')
    const signed = signStream(readWithProgress(path, 'signing'), {
      id,
      key,
      format,
      ...(await encryptionOf(options['encrypt-to'], to)),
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
