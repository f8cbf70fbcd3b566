import { webHmac } from '#web-hmac'
import { type Bytes, copyBytes, equalBytes, isBytes } from '../internal/bytes.js'
import { invalidArgument } from '../internal/options.js'
import { toPkcs8 } from './der.js'
import type { CryptoProvider, KeyMaterial } from './provider.js'

const HMAC = { name: 'HMAC', hash: 'SHA-256' }

export const asBytes = (buffer: ArrayBuffer): Bytes => new Uint8Array(buffer)

export type KeyedOperation<T> = (key: CryptoKey, first: Bytes, second: Bytes, third: Bytes) => Promise<T>

/** Imports a key on first use, since Workers forbid asynchronous work at global scope. */
export class LazyKey {
  readonly #import: () => Promise<CryptoKey>
  #key: CryptoKey | undefined
  #importing: Promise<CryptoKey> | undefined

  constructor(material: KeyMaterial, importRaw: (raw: Bytes) => Promise<CryptoKey>) {
    if (!isBytes(material)) this.#key = material as CryptoKey
    this.#import = async () => (this.#key = await importRaw(material as Bytes))
  }

  run<T>(
    operation: KeyedOperation<T>,
    first: Uint8Array,
    second?: Uint8Array,
    third?: Uint8Array,
  ): Promise<T> {
    if (this.#key) return operation(this.#key, first as Bytes, second as Bytes, third as Bytes)
    // The arguments may be scratch memory, which will not survive the wait.
    const copies = [first, second, third].map((bytes) => bytes && copyBytes(bytes)) as [Bytes, Bytes, Bytes]
    this.#importing ??= this.#import()
    return this.#importing.then((key) => operation(key, ...copies))
  }
}

const sign: KeyedOperation<Bytes> = (key, data) => crypto.subtle.sign('Ed25519', key, data).then(asBytes)

const signHmac: KeyedOperation<Bytes> = (key, data) => webHmac(key, data).then(asBytes)

// Signing and comparing here is faster on Node than `verify`, which copies and converts the signature too.
const recomputeHmac: KeyedOperation<boolean> = (key, data, signature) => {
  const expected = copyBytes(signature)
  return webHmac(key, data).then((mac) => equalBytes(asBytes(mac), expected))
}

const verify: KeyedOperation<boolean> = (key, data, signature) =>
  crypto.subtle.verify(key.algorithm.name, key, signature, data)

const seal: KeyedOperation<Bytes> = (key, iv, plaintext, additionalData) =>
  crypto.subtle.encrypt({ name: 'AES-GCM', iv, additionalData }, key, plaintext).then(asBytes)

const open: KeyedOperation<Bytes | undefined> = (key, iv, sealed, additionalData) =>
  crypto.subtle.decrypt({ name: 'AES-GCM', iv, additionalData }, key, sealed).then(asBytes, () => undefined)

/** Does the cryptography with the runtime's WebCrypto. It is the default for a sender's and a receiver's `crypto`. */
export const webCrypto: CryptoProvider = {
  hmac(secret) {
    const key = new LazyKey(secret, (raw) => crypto.subtle.importKey('raw', raw, HMAC, false, ['sign']))
    const check = isBytes(secret) || secret.usages.includes('sign') ? recomputeHmac : verify
    return {
      sign: (data) => key.run(signHmac, data),
      verify: (data, signature) => key.run(check, data, signature),
    }
  },

  ed25519Signer(privateKey) {
    const key = new LazyKey(privateKey, (seed) =>
      crypto.subtle.importKey('pkcs8', toPkcs8('Ed25519', seed), 'Ed25519', false, ['sign']),
    )
    return { sign: (data) => key.run(sign, data) }
  },

  ed25519Verifier(publicKey) {
    const key = new LazyKey(publicKey, (raw) =>
      crypto.subtle.importKey('raw', raw, 'Ed25519', false, ['verify']),
    )
    return { verify: (data, signature) => key.run(verify, data, signature) }
  },

  sha256: (data) => crypto.subtle.digest('SHA-256', data as Bytes).then(asBytes),

  aesGcm(secret) {
    const key = new LazyKey(copyBytes(secret), (raw) =>
      crypto.subtle.importKey('raw', raw, 'AES-GCM', false, ['encrypt', 'decrypt']),
    )
    return {
      seal: (iv, plaintext, aad) => key.run(seal, iv, plaintext, aad),
      open: (iv, sealed, aad) => key.run(open, iv, sealed, aad),
    }
  },
}

/** Checks a `crypto` option, which is easily mistaken for the global of that name. */
export function requireProvider(provider: CryptoProvider = webCrypto): CryptoProvider {
  if (typeof provider?.hmac === 'function') return provider
  throw invalidArgument(
    "crypto must be a provider such as nodeCrypto from 'sealwire/node'; leave it out for WebCrypto",
  )
}
