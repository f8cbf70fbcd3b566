import { basename } from 'node:path'
import type { Algorithm } from '../../index.js'
import { requireId } from '../../internal/options.js'
import { createKeyFiles } from '../../platform/node/index.js'
import { JSON_OPTION, UsageError, defineCommand } from '../command.js'
import { KEY_OPTIONS } from '../options.js'
import { report } from '../terminal.js'

export default defineCommand({
  usage: '[options] NAME',
  details:
    'Writes NAME.key, to keep, and for Ed25519 also NAME.pub, to hand to receivers.\n' +
    'Only their owner can read the files, and no file is ever overwritten.',
  example: 'sealwire keygen planner\nsealwire keygen --alg HS256 --id billing keys/billing',
  operands: [1, 1],
  options: {
    alg: { ...KEY_OPTIONS.alg, default: 'ED25519', help: 'The algorithm' },
    id: { value: 'ID', help: "The sender's id (default: the last part of NAME)" },
    'key-id': { value: 'ID', default: 'k1', help: "Tells a sender's keys apart" },
    json: JSON_OPTION,
  },
  async run(options, [operand]) {
    const name = operand!.replace(/\.key$/, '')
    if (/(^|[/\\])$/.test(name)) throw new UsageError('NAME must end with a file name, such as keys/planner')
    const created = await createKeyFiles(name, {
      id: requireId('--id', options.id ?? basename(name)),
      alg: options.alg as Algorithm,
      keyId: requireId('--key-id', options['key-id']),
    })
    const { keyFile, publicKeyFile } = created
    report(
      options.json,
      created,
      ...(publicKeyFile
        ? [`Wrote ${keyFile}: keep it secret`, `Wrote ${publicKeyFile}: give it to receivers`]
        : [`Wrote ${keyFile}: share it with the receiver alone`]),
    )
  },
})
