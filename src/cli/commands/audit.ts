import { loadVerificationKey, readAuditLines } from '../../platform/node/index.js'
import { type AuditBreak, type AuditHead, verifyAuditChain } from '../../protocols/audit/index.js'
import { EXIT, JSON_OPTION, UsageError, defineCommand, defineGroup, withFlagName } from '../command.js'
import { KEY_OPTIONS } from '../options.js'
import { readWithProgress } from '../progress.js'
import { report } from '../terminal.js'

const MEANINGS: Record<AuditBreak, string> = {
  'malformed-entry': 'is not an entry as the log writes it: edited, torn by a crash, or not UTF-8',
  'prev-hash-mismatch': 'does not follow the one before: entries were removed, added or moved',
  'bad-signature': 'was edited, or signed with another key',
  'head-mismatch': 'is not the one that --head names: the log was rewritten at or before it',
  truncated: 'is missing: the log ends before --head',
}

function parseHead(text: string): AuditHead {
  const [, length, hash] = /^(\d+):([\da-f]{64})$/.exec(text.trim()) ?? []
  if (!hash) throw new UsageError('--head must be LENGTH:HASH, as an earlier run printed it')
  return { length: Number(length), hash }
}

const example = 'sealwire audit verify --key gateway.pub audit.jsonl'

const verify = defineCommand({
  summary: 'Check every signature and link of an audit log, and name the first bad entry',
  usage: '[options] FILE',
  details:
    "FILE may be '-' for standard input. Keep the head that it prints somewhere else, and give it as --head\n" +
    'next time: without one, nothing shows that the newest entries were cut off.',
  example,
  operands: [1, 1],
  options: {
    key: KEY_OPTIONS.key,
    head: { value: 'LENGTH:HASH', help: 'A head kept earlier, which the log must reach' },
    json: JSON_OPTION,
  },
  async run(options, operands) {
    const path = operands[0]!
    const head = options.head === undefined ? undefined : parseHead(options.head)
    const key = await loadVerificationKey({ file: options.key, alg: 'ED25519' })
    const lines = readAuditLines(() => readWithProgress(path, 'verifying'), path)
    const { publicKey } = key as { publicKey: string }
    const result = await withFlagName('head', '--head', () => verifyAuditChain(lines, publicKey, { head }))
    const text = result.ok
      ? [
          `${result.length} entries verified${head ? '' : ', but without --head a cut tail would not show'}`,
          `head ${result.head.length}:${result.head.hash}`,
        ]
      : [`line ${result.line}: entry ${result.brokenAt + 1} ${MEANINGS[result.reason]} (${result.reason})`]
    report(options.json, result, ...text)
    return result.ok ? EXIT.good : EXIT.failed
  },
})

export default defineGroup({ commands: { verify }, example })
