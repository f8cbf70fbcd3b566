import { SignJWT, jwtVerify } from 'jose'
import { canonicalizeEnvelope, decodeEnvelope } from 'sealwire'
import type { Comparison, Contender } from '../comparison.js'
import { importSecret, plainReceiving } from '../envelopes/plain-7h3.js'
import {
  type Claims,
  WORKLOADS,
  type Workload,
  claimsOf,
  isFresh,
  receiving,
  signAll,
  signing,
} from '../envelopes/shared.js'
import { flatten, inFlight } from '../jobs.js'

const WIDTH = 64

const joseSign = (content: string, key: CryptoKey): Promise<string> =>
  new SignJWT(claimsOf(content)).setProtectedHeader({ alg: 'HS256', kid: 'k1' }).sign(key)

const joseReceiving =
  ({ contents }: Workload): Contender =>
  async () => {
    const key = await importSecret()
    const tokens = (await Promise.all(contents().map((content) => joseSign(content, key)))).map(flatten)
    const options = { algorithms: ['HS256'], audience: 'worker' }
    return {
      operations: tokens.length,
      run() {
        const seen = new Map<string, number>()
        return inFlight(WIDTH, tokens, async (token) =>
          isFresh(seen, (await jwtVerify<Claims>(token, key, options)).payload),
        )
      },
    }
  }

const joseSigning =
  ({ contents }: Workload): Contender =>
  async () => {
    const [key, inputs] = [await importSecret(), contents()]
    return {
      operations: inputs.length,
      run: () => inFlight(WIDTH, inputs, (content) => joseSign(content, key)),
    }
  }

const bareHmac =
  ({ contents }: Workload): Contender =>
  async () => {
    const key = await importSecret()
    const inputs = (await signAll(contents(), {})).map((wire) =>
      new TextEncoder().encode(canonicalizeEnvelope(decodeEnvelope(wire).envelope!)),
    )
    return {
      operations: inputs.length,
      run: () => inFlight(WIDTH, inputs, (bytes) => crypto.subtle.sign('HMAC', key, bytes)),
    }
  }

export default [
  ...WORKLOADS.map((load) => ({
    work: `receive, HS256, WebCrypto, 64 in flight, ${load.label}`,
    ours: receiving(load, { width: WIDTH }),
    peers: { jose: joseReceiving(load) },
    context: { 'plain 7h3': plainReceiving(load, WIDTH), 'the HMAC alone': bareHmac(load) },
    target: load.aim(2),
  })),
  ...WORKLOADS.slice(0, 2).map((load) => ({
    work: `sign, HS256, WebCrypto, 64 in flight, ${load.label}`,
    ours: signing(load, { width: WIDTH }),
    peers: { jose: joseSigning(load) },
  })),
] satisfies Comparison[]
