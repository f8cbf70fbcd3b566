import { createSigner, createVerifier } from 'fast-jwt'
import { createPublicKey, verify } from 'node:crypto'
import { type CryptoProvider, canonicalizeEnvelope, decodeEnvelope, generateKeyPair } from 'sealwire'
import { cborFormat } from 'sealwire/cbor'
import { nodeCrypto } from 'sealwire/node'
import type { Comparison, Contender } from '../comparison.js'
import {
  type Claims,
  SECRET,
  WORKLOADS,
  type Workload,
  claimsOf,
  isFresh,
  receiving,
  signAll,
  signing,
} from '../envelopes/shared.js'
import { check, eachOf, flatten, inFlight } from '../jobs.js'

const signToken = createSigner({ key: SECRET, algorithm: 'HS256', kid: 'k1' })
// Its cache is off, which is its best setting when no token comes twice.
const verifyToken = createVerifier({ key: SECRET, algorithms: ['HS256'], allowedAud: 'worker', cache: false })

const jwtReceiving =
  ({ contents }: Workload): Contender =>
  () => {
    const tokens = contents().map((content) => flatten(signToken(claimsOf(content))))
    return {
      operations: tokens.length,
      run() {
        const seen = new Map<string, number>()
        for (const token of tokens) check(isFresh(seen, verifyToken(token) as Claims))
      },
    }
  }

const jwtSigning = ({ contents }: Workload): Contender =>
  eachOf(() => ({ inputs: contents(), operation: (content) => signToken(claimsOf(content)) }))

const edKey = { alg: 'ED25519', keyId: 'k1', ...(await generateKeyPair()) } as const
const spki = Buffer.from(edKey.publicKey, 'base64url')

const bareEd25519 =
  ({ contents }: Workload, provider: CryptoProvider | undefined): Contender =>
  async () => {
    const inputs = (await signAll(contents(), { key: edKey })).map((wire) => {
      const envelope = decodeEnvelope(wire).envelope!
      return [
        Buffer.from(canonicalizeEnvelope(envelope)),
        Buffer.from(envelope.signature!.value, 'base64url'),
      ] as const
    })
    const nodeKey = createPublicKey({ key: spki, format: 'der', type: 'spki' })
    const webKey = await crypto.subtle.importKey('spki', spki, 'Ed25519', false, ['verify'])
    return {
      operations: inputs.length,
      run: provider
        ? () => inputs.forEach(([data, signature]) => check(verify(null, data, nodeKey, signature)))
        : () =>
            inFlight(1, inputs, ([data, signature]) =>
              crypto.subtle.verify('Ed25519', webKey, signature, data),
            ),
    }
  }

const FORMATS = {
  binary: 'binary',
  json: 'json',
  compact: 'compact',
  frame: 'frame',
  CBOR: cborFormat,
} as const
const SMALL_AND_LARGE = WORKLOADS.slice(0, 2)

const rows = (
  verb: 'sign' | 'receive',
  format: keyof typeof FORMATS,
  loads: Workload[],
  target?: number,
): Comparison[] =>
  loads.map((load) => ({
    work: `${verb}, HS256, ${format}, nodeCrypto, ${load.label}`,
    ours: (verb === 'sign' ? signing : receiving)(load, { format: FORMATS[format], crypto: nodeCrypto }),
    peers: { 'fast-jwt': (verb === 'sign' ? jwtSigning : jwtReceiving)(load) },
    target: target && load.aim(target),
  }))

export default [
  ...rows('receive', 'binary', WORKLOADS, 3),
  ...rows('sign', 'binary', WORKLOADS, 2),
  ...rows('receive', 'json', WORKLOADS, 1.5),
  ...rows('receive', 'compact', WORKLOADS.slice(0, 3), 1.5),
  ...rows('sign', 'json', SMALL_AND_LARGE),
  ...(['frame', 'CBOR'] as const).flatMap((format) => [
    ...rows('receive', format, SMALL_AND_LARGE),
    ...rows('sign', format, SMALL_AND_LARGE),
  ]),
  ...[nodeCrypto, undefined].flatMap((crypto) =>
    WORKLOADS.slice(0, 3).map((full) => {
      const load = { ...full, contents: (): string[] => full.contents().slice(0, 128) }
      return {
        work: `receive, ED25519, ${crypto ? 'nodeCrypto' : 'WebCrypto'}, ${load.label}`,
        ours: receiving(load, { key: edKey, crypto }),
        peers: { 'the verify call alone': bareEd25519(load, crypto) },
        target: load.aim(0.91),
      }
    }),
  ),
] satisfies Comparison[]
