// Keys come from files or the environment, never from arguments, which other users of a machine can list.
import { type KeyInput, readEd25519Key, readSecret } from '../crypto/key-formats.js'
import type { SigningMaterial, VerificationMaterial } from '../crypto/keys.js'
import { SealwireError } from '../errors.js'
import { invalidArgument, isRecord } from '../internal/options.js'
import type { Algorithm } from '../kernel/envelope-model.js'
import { UsageError } from './command.js'
import { parseJson, readTextFile, requireVersion } from './files.js'

export const KEY_FILE_VERSION = 1
export const KEY_VARIABLE = 'SEALWIRE_KEY'
export const DEFAULT_KEY_ID = 'k1'

/** What `sealwire keygen` writes. */
export interface KeyFile {
  sealwireKey: typeof KEY_FILE_VERSION
  sender: string
  alg: Algorithm
  keyId: string
  publicKey?: string
  privateKey?: string
  secret?: string
}

export interface SecretSource {
  file?: string
  /** The variable to read when there is no file. */
  env?: string
}

export interface KeySource extends SecretSource {
  /** Bare text is taken for an HMAC secret only when this says so: a key's type is never guessed. */
  alg?: string
  /** Overrides the key file's. */
  keyId?: string
}

/** Only a key file from `sealwire keygen` names its sender. */
export type LoadedKey<Material> = Material & { keyId: string; sender: string | undefined }

export const KEY_OPTIONS = {
  key: { value: 'FILE', help: `A key file, PEM, JWK or bare key (default: the text of $${KEY_VARIABLE})` },
  alg: { value: 'ALG', choices: ['ED25519', 'HS256'], help: 'Needed only for a bare HS256 secret' },
  'key-id': { value: 'ID', help: `The key's id (default: the key file's, else ${DEFAULT_KEY_ID})` },
} as const

/** The source that `KEY_OPTIONS` describe. */
export function keySourceOf(options: { key?: string; alg?: string; 'key-id'?: string }): KeySource {
  return { file: options.key, alg: options.alg, keyId: options['key-id'] }
}

/** A name without an extension could be the secret itself, pasted where its file belongs. */
function labelOf({ file, env }: SecretSource): string {
  if (file === undefined) return /^[A-Z_][A-Z\d_]*$/.test(env!) ? `$${env}` : 'the environment variable'
  return /^[^{\n]*\.[a-z]{1,6}$/.test(file) ? file : 'the key file'
}

/** Gives the text of a file or variable, without the spaces and line ends around it. */
export async function loadSecret(
  source: SecretSource & ({ file: string } | { env: string }),
): Promise<string> {
  const label = labelOf(source)
  const text =
    source.file === undefined ? process.env[source.env!] : await readTextFile(source.file, { label })
  if (text === undefined) throw new UsageError(`A key is needed: give its file, or set ${label}`)
  if (text.trim() === '') throw invalidArgument(`${label} is empty`)
  return text.trim()
}

type Fields = Partial<Record<keyof KeyFile, unknown>>

function fieldsOf(text: string, label: string, alg: string | undefined): Fields {
  const bare = (key: unknown, isSecret: boolean): Fields =>
    isSecret ? { alg: 'HS256', secret: key } : { alg: 'ED25519', publicKey: key, privateKey: key }
  if (!text.startsWith('{')) return bare(text, alg === 'HS256')
  const json = parseJson(text, label)
  if (isRecord(json) && 'kty' in json) return { ...bare(json, json.kty === 'oct'), keyId: json.kid }
  if (!isRecord(json) || typeof json.sealwireKey !== 'number')
    throw invalidArgument(`${label} is neither a file from 'sealwire keygen' nor a JWK`)
  requireVersion(label, json.sealwireKey, KEY_FILE_VERSION)
  return json
}

function materialOf(fields: Fields, half: 'public' | 'private'): Fields {
  if (fields.alg === 'HS256') {
    readSecret(fields.secret)
    return { alg: 'HS256', secret: fields.secret }
  }
  if (fields.alg !== 'ED25519') throw invalidArgument("alg must be 'ED25519' or 'HS256'")
  const key = (fields[`${half}Key`] ?? fields.publicKey ?? fields.privateKey) as KeyInput
  readEd25519Key(key, half)
  return { alg: 'ED25519', [`${half}Key`]: key }
}

async function loadKey(source: KeySource, half: 'public' | 'private'): Promise<unknown> {
  const place = { file: source.file, env: source.env ?? KEY_VARIABLE }
  const label = labelOf(place)
  const text = await loadSecret(place)
  const fields = fieldsOf(text, label, source.alg)
  if (source.alg !== undefined && source.alg !== fields.alg)
    throw invalidArgument(`${label} does not hold an ${source.alg} key`)
  try {
    const keyId = source.keyId ?? fields.keyId ?? DEFAULT_KEY_ID
    return { ...materialOf(fields, half), keyId, sender: fields.sender }
  } catch (error) {
    const mayBeSecret = source.alg === undefined && !/^(\{|-----|MC)/.test(text)
    const hint = mayBeSecret ? '. If it is an HMAC secret, set alg to HS256' : ''
    throw new SealwireError('invalid_key', `${label}: ${(error as Error).message}${hint}`)
  }
}

/** Reads a private key or secret from `file`, else from the variable `env` (default `SEALWIRE_KEY`). */
export const loadSigningKey = (source: KeySource): Promise<LoadedKey<SigningMaterial>> =>
  loadKey(source, 'private') as Promise<LoadedKey<SigningMaterial>>

/** Like `loadSigningKey`, for a public key or secret. */
export const loadVerificationKey = (source: KeySource): Promise<LoadedKey<VerificationMaterial>> =>
  loadKey(source, 'public') as Promise<LoadedKey<VerificationMaterial>>
