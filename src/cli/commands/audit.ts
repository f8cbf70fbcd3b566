import {
  loadVerificationKey,
  queryAuditCalls,
  readAuditLines,
  verifyAuditFile,
} from '../../platform/node/index.js'
import {
  type AuditBreak,
  type AuditHead,
  type AuditRecord,
  type BrokenAuditChain,
  verifyAuditChain,
} from '../../protocols/audit/index.js'
import { EXIT, JSON_OPTION, UsageError, defineCommand, defineGroup, withFlagName } from '../command.js'
import { column } from '../column.js'
import { KEY_OPTIONS } from '../options.js'
import { readWithProgress } from '../progress.js'
import { printable, report, warn, writeOut } from '../terminal.js'
import { parseTime } from '../time.js'

const MEANINGS: Record<AuditBreak, string> = {
  'malformed-entry': 'is not an entry as the log writes it: edited, torn by a crash, or not UTF-8',
  'prev-hash-mismatch': 'does not follow the one before: entries were removed, added or moved',
  'bad-signature': 'was edited, or signed with another key',
  'head-mismatch': 'is not the one that --head names: the log was rewritten at or before it',
  truncated: 'is missing: the log ends before --head',
  'missing-file': 'is missing or empty: put it back, or start after it with --from',
}

const LOG_OPTIONS = {
  key: KEY_OPTIONS.key,
  head: { value: 'LENGTH:HASH', help: 'A head kept earlier, which the log must reach' },
  from: { value: 'LENGTH:HASH', help: 'The head of the last rotated file to leave out' },
  json: JSON_OPTION,
} as const

function parseHead(flag: string, text: string | undefined): AuditHead | undefined {
  if (text === undefined) return undefined
  const [, length, hash] = /^(\d+):([\da-f]{64})$/.exec(text.trim()) ?? []
  if (!hash) throw new UsageError(`${flag} must be LENGTH:HASH, as an earlier run printed it`)
  return { length: Number(length), hash }
}

/** Runs `read` with the key and the heads that the options name. */
async function withLogOptions<T>(
  options: { key?: string; head?: string; from?: string },
  read: (publicKey: string, heads: { head?: AuditHead; from?: AuditHead }) => Promise<T>,
): Promise<T> {
  const heads = { head: parseHead('--head', options.head), from: parseHead('--from', options.from) }
  const key = await loadVerificationKey({ file: options.key, alg: 'ED25519' })
  const { publicKey } = key as { publicKey: string }
  return withFlagName('from', '--from', () => withFlagName('head', '--head', () => read(publicKey, heads)))
}

function describeBreak({ file, line, brokenAt, reason }: BrokenAuditChain): string {
  const entry = `${file ? `${file}, ` : ''}line ${line}: entry ${brokenAt + 1}`
  return `${reason === 'missing-file' ? file : entry} ${MEANINGS[reason]} (${reason})`
}

function describeOutcome({ type, outcome, ...entry }: AuditRecord): string[] {
  const { responseStatus, isError, count, failReason } = outcome ?? entry
  return [
    type !== 'call-started' ? type : outcome ? '' : 'outcome-unknown',
    responseStatus?.toString(),
    isError === undefined ? '' : isError ? 'error' : 'ok',
    count === undefined ? '' : `count=${count}`,
    failReason && column(failReason),
  ].filter((word): word is string => !!word)
}

function describeRecord(record: AuditRecord): string {
  const { timestampMs, sender, keyId, method, path, grantChain, grantId } = record
  const grant = grantChain === undefined ? [] : [`for=${column(grantChain)}`, `grant=${column(grantId)}`]
  const call = [sender, keyId, method, path].map(column)
  return [new Date(timestampMs).toJSON(), ...call, ...describeOutcome(record), ...grant].join(' ')
}

const example = 'sealwire audit verify --key gateway.pub audit.jsonl'

const verify = defineCommand({
  summary: 'Check every signature and link of an audit log, and name the first bad entry',
  usage: '[options] FILE',
  details:
    "It follows FILE's rotated files. FILE may be '-' for standard input. Keep the head that it prints\n" +
    'somewhere else, and give it as --head next time: without one, nothing shows that the newest entries\n' +
    'were cut off.',
  example,
  operands: [1, 1],
  options: LOG_OPTIONS,
  async run(options, operands) {
    const path = operands[0]!
    const readFile = (file: string): AsyncIterable<Uint8Array> => readWithProgress(file, 'verifying')
    const result = await withLogOptions(options, (publicKey, heads) =>
      path === '-'
        ? verifyAuditChain(
            readAuditLines(() => readFile(path), path),
            publicKey,
            heads,
          )
        : verifyAuditFile(path, publicKey, { ...heads, readFile }),
    )
    const text = result.ok
      ? [
          `${result.length} entries verified${options.head ? '' : ', but without --head a cut tail would not show'}`,
          `head ${result.head.length}:${result.head.hash}`,
        ]
      : [describeBreak(result)]
    report(options.json, result, ...text)
    return result.ok ? EXIT.good : EXIT.failed
  },
})

const query = defineCommand({
  summary: 'List who called what, and when, from the verified entries of an audit log',
  usage: '[options] FILE',
  details:
    'Each line has the time, sender, key, method, target and outcome, and then any grant.\n' +
    'A call is listed when it ends. At a bad entry the list stops, and the exit code is 1.',
  example: 'sealwire audit query --key gateway.pub --sender planner --since 2027-01-31 audit.jsonl',
  operands: [1, 1],
  options: {
    sender: { value: 'ID', help: 'Only this caller' },
    target: { value: 'NAME', help: 'Only this tool, resource or path' },
    since: { value: 'TIME', help: 'From this time on: a day in UTC, or as in 2027-01-31T09:30Z' },
    until: { value: 'TIME', help: 'Only before this time' },
    ...LOG_OPTIONS,
  },
  async run(options, operands) {
    const { sender, target } = options
    const [since, until] = [parseTime('--since', options.since), parseTime('--until', options.until)]
    if (since !== undefined && until !== undefined && since >= until)
      throw new UsageError('--since must be earlier than --until')
    const onRecord = (record: AuditRecord): Promise<void> =>
      writeOut(`${printable(options.json ? JSON.stringify(record) : describeRecord(record))}\n`)
    const result = await withLogOptions(options, (publicKey, heads) =>
      queryAuditCalls(operands[0]!, publicKey, { ...heads, sender, target, since, until, onRecord }),
    )
    if (!result.ok) warn(describeBreak(result))
    return result.ok ? EXIT.good : EXIT.failed
  },
})

export default defineGroup({ commands: { verify, query }, example })
