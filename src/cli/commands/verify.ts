import { cborFormat } from '../../envelope/cbor.js'
import { type Envelope, type TrustedKey, createMemoryReplayStore } from '../../index.js'
import { requireId } from '../../internal/options.js'
import {
  type KeySource,
  type StreamResult,
  type VerifiedStream,
  createSqliteReplayStore,
  loadDecryptionKey,
  loadTrustedKey,
  verifiedEnvelopeToJson,
  verifyStream,
} from '../../platform/node/index.js'
import type { Decryption } from '../../protocols/encryption/index.js'
import { EXIT, type ExitCode, UsageError, defineCommand } from '../command.js'
import {
  DICTIONARY_OPTION,
  KEY_OPTIONS,
  MAX_BYTES_OPTION,
  dictionaryOf,
  keySourceOf,
  maxBytesOf,
} from '../options.js'
import { readWithProgress } from '../progress.js'
import { type Formatter, type Tally, printResults } from '../results.js'
import { forTerminal, warn } from '../terminal.js'
import { parseTime } from '../time.js'

async function trustedKey(source: KeySource, from: string | undefined): Promise<TrustedKey> {
  const key = await loadTrustedKey(source)
  const sender = from ?? key.sender
  if (sender === undefined) throw new UsageError('The key does not name its sender: give --from')
  return { ...key, sender }
}

async function decryptionOf(files: string[], required: boolean): Promise<Decryption | undefined> {
  if (files.length === 0) {
    if (required) throw new UsageError('--require-encryption needs --decrypt-key')
    return undefined
  }
  const { decryptWith } = await import('../../protocols/encryption/index.js')
  return decryptWith(await Promise.all(files.map((file) => loadDecryptionKey({ file }))), { required })
}

type OutputOptions = Record<'json' | 'raw' | 'quiet', boolean>

function formatterOf({ json, raw, quiet }: OutputOptions): Formatter<Envelope> {
  if (raw && (json || quiet)) throw new UsageError('--raw goes with neither --json nor --quiet')
  if (quiet) return () => null
  if (raw) return ({ body }) => forTerminal(body.content)
  if (!json) return (envelope) => forTerminal(verifiedEnvelopeToJson(envelope))
  return (envelope, { unit, number }) =>
    forTerminal(`{"ok":true,"${unit}":${number},"envelope":${verifiedEnvelopeToJson(envelope)}}`)
}

function reportTally({ good, refused }: Tally, { json, quiet }: OutputOptions): ExitCode {
  // An empty input fails: it is what an earlier step of a pipe leaves when that step fails.
  if (good + refused === 0) warn('The input holds no message')
  else if (!json && (refused > 0 || !quiet)) warn(`${good} accepted, ${refused} refused`)
  return good > 0 && refused === 0 ? EXIT.good : EXIT.failed
}

type Unprinted = StreamResult<Envelope>[]

async function giveBack(verified: VerifiedStream, unprinted: Unprinted): Promise<void> {
  const usedUp = await verified.giveBack(unprinted)
  const [first] = usedUp
  if (first)
    warn(
      `${first.unit} ${first.number}: ${usedUp.length} unwritten messages stay used up, ` +
        'because part of their signed batch was written or the store failed',
    )
}

export default defineCommand({
  usage: '[options] [FILE]',
  details:
    'Reads JSON Lines, frames or one envelope from FILE or standard input. Writes each accepted envelope as a\n' +
    'line of JSON, and reports the others by number. Without --replay-db it notices replays within one run.',
  example:
    'sealwire verify --key planner.pub --id worker --replay-db seen.db signed.jsonl\n' +
    'sealwire verify --key planner.pub --id worker --at any --quiet archive.jsonl\n' +
    'sealwire verify --key planner.pub --id worker --at any --queue dead-letters.jsonl',
  operands: [0, 1],
  options: {
    ...KEY_OPTIONS,
    key: { ...KEY_OPTIONS.key, multiple: true, help: `${KEY_OPTIONS.key.help}; may be repeated` },
    'key-id': { ...KEY_OPTIONS['key-id'], help: "The key's id (default: the key file's, else any)" },
    from: { value: 'ID', help: "The sender whose key it is (default: the key file's)" },
    id: { value: 'ID', help: 'The recipient. Without it, only unaddressed messages pass' },
    'decrypt-key': { value: 'FILE', multiple: true, help: 'Decrypt with this .enc.key; may be repeated' },
    'require-encryption': { help: 'Refuse messages that are not encrypted' },
    at: { value: 'TIME', help: "Judge expiry at an ISO 8601 time or Unix milliseconds; 'any' ignores it" },
    'replay-db': { value: 'FILE', help: 'Remember accepted messages between runs, in SQLite' },
    queue: { help: "Read a queue's jobs, such as dead letters, and leave them usable" },
    dictionary: DICTIONARY_OPTION,
    ...MAX_BYTES_OPTION,
    raw: { help: 'Write only the content' },
    quiet: { help: 'Write only the refusals' },
    json: { help: 'Write every result, refusals too, as a line of JSON' },
  },
  async run(options, [path = '-']) {
    const { at, id, 'replay-db': databasePath } = options
    if (at !== undefined && databasePath !== undefined)
      throw new UsageError('--replay-db forgets what has expired, so it cannot judge another time: drop --at')
    if (id !== undefined) requireId('--id', id)
    const atMs = at === 'any' ? 'any' : parseTime('--at', at)
    const [format, maxBytes] = [formatterOf(options), maxBytesOf(options)]
    const files = options.key.length > 0 ? options.key : [undefined]
    const keys = await Promise.all(
      files.map((key) => trustedKey(keySourceOf({ ...options, key }), options.from)),
    )
    const dictionary = await dictionaryOf(options)
    const encryption = await decryptionOf(options['decrypt-key'], options['require-encryption'])
    const database = databasePath === undefined ? undefined : createSqliteReplayStore(databasePath)
    try {
      const verified = verifyStream(readWithProgress(path, 'verifying'), {
        id,
        keys,
        atMs,
        maxBytes,
        dictionary,
        encryption,
        formats: [cborFormat],
        replayCache: database ?? createMemoryReplayStore(),
        queue: options.queue,
        giveBack: database !== undefined,
      })
      const onUnprinted = database && ((results: Unprinted) => giveBack(verified, results))
      return reportTally(await printResults(verified, format, options.json, onUnprinted), options)
    } finally {
      database?.close()
    }
  },
})
