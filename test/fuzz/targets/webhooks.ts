import { nodeCrypto } from '../../../src/platform/node/node-crypto.js'
import { createWebhookSigner, createWebhookVerifier } from '../../../src/transports/webhook/index.js'
import type { Target } from '../campaign.js'
import { TEXTS, forgetfulStore, joinLines, now, signedTarget, splitLines } from './fixtures.js'

async function webhook(scheme: 'standard' | '7h3'): Promise<Target> {
  const options = { scheme, secret: `whsec_${'c2VjcmV0'.repeat(4)}`, crypto: nodeCrypto, now }
  const verifier = createWebhookVerifier({ ...options, replayCache: forgetfulStore })
  const signer = createWebhookSigner(options)
  const signed = await Promise.all(
    TEXTS.map((body) => signer.sign({ id: scheme === '7h3' ? undefined : 'evt_1', body })),
  )
  const names = Object.keys(signed[0]!)
  const samples = signed.map((headers, index) => joinLines(...Object.values(headers), TEXTS[index]!))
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

export const webhookTargets = async (): Promise<Target[]> => [await webhook('standard'), await webhook('7h3')]
