import { SignJWT, jwtVerify } from 'jose'
import { canonicalizeEnvelope, decodeEnvelope } from 'sealwire'
import type { Comparison, Contender } from '../comparison.js'
import { DATA_SETS } from '../data/samples.js'
import { importSecret, plainReceiving } from '../envelopes/plain-7h3.js'
import {
  type Claims,
  type Workload,
  claimsOf,
  isFresh,
  receiving,
  signAll,
  signing,
  workload,
} from '../envelopes/shared.js'
import { check, flatten, inFlight } from '../jobs.js'

const WIDTH = 64
const RULES = { algorithms: ['HS256'], audience: 'worker' }

const joseSign = (content: string, key: CryptoKey): Promise<string> =>
  new SignJWT(claimsOf(content)).setProtectedHeader({ alg: 'HS256', kid: 'k1' }).sign(key)

async function checkedTokens(contents: string[], key: CryptoKey): Promise<string[]> {
  const tokens = (await Promise.all(contents.map((content) => joseSign(content, key)))).map(flatten)
  for (const [index, token] of tokens.entries())
    check((await jwtVerify<Claims>(token, key, RULES)).payload.content === contents[index])
  return tokens
}

const joseReceiving =
  ({ contents }: Workload): Contender =>
  async () => {
    const key = await importSecret()
    const tokens = await checkedTokens(contents(), key)
    return {
      operations: tokens.length,
      run() {
        const seen = new Map<string, number>()
        return inFlight(WIDTH, tokens, async (token) =>
          isFresh(seen, (await jwtVerify<Claims>(token, key, RULES)).payload),
        )
      },
    }
  }

const joseSigning =
  ({ contents }: Workload): Contender =>
  async () => {
    const [key, inputs] = [await importSecret(), contents()]
    await checkedTokens(inputs, key)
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

const LARGE = workload('API events', 10_000)

export default [
  ...[...DATA_SETS.map((set) => workload(set, 256)), LARGE, workload('translations', 10_000)].map((load) => ({
    work: `receive, HS256, WebCrypto, 64 in flight, ${load.label}`,
    ours: receiving(load, { width: WIDTH }),
    peers: { jose: joseReceiving(load) },
    context: { 'plain 7h3': plainReceiving(load, WIDTH), 'the HMAC alone': bareHmac(load) },
    target: 2,
  })),
  ...[workload('API events', 256), LARGE].map((load) => ({
    work: `sign, HS256, WebCrypto, 64 in flight, ${load.label}`,
    ours: signing(load, { width: WIDTH }),
    peers: { jose: joseSigning(load) },
  })),
] satisfies Comparison[]
