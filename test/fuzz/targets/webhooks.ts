import { nodeCrypto } from '../../../src/platform/node/node-crypto.js'
import {
  type WebhookScheme,
  createWebhookSigner,
  createWebhookVerifier,
} from '../../../src/transports/webhook/index.js'
import type { Target } from '../campaign.js'
import { TEXTS, forgetfulStore, joinLines, now, signedTarget, splitLines } from './fixtures.js'

const SCHEMES: WebhookScheme[] = ['standard', '7h3', 'stripe', 'github', 'slack']
/** The last has an id where Stripe and Slack put theirs, between decoys. */
const BODIES = [
  ...TEXTS,
  '{"a":{"id":"}\\""},"id":"evt_1", "event_id" : "Ev\\u0031","b":[{"event_id":"\\\\"}]}',
]

async function webhook(scheme: WebhookScheme): Promise<Target> {
  const options = { scheme, secret: `whsec_${'c2VjcmV0'.repeat(4)}`, crypto: nodeCrypto, now }
  const verifier = createWebhookVerifier({ ...options, replayCache: forgetfulStore })
  const signer = createWebhookSigner(options)
  const signed = await Promise.all(BODIES.map((body) => signer.sign({ id: 'evt_1', body })))
  const names = Object.keys(signed[0]!)
  const samples = signed.map((headers, index) => joinLines(...Object.values(headers), BODIES[index]!))
  async function run(input: Buffer) {
    const [body, ...values] = splitLines(input, names.length)
    return {
      ...(await verifier.verify(body, Object.fromEntries(names.map((name, at) => [name, values[at]])))),
      body,
    }
  }
  return signedTarget(
    { name: `webhook-${scheme}`, weight: 3, samples, run, skipsCore: true },
    (result) => result,
  )
}

export const webhookTargets = (): Promise<Target[]> => Promise.all(SCHEMES.map(webhook))
