import { basename } from 'node:path'
import { requireId } from '../../internal/options.js'
import { type KeyFileAlgorithm, createKeyFiles } from '../../platform/node/index.js'
import { JSON_OPTION, UsageError, defineCommand } from '../command.js'
import { report } from '../terminal.js'

export default defineCommand({
  usage: '[options] NAME',
  details:
    'Writes NAME.key, to keep, and for Ed25519 also NAME.pub, to hand to receivers.\n' +
    'X25519 is for encryption: it writes NAME.enc.key, to keep, and NAME.enc.pub, to hand to senders.\n' +
    'Only their owner can read the files, and no file is ever overwritten.',
  example:
    'sealwire keygen planner\nsealwire keygen --alg HS256 --id billing shared\nsealwire keygen --alg X25519 worker',
  operands: [1, 1],
  options: {
    alg: { value: 'ALG', choices: ['ED25519', 'HS256', 'X25519'], default: 'ED25519', help: 'The algorithm' },
    id: { value: 'ID', help: "The owner's id (default: the last part of NAME)" },
    'key-id': { value: 'ID', default: 'k1', help: "Tells a sender's keys apart" },
    json: JSON_OPTION,
  },
  async run(options, [operand]) {
    const name = operand!.replace(/(\.enc)?\.key$/, '')
    if (/(^|[/\\])$/.test(name)) throw new UsageError('NAME must end with a file name, such as keys/planner')
    const created = await createKeyFiles(name, {
      id: requireId('--id', options.id ?? basename(name)),
      alg: options.alg as KeyFileAlgorithm,
      keyId: requireId('--key-id', options['key-id']),
    })
    const { keyFile, publicKeyFile } = created
    const holders = created.alg === 'X25519' ? 'senders' : 'receivers'
    report(
      options.json,
      created,
      ...(publicKeyFile
        ? [`Wrote ${keyFile}: keep it secret`, `Wrote ${publicKeyFile}: give it to ${holders}`]
        : [`Wrote ${keyFile}: share it with the receiver alone`]),
    )
  },
})
