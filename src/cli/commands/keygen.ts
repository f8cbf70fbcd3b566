import { basename } from 'node:path'
import { generateKeyPair, generateSecret } from '../../crypto/keys.js'
import { requireId } from '../../internal/options.js'
import { JSON_OPTION, UsageError, defineCommand } from '../command.js'
import { createFiles } from '../files.js'
import { DEFAULT_KEY_ID, KEY_FILE_VERSION, KEY_OPTIONS, type KeyFile } from '../keys.js'
import { report } from '../terminal.js'

const spell = (file: KeyFile): string => `${JSON.stringify(file, undefined, 2)}\n`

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
    'key-id': { value: 'ID', default: DEFAULT_KEY_ID, help: "Tells a sender's keys apart" },
    json: JSON_OPTION,
  },
  async run(options, [operand]) {
    const name = operand!.replace(/\.key$/, '')
    if (/(^|[/\\])$/.test(name)) throw new UsageError('NAME must end with a file name, such as keys/planner')
    const facts = {
      sender: requireId('--id', options.id ?? basename(name)),
      alg: options.alg as KeyFile['alg'],
      keyId: requireId('--key-id', options['key-id']),
    }
    const header = { sealwireKey: KEY_FILE_VERSION, ...facts } as const
    const pair = facts.alg === 'ED25519' ? await generateKeyPair() : undefined
    const [keyFile, publicKeyFile] = [`${name}.key`, pair && `${name}.pub`]
    await createFiles({
      [keyFile]: spell({ ...header, ...(pair ?? { secret: generateSecret() }) }),
      ...(pair && { [publicKeyFile!]: spell({ ...header, publicKey: pair.publicKey }) }),
    })
    report(
      options.json,
      { ...facts, keyFile, publicKeyFile, publicKey: pair?.publicKey },
      ...(pair
        ? [`Wrote ${keyFile}: keep it secret`, `Wrote ${publicKeyFile}: give it to receivers`]
        : [`Wrote ${keyFile}: share it with the receiver alone`]),
    )
  },
})
