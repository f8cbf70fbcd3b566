import type { KeyAlgorithm } from '../../../binding/index.js'

/** RFC 9421's name for each of our algorithms. */
export const ALGORITHM_NAMES: Record<KeyAlgorithm, string> = {
  HS256: 'hmac-sha256',
  ED25519: 'ed25519',
  ES256: 'ecdsa-p256-sha256',
  PS512: 'rsa-pss-sha512',
}

const HMAC: KeyAlgorithm[] = ['HS256']
const CURVES: KeyAlgorithm[] = ['ED25519', 'ES256']
const RSA: KeyAlgorithm[] = ['PS512']

/** The algorithms whose key could have made this signature. `named` is its `alg`, which can only narrow them. */
export function algorithmsFor({ length }: Uint8Array, named: unknown): KeyAlgorithm[] {
  const fitting = length === 32 ? HMAC : length === 64 ? CURVES : RSA
  return named === undefined ? fitting : fitting.filter((alg) => ALGORITHM_NAMES[alg] === named)
}
