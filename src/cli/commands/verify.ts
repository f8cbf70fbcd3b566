import { KeyImporter } from '../../crypto/keys.js'
import { cborFormat } from '../../envelope/cbor.js'
import { WireDecoder } from '../../envelope/decode.js'
import { encodeJson } from '../../envelope/json-formats.js'
import { Fault } from '../../internal/fault.js'
import { andThen } from '../../internal/maybe-promise.js'
import { type Clock, requireId } from '../../internal/options.js'
import type { Envelope } from '../../kernel/envelope-model.js'
import type { TrustedKey } from '../../keys/types.js'
import { admissionRules } from '../../messaging/admission.js'
import type { Binding } from '../../messaging/binding.js'
import { createKeyLookup } from '../../messaging/key-lookup.js'
import { Pipeline } from '../../messaging/pipeline.js'
import { PLAIN } from '../../messaging/receiver.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import { createSqliteReplayStore } from '../../platform/node/sqlite-replay-store.js'
import { createMemoryReplayStore } from '../../replay/memory-store.js'
import { EXIT, UsageError, defineCommand } from '../command.js'
import { DICTIONARY_OPTION, loadDictionary } from '../dictionary-file.js'
import { KEY_OPTIONS, type KeySource, keySourceOf, loadVerificationKey } from '../keys.js'
import { MAX_BYTES_OPTION, maxBytesOf, processRecords } from '../stream/process.js'
import type { Unit } from '../stream/records.js'
import { forTerminal, warn } from '../terminal.js'

/** Twelve digits or more, since fewer are seconds. */
const UNIX_MS = /^\d{12,15}$/
const ISO_WITH_ZONE = /^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/

function clockAt(time: string | undefined): Clock {
  if (time === undefined) return Date.now
  // With the clock at zero nothing has expired, and the store forgets nothing.
  if (time === 'any') return () => 0
  const nowMs = UNIX_MS.test(time) ? Number(time) : ISO_WITH_ZONE.test(time) ? Date.parse(time) : NaN
  if (nowMs > 0) return () => nowMs
  throw new UsageError(
    "--at must be 'any', Unix milliseconds, or a time with its zone such as 2027-01-31T12:00Z",
  )
}

const UNADDRESSED_ONLY: Binding = {
  capability: undefined,
  check: ({ header }) =>
    header.recipient === undefined
      ? undefined
      : new Fault('wrong_recipient', 'The message has a recipient: say who you are with --id'),
}

async function trustedKey(source: KeySource, from: string | undefined): Promise<TrustedKey> {
  const key = await loadVerificationKey(source)
  const sender = from ?? key.sender
  if (sender === undefined) throw new UsageError('The key does not name its sender: give --from')
  return { ...key, sender }
}

type Spelling = (envelope: Envelope, number: number, unit: Unit) => string | null

function spellingOf({ json, raw, quiet }: Record<'json' | 'raw' | 'quiet', boolean>): Spelling {
  if (raw && (json || quiet)) throw new UsageError('--raw goes with neither --json nor --quiet')
  if (quiet) return () => null
  if (raw) return ({ body }) => forTerminal(body.content)
  if (!json) return (envelope) => forTerminal(encodeJson(envelope, 'json'))
  return (envelope, number, unit) =>
    forTerminal(`{"ok":true,"${unit}":${number},"envelope":${encodeJson(envelope, 'json')}}`)
}

export default defineCommand({
  usage: '[options] [FILE]',
  details:
    'Reads JSON Lines, frames or one envelope from FILE or standard input. Writes each accepted envelope as a\n' +
    'line of JSON, and reports the others by number. Without --replay-db it notices replays within one run.',
  example:
    'sealwire verify --key planner.pub --id worker --replay-db seen.db signed.jsonl\n' +
    'sealwire verify --key planner.pub --id worker --at any --quiet archive.jsonl',
  operands: [0, 1],
  options: {
    ...KEY_OPTIONS,
    key: { ...KEY_OPTIONS.key, multiple: true, help: `${KEY_OPTIONS.key.help}; may be repeated` },
    from: { value: 'ID', help: "The sender whose key it is (default: the key file's)" },
    id: { value: 'ID', help: 'The recipient. Without it, only unaddressed messages pass' },
    at: { value: 'TIME', help: "Judge expiry at an ISO 8601 time or Unix milliseconds; 'any' ignores it" },
    'replay-db': { value: 'FILE', help: 'Remember accepted messages between runs, in SQLite' },
    dictionary: DICTIONARY_OPTION,
    ...MAX_BYTES_OPTION,
    raw: { help: 'Write only the content' },
    quiet: { help: 'Write only the refusals' },
    json: { help: 'Write every result, refusals too, as a line of JSON' },
  },
  async run(options, [path]) {
    const { at, id, 'replay-db': databasePath } = options
    if (at !== undefined && databasePath !== undefined)
      throw new UsageError('--replay-db forgets what has expired, so it cannot judge another time: drop --at')
    const rules = admissionRules(id === undefined ? id : requireId('--id', id), {})
    if (at === 'any') rules.maxClockSkewMs = Infinity
    const [now, spell, maxBytes] = [clockAt(at), spellingOf(options), maxBytesOf(options)]
    const files = options.key.length > 0 ? options.key : [undefined]
    const keys = await Promise.all(
      files.map((key) => trustedKey(keySourceOf({ ...options, key }), options.from)),
    )
    const findKey = createKeyLookup(keys, new KeyImporter(nodeCrypto))
    const dictionary = await loadDictionary(options.dictionary)
    const decoder = new WireDecoder({ maxBytes, dictionary, formats: [cborFormat] })
    const database = databasePath === undefined ? undefined : createSqliteReplayStore(databasePath)
    const store = database ?? createMemoryReplayStore()
    const receiver = new Pipeline({
      crypto: nodeCrypto,
      now,
      decoder,
      rules,
      findKey,
      store,
      telemetry: undefined,
    })
    const binding = id === undefined ? UNADDRESSED_ONLY : PLAIN

    const { good, refused } = await processRecords({
      path,
      kind: 'wire',
      maxBytes,
      verb: 'verifying',
      json: options.json,
      handle: (record, number, unit) =>
        andThen(receiver.receiveBatch(record, binding), (results) =>
          results.map((result) => (result.ok ? spell(result.envelope, number, unit) : result)),
        ),
    }).finally(() => database?.close())
    // An empty input proves nothing, and is what a failed step earlier in a pipe leaves.
    if (good + refused === 0) warn('The input holds no message')
    else if (!options.json && (refused > 0 || !options.quiet)) warn(`${good} accepted, ${refused} refused`)
    return good > 0 && refused === 0 ? EXIT.good : EXIT.failed
  },
})
