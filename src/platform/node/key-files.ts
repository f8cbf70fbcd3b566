// Keys in files and environment variables. No error quotes a key.
import { basename } from 'node:path'
import { type KeyInput, readEd25519Key, readSecret } from '../../crypto/key-formats.js'
import {
  KeyImporter,
  type SigningMaterial,
  type VerificationMaterial,
  generateKeyPair,
  generateSecret,
  requireMatchingHalves,
} from '../../crypto/keys.js'
import { SealwireError } from '../../errors.js'
import {
  createFiles,
  jsonFileText,
  parseJsonFileText,
  readTextFile,
  refuseOtherVersion,
} from '../../internal/node-files.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument, isRecord, requireId } from '../../internal/options.js'
import type { Algorithm } from '../../kernel/envelope-model.js'
import { generateEncryptionKeyPair, readKey, readPublicKey } from '../../protocols/encryption/keys.js'
import { nodeCrypto } from './node-crypto.js'

const KEY_FILE_VERSION = 1
const DEFAULT_VARIABLE = 'SEALWIRE_KEY'
const DEFAULT_KEY_ID = 'k1'

/** The kinds of key that `createKeyFiles` makes. `X25519` is for encryption, and signs nothing. */
export type KeyFileAlgorithm = Algorithm | 'X25519'

/** What `createKeyFiles` writes. */
interface KeyFile {
  sealwireKey: typeof KEY_FILE_VERSION
  sender: string
  alg: KeyFileAlgorithm
  keyId: string
  publicKey?: string
  privateKey?: string
  secret?: string
}

/** Where a key is. It may be a file from `createKeyFiles`, PEM, a JWK, or a bare key or secret. */
export interface KeySource {
  file?: string
  /** The environment variable to read when there is no `file`. Default `SEALWIRE_KEY`. */
  env?: string
  /** Needed for a bare HMAC secret, because a key's type is never guessed. */
  alg?: Algorithm
  /** Default: the file's, else `k1`. */
  keyId?: string
}

/** Where an encryption key is. A file from `createKeyFiles`, or a bare key. No variable is read by default. */
export type EncryptionKeySource = Pick<KeySource, 'file' | 'env'>

/**
 * A key that was read from a file or a variable. `sender` is known only for a file from `createKeyFiles` or
 * `sealwire keygen`.
 */
export type LoadedKey<Material, KeyId = string> = Material & { keyId: KeyId; sender: string | undefined }

/** What `createKeyFiles` takes. */
export interface KeyFileOptions {
  /** The sender's id. Default: the last part of the name. */
  id?: string
  /** Default `'ED25519'`. */
  alg?: KeyFileAlgorithm
  /** Default `k1`. */
  keyId?: string
}

/** What `createKeyFiles` made, and where it put it. It holds nothing secret. An HMAC secret has no public half. */
export interface CreatedKeyFiles {
  sender: string
  alg: KeyFileAlgorithm
  keyId: string
  keyFile: string
  publicKeyFile: string | undefined
  publicKey: string | undefined
}

const checkSource = /* @__PURE__ */ optionChecker<KeySource>({
  file: ['path'],
  env: ['variable'],
  alg: ['algorithm'],
  keyId: ['kid'],
})
const checkFileOptions = /* @__PURE__ */ optionChecker<KeyFileOptions>({
  id: ['sender'],
  alg: ['algorithm'],
  keyId: ['kid'],
})

/** What errors call the source. An unusual name is left out: it could be the key, pasted in the wrong place. */
function labelOf(file: string | undefined, env: string): string {
  if (file === undefined) return /^[A-Z_][A-Z\d_]*$/.test(env) ? `$${env}` : 'the environment variable'
  return /^[^{\n]*\.[a-z]{1,6}$/.test(file) ? file : 'the key file'
}

async function readKeyText(file: string | undefined, env: string, label: string): Promise<string> {
  const text = file === undefined ? process.env[env] : await readTextFile(file, { label })
  if (text === undefined) {
    // The command points to its help when it sees this name.
    const error = invalidArgument(`A key is needed: give its file, or set ${label}`)
    throw Object.assign(error, { name: 'MissingKeyError' })
  }
  if (text.trim() === '') throw invalidArgument(`${label} is empty`)
  return text.trim()
}

type Fields = Partial<Record<keyof KeyFile, unknown>>

function fieldsOf(text: string, label: string, alg: string | undefined): Fields {
  const bare = (key: unknown, isSecret: boolean): Fields =>
    isSecret ? { alg: 'HS256', secret: key } : { alg: 'ED25519', privateKey: key }
  if (!text.startsWith('{')) return bare(text, alg === 'HS256')
  const json = parseJsonFileText(text, label)
  if (isRecord(json) && 'kty' in json) return { ...bare(json, json.kty === 'oct'), keyId: json.kid }
  if (!isRecord(json) || typeof json.sealwireKey !== 'number')
    throw invalidArgument(`${label} is neither a file from 'sealwire keygen' nor a JWK`)
  refuseOtherVersion(json, label, 'sealwireKey', KEY_FILE_VERSION)
  return json
}

function materialOf(fields: Fields, half: 'public' | 'private'): Fields {
  if (fields.alg === 'HS256') {
    readSecret(fields.secret)
    return { alg: 'HS256', secret: fields.secret }
  }
  if (fields.alg === 'X25519') throw invalidArgument('It is an encryption key, which cannot sign or verify')
  if (fields.alg !== 'ED25519') throw invalidArgument("alg must be 'ED25519' or 'HS256'")
  const key = (fields[`${half}Key`] ?? fields.publicKey ?? fields.privateKey) as KeyInput
  readEd25519Key(key, half)
  return { alg: 'ED25519', [`${half}Key`]: key }
}

async function loadKey(
  source: KeySource,
  half: 'public' | 'private',
  defaultKeyId?: string,
): Promise<unknown> {
  checkSource(source)
  const { file, env = DEFAULT_VARIABLE } = source
  const label = labelOf(file, env)
  const text = await readKeyText(file, env, label)
  const fields = fieldsOf(text, label, source.alg)
  if (source.alg !== undefined && source.alg !== fields.alg)
    throw invalidArgument(`${label} does not hold an ${source.alg} key`)
  try {
    const keyId = source.keyId ?? fields.keyId ?? defaultKeyId
    const material = materialOf(fields, half)
    if (half === 'private')
      await requireMatchingHalves({ ...fields, ...material } as SigningMaterial, new KeyImporter(nodeCrypto))
    return { ...material, keyId, sender: fields.sender }
  } catch (error) {
    const mayBeSecret = source.alg === undefined && !/^(\{|-----|MC|ssh-|ecdsa-)/.test(text)
    const hint = mayBeSecret ? '. If it is an HMAC secret, set alg to HS256' : ''
    throw new SealwireError('invalid_key', `${label}: ${(error as Error).message}${hint}`)
  }
}

/**
 * Reads and checks a private key or a secret, from a file or an environment variable.
 *
 * @example
 * ```ts
 * import { createSender } from 'sealwire'
 * import { loadSigningKey } from 'sealwire/node'
 *
 * const sender = createSender({ id: 'planner', key: await loadSigningKey({ file: 'planner.key' }) })
 * ```
 */
export const loadSigningKey = (source: KeySource = {}): Promise<LoadedKey<SigningMaterial>> =>
  loadKey(source, 'private', DEFAULT_KEY_ID) as Promise<LoadedKey<SigningMaterial>>

/**
 * Reads and checks a public key or a secret, from a file or an environment variable. A key that has no `keyId` gets
 * `k1`.
 */
export const loadVerificationKey = (source: KeySource = {}): Promise<LoadedKey<VerificationMaterial>> =>
  loadKey(source, 'public', DEFAULT_KEY_ID) as Promise<LoadedKey<VerificationMaterial>>

/**
 * Reads and checks a public key or a secret, for a receiver's `keys`. A key that has no `keyId` gets none, and so
 * serves any label.
 *
 * @example
 * ```ts
 * import { createReceiver } from 'sealwire'
 * import { loadTrustedKey } from 'sealwire/node'
 *
 * const planner = { ...(await loadTrustedKey({ file: 'planner.pub' })), sender: 'planner' }
 * const receiver = createReceiver({ id: 'worker', keys: [planner], replayCache })
 * ```
 */
export const loadTrustedKey = (
  source: KeySource = {},
): Promise<LoadedKey<VerificationMaterial, string | undefined>> =>
  loadKey(source, 'public') as Promise<LoadedKey<VerificationMaterial, string | undefined>>

async function loadX25519Key(source: EncryptionKeySource, half: 'publicKey' | 'privateKey'): Promise<Fields> {
  checkSource(source)
  const { file, env } = source ?? {}
  if (file === undefined && env === undefined) throw invalidArgument('Give the key as { file } or { env }')
  const label = labelOf(file, env!)
  const text = await readKeyText(file, env!, label)
  const fields = text.startsWith('{') ? fieldsOf(text, label, undefined) : { alg: 'X25519', [half]: text }
  if (fields.alg !== 'X25519')
    throw invalidArgument(`${label} is no encryption key: make one with 'sealwire keygen --alg X25519'`)
  if (fields[half] === undefined) throw invalidArgument(`${label} holds only the public half`)
  const read = half === 'publicKey' ? readPublicKey : readKey
  read(label, fields[half])
  return fields
}

/**
 * Reads a recipient's public key, for `encryptTo`. `recipient` is known only for a file from `createKeyFiles`.
 *
 * @example
 * ```ts
 * import { encryptTo } from 'sealwire/encryption'
 * import { loadEncryptionKey } from 'sealwire/node'
 *
 * const encryption = encryptTo({ worker: await loadEncryptionKey({ file: 'worker.enc.pub' }) })
 * ```
 */
export async function loadEncryptionKey(
  source: EncryptionKeySource,
): Promise<{ recipient: string | undefined; publicKey: string }> {
  const { sender, publicKey } = await loadX25519Key(source, 'publicKey')
  return { recipient: sender as string | undefined, publicKey: publicKey as string }
}

/** Reads a private key, for `decryptWith`. */
export const loadDecryptionKey = async (source: EncryptionKeySource): Promise<string> =>
  (await loadX25519Key(source, 'privateKey')).privateKey as string

const GENERATORS = { ED25519: generateKeyPair, X25519: generateEncryptionKeyPair, HS256: undefined }

/**
 * Makes a key and writes `NAME.key`, and for Ed25519 also `NAME.pub`. An X25519 pair goes to `NAME.enc.key` and
 * `NAME.enc.pub`. Only their owner can read the files, and no file is ever overwritten.
 */
export async function createKeyFiles(name: string, options: KeyFileOptions = {}): Promise<CreatedKeyFiles> {
  checkFileOptions(options)
  if (typeof name !== 'string' || /(^|[/\\])$/.test(name))
    throw invalidArgument('name must end with a file name, such as keys/planner')
  const { id = basename(name), alg = 'ED25519', keyId = DEFAULT_KEY_ID } = options
  if (!Object.hasOwn(GENERATORS, alg)) throw invalidArgument("alg must be 'ED25519', 'HS256' or 'X25519'")
  const facts = { sender: requireId('id', id), alg, keyId: requireId('keyId', keyId) }
  const textOf = (key: Partial<KeyFile>): string =>
    jsonFileText({ sealwireKey: KEY_FILE_VERSION, ...facts, ...key } satisfies KeyFile)
  const pair = await GENERATORS[alg]?.()
  const stem = alg === 'X25519' ? `${name}.enc` : name
  const [keyFile, publicKeyFile] = [`${stem}.key`, pair && `${stem}.pub`]
  await createFiles({
    [keyFile]: textOf(pair ?? { secret: generateSecret() }),
    ...(pair && { [publicKeyFile!]: textOf({ publicKey: pair.publicKey }) }),
  })
  return { ...facts, keyFile, publicKeyFile, publicKey: pair?.publicKey }
}
