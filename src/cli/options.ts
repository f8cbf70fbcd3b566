// The options that several commands share.
import type { Dictionary } from '../frame/index.js'
import type { Algorithm } from '../index.js'
import { DEFAULT_MAX_BYTES, LARGEST_MESSAGE_BYTES } from '../internal/limits.js'
import { type KeySource, loadDictionary } from '../platform/node/index.js'
import { integerOption } from './command.js'

// A key is never an argument, because other users of a machine can list arguments.
export const KEY_OPTIONS = {
  key: { value: 'FILE', help: 'A key file, PEM, JWK or bare key (default: the text of $SEALWIRE_KEY)' },
  alg: { value: 'ALG', choices: ['ED25519', 'HS256'], help: 'Needed only for a bare HS256 secret' },
  'key-id': { value: 'ID', help: "The key's id (default: the key file's, else k1)" },
} as const

export function keySourceOf(options: { key?: string; alg?: string; 'key-id'?: string }): KeySource {
  return { file: options.key, alg: options.alg as Algorithm | undefined, keyId: options['key-id'] }
}

export const DICTIONARY_OPTION = { value: 'FILE', help: "A file from 'sealwire dictionary train'" } as const

export async function dictionaryOf(options: { dictionary?: string }): Promise<Dictionary | undefined> {
  return options.dictionary === undefined ? undefined : loadDictionary(options.dictionary)
}

export const RAW_OPTION = { help: 'Take each line as content, not as a JSON message' } as const

export const MAX_BYTES_OPTION = {
  'max-bytes': { value: 'N', default: String(DEFAULT_MAX_BYTES), help: 'The largest message' },
} as const

export const maxBytesOf = (options: { 'max-bytes': string }): number =>
  integerOption('max-bytes', options['max-bytes'], 1, LARGEST_MESSAGE_BYTES)
