import { canonicalizeEnvelope, decodeEnvelope, webCrypto } from 'sealwire'
import { cborFormat } from 'sealwire/cbor'
import { nodeCrypto, sodiumCrypto } from 'sealwire/node'
import sodium from 'sodium-native'
import type { Comparison, Contender } from '../comparison.js'
import { DATA_SETS } from '../data/samples.js'
import { type Alg, KEYS, jwtReceiving, jwtSigning } from '../envelopes/jwt.js'
import { SECRET, type Workload, receiving, signAll, signing, workload } from '../envelopes/shared.js'
import { eachOf } from '../jobs.js'

const FORMATS = {
  binary: 'binary',
  json: 'json',
  compact: 'compact',
  frame: 'frame',
  CBOR: cborFormat,
} as const
const PROVIDERS = { nodeCrypto, WebCrypto: webCrypto, sodiumCrypto: sodiumCrypto(sodium) }

interface Variant {
  alg?: Alg
  format?: keyof typeof FORMATS
  provider?: keyof typeof PROVIDERS
  width?: number
  target?: number
}

function row(verb: 'sign' | 'receive', load: Workload, variant: Variant = {}): Comparison {
  const { alg = 'HS256', format = 'binary', provider = 'nodeCrypto', width = 1, target } = variant
  const setting = { key: KEYS[alg], format: FORMATS[format], crypto: PROVIDERS[provider], width }
  return {
    work: `${verb}, ${alg}, ${format}, ${provider}, ${width > 1 ? `${width} in flight, ` : ''}${load.label}`,
    ours: (verb === 'sign' ? signing : receiving)(load, setting),
    peers: { 'fast-jwt': (verb === 'sign' ? jwtSigning : jwtReceiving)(load, alg) },
    target,
  }
}

const SMALL_AND_LARGE = [workload('API events', 256), workload('API events', 10_000)]
const FOR_ED25519 = workload('API events', 256, 256)

/** The provider's check of the signed bytes, with nothing around it. */
const bareHmac =
  ({ contents }: Workload): Contender =>
  async () => {
    const hmac = nodeCrypto.hmac(Buffer.from(SECRET))
    const inputs = (await signAll(contents(), {})).map((wire) => {
      const envelope = decodeEnvelope(wire).envelope!
      const mac = Buffer.from(envelope.signature!.value, 'base64url')
      return { data: Buffer.from(canonicalizeEnvelope(envelope)), mac }
    })
    return eachOf(() => ({ inputs, operation: ({ data, mac }) => hmac.verify(data, mac) === true }))()
  }

const withFloors = (load: Workload, target: number): Comparison => ({
  ...row('receive', load, { target }),
  context: {
    'the HMAC alone': bareHmac(load),
    'with no replay check': receiving(load, { crypto: nodeCrypto, claimsNothing: true }),
  },
})

export default [
  ...DATA_SETS.flatMap((set) => [
    withFloors(workload(set, 180), 2.5),
    withFloors(workload(set, 256), 3),
    withFloors(workload(set, 10_000), 4),
  ]),
  ...[...SMALL_AND_LARGE, workload('translations', 256)].map((load) => row('sign', load, { target: 2 })),
  ...SMALL_AND_LARGE.flatMap((load) => [
    ...(['json', 'compact'] as const).map((format) => row('receive', load, { format, target: 1.5 })),
    ...(['frame', 'CBOR'] as const).map((format) => row('receive', load, { format })),
    ...(['json', 'frame', 'CBOR'] as const).map((format) => row('sign', load, { format })),
    // The default options, one message at a time.
    row('receive', load, { provider: 'WebCrypto' }),
  ]),
  row('receive', FOR_ED25519, { alg: 'ED25519', width: 64, target: 1.6 }),
  row('receive', FOR_ED25519, { alg: 'ED25519', provider: 'sodiumCrypto', target: 1.6 }),
  row('receive', FOR_ED25519, { alg: 'ED25519', target: 0.95 }),
  row('receive', FOR_ED25519, { alg: 'ED25519', provider: 'WebCrypto' }),
  row('receive', FOR_ED25519, { alg: 'ED25519', provider: 'WebCrypto', width: 64 }),
  row('sign', FOR_ED25519, { alg: 'ED25519' }),
  row('sign', FOR_ED25519, { alg: 'ED25519', provider: 'sodiumCrypto' }),
] satisfies Comparison[]
