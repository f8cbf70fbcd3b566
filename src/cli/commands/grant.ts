import { type Sender, type TrustedKey, createSender } from '../../index.js'
import { readTextFile } from '../../internal/node-files.js'
import { loadSigningKey, loadVerificationKey } from '../../platform/node/index.js'
import { delegateGrant, inspectGrant, issueGrant, verifyGrant } from '../../protocols/delegation/index.js'
import {
  EXIT,
  JSON_OPTION,
  UsageError,
  defineCommand,
  defineGroup,
  integerOption,
  withFlagName,
} from '../command.js'
import { describeGrant, describeToken, parseScope } from '../grant-text.js'
import { KEY_OPTIONS, keySourceOf } from '../options.js'
import { print, prompted, report } from '../terminal.js'
import { parseTime } from '../time.js'

const SIGNING_OPTIONS = {
  key: KEY_OPTIONS.key,
  'key-id': KEY_OPTIONS['key-id'],
  id: { value: 'ID', help: "Your id (default: the key file's)" },
  to: { value: 'ID', required: true, help: 'Who may use the grant' },
} as const
const SCOPE = { value: 'SCOPE', multiple: true, help: "'[METHOD,...] GLOB'; may be repeated" } as const

async function senderOf(options: { key?: string; 'key-id'?: string; id?: string }): Promise<Sender> {
  const key = await loadSigningKey(keySourceOf({ ...options, alg: 'ED25519' }))
  const id = options.id ?? key.sender
  if (id === undefined) throw new UsageError('The key does not name its sender: give --id')
  return createSender({ id, key })
}

/** The library knows the limits. */
const countOf = (name: string, text: string | undefined): number | undefined =>
  text === undefined ? undefined : integerOption(name, text, 0, Number.MAX_SAFE_INTEGER)

const readGrant = (path: string): Promise<string> => readTextFile(prompted(path, 'the grant'))

async function printGrant(make: () => Promise<string>): Promise<void> {
  print(
    await withFlagName('ttlMs', '--ttl-ms', () => withFlagName('maxDelegations', '--max-delegations', make)),
  )
}

const example = "sealwire grant issue --key owner.key --to planner --scope '/orders/**' --ttl-ms 3600000"

const issue = defineCommand({
  summary: 'Give someone a right, as a root',
  usage: '--to ID --scope SCOPE --ttl-ms N [options]',
  details:
    'Writes the grant as one line. In a glob, ** is any text, * any text without a slash, and ? one character.',
  example: `${example} --max-delegations 1 > planner.grant`,
  options: {
    ...SIGNING_OPTIONS,
    scope: { ...SCOPE, required: true },
    'ttl-ms': { value: 'N', required: true, help: 'How long it lasts' },
    'max-delegations': { value: 'N', default: '0', help: 'How many times in a row it may be passed on' },
  },
  async run(options) {
    const terms = {
      subject: options.to,
      scopes: options.scope.map(parseScope),
      ttlMs: countOf('ttl-ms', options['ttl-ms'])!,
      maxDelegations: countOf('max-delegations', options['max-delegations']),
    }
    await printGrant(async () => issueGrant(await senderOf(options), terms))
  },
})

const narrow = defineCommand({
  summary: 'Pass on all or part of a grant that you hold',
  usage: '--to ID [options] [FILE]',
  details:
    "Reads your grant from FILE or standard input, and writes the longer chain. Without --scope it keeps your grant's.",
  example:
    "sealwire grant narrow --key planner.key --to worker --scope 'GET /orders/*' planner.grant > worker.grant",
  operands: [0, 1],
  options: {
    ...SIGNING_OPTIONS,
    scope: SCOPE,
    'ttl-ms': { value: 'N', help: 'How long it lasts (default and most: as long as yours)' },
    'max-delegations': {
      value: 'N',
      help: 'How often it may be passed on (default and most: yours less one)',
    },
  },
  async run(options, [path = '-']) {
    const terms = {
      subject: options.to,
      scopes: options.scope.length > 0 ? options.scope.map(parseScope) : undefined,
      ttlMs: countOf('ttl-ms', options['ttl-ms']),
      maxDelegations: countOf('max-delegations', options['max-delegations']),
    }
    await printGrant(async () => delegateGrant(await senderOf(options), await readGrant(path), terms))
  },
})

const inspect = defineCommand({
  summary: 'Show each token of a grant, unverified',
  usage: '[options] [FILE]',
  example: 'sealwire grant inspect worker.grant',
  operands: [0, 1],
  options: { json: JSON_OPTION },
  async run(options, [path = '-']) {
    const result = inspectGrant(await readGrant(path))
    const lines = result.ok
      ? ['Not verified:', ...result.grant.tokens.flatMap(describeToken)]
      : [`${result.code}: ${result.message}`]
    report(options.json, result, ...lines)
    return result.ok ? EXIT.good : EXIT.failed
  },
})

async function trustedKey(text: string): Promise<TrustedKey> {
  const [, id, file] = /^(?:([^=]+)=)?(.*)$/s.exec(text)!
  const key = await loadVerificationKey({ file, alg: 'ED25519' })
  const sender = id ?? key.sender
  if (sender === undefined) throw new UsageError('A key does not name its owner: give it as ID=FILE')
  // A bare key has no id, and 7h3's tokens name one of their own.
  return { ...key, sender, keyId: undefined }
}

const verify = defineCommand({
  summary: 'Check a chain, and that it allows one request',
  usage: '--root FILE --subject ID --path PATH [options] [FILE]',
  details:
    'Reads the grant from FILE or standard input. For a key that does not name its owner, write ID=FILE.',
  example:
    'sealwire grant verify --root owner.pub --key planner.pub --subject worker --method GET --path /orders/7 worker.grant',
  operands: [0, 1],
  options: {
    root: { value: 'FILE', required: true, multiple: true, help: "A root's public key; may be repeated" },
    key: { value: 'FILE', multiple: true, help: 'The public key of someone who delegated; may be repeated' },
    subject: { value: 'ID', required: true, help: 'Who makes the request' },
    path: { value: 'PATH', required: true, help: "The request's path" },
    method: { value: 'NAME', default: 'GET', help: "The request's method" },
    at: { value: 'TIME', help: 'Judge expiry at a day in UTC, or as in 2027-01-31T09:30Z' },
    json: JSON_OPTION,
  },
  async run(options, [file = '-']) {
    const { subject, path, method } = options
    const nowMs = parseTime('--at', options.at)
    const rootKeys = await Promise.all(options.root.map(trustedKey))
    const roots = rootKeys.map(({ sender }) => sender)
    const others = (await Promise.all(options.key.map(trustedKey))).filter(
      ({ sender }) => !roots.includes(sender),
    )
    const keys = [...rootKeys, ...others]
    const result = await verifyGrant(await readGrant(file), { keys, roots, subject, path, method, nowMs })
    report(
      options.json,
      result,
      result.ok ? `Allowed: ${describeGrant(result.grant)}` : `${result.code}: ${result.message}`,
    )
    return result.ok ? EXIT.good : EXIT.failed
  },
})

export default defineGroup({ commands: { issue, narrow, inspect, verify }, example })
