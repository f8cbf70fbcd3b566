// fast-jwt at its best: its cache is off, since no token comes twice.
import { createSigner, createVerifier } from 'fast-jwt'
import { generateKeyPairSync } from 'node:crypto'
import type { Contender } from '../comparison.js'
import { check, eachOf, flatten } from '../jobs.js'
import { type Claims, HMAC_KEY, SECRET, type Workload, claimsOf, isFresh } from './shared.js'

const pair = generateKeyPairSync('ed25519', {
  publicKeyEncoding: { type: 'spki', format: 'pem' },
  privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
})

export const KEYS = { HS256: HMAC_KEY, ED25519: { alg: 'ED25519', keyId: 'k1', ...pair } } as const
export type Alg = keyof typeof KEYS

export interface Jwt {
  sign(claims: object): string
  verify(token: string): Claims
}

const jwtWith = (algorithm: 'HS256' | 'EdDSA', privateKey: string, publicKey: string): Jwt => ({
  sign: createSigner({ key: privateKey, algorithm, kid: 'k1' }),
  verify: createVerifier({ key: publicKey, algorithms: [algorithm], allowedAud: 'worker', cache: false }),
})

export const JWTS: Record<Alg, Jwt> = {
  HS256: jwtWith('HS256', SECRET, SECRET),
  ED25519: jwtWith('EdDSA', pair.privateKey, pair.publicKey),
}

/** Each token holds `messages` messages. */
export const receivingTokens =
  ({ sign, verify }: Jwt, claims: () => object[], messages = 1): Contender =>
  () => {
    const sent = claims()
    const tokens = sent.map((one) => flatten(sign(one)))
    tokens.forEach((token, index) => check(JSON.stringify(verify(token)) === JSON.stringify(sent[index])))
    return {
      operations: tokens.length * messages,
      run() {
        const seen = new Map<string, number>()
        for (const token of tokens) check(isFresh(seen, verify(token)))
      },
    }
  }

export const jwtReceiving = ({ contents }: Workload, alg: Alg): Contender =>
  receivingTokens(JWTS[alg], () => contents().map(claimsOf))

export const jwtSigning = ({ contents }: Workload, alg: Alg): Contender =>
  eachOf(() => {
    const [inputs, { sign, verify }] = [contents(), JWTS[alg]]
    return {
      inputs,
      operation: (content) => sign(claimsOf(content)),
      isRight: (token: string, index) => verify(token).content === inputs[index],
    }
  })
