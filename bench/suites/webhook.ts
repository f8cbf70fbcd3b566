import { type CryptoProvider, createMemoryReplayStore, webCrypto } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import {
  type WebhookVerifier,
  createWebhookSigner,
  createWebhookVerifier,
  generateWebhookSecret,
} from 'sealwire/webhook'
import { Webhook } from 'standardwebhooks'
import type { Comparison, Contender } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { check } from '../jobs.js'
import { sizeLabel } from '../messages.js'
import { providerComparisons } from '../webhook-providers.js'

const COUNT = 64
const SIZES = [1024, 20 * 1024]
const secret = generateWebhookSecret()
const signer = createWebhookSigner({ secret, crypto: nodeCrypto })
const reference = new Webhook(secret)

interface Delivery {
  id: string
  body: Buffer
  headers: Record<string, string>
}

function deliveries(bytes: number): Promise<Delivery[]> {
  return Promise.all(
    eventsOfSize(COUNT, bytes).map(async (text, index) => {
      const message = { id: `msg_2KWPBgLlAfxdpx2AI54pPJ${index}`, body: Buffer.from(text) }
      const headers = await signer.sign(message)
      const date = new Date(Number(headers['webhook-timestamp']) * 1000)
      check(headers['webhook-signature'] === reference.sign(message.id, date, message.body))
      return { ...message, headers }
    }),
  )
}

function receiving(
  bytes: number,
  crypto: CryptoProvider,
  isAccepted: (verifier: WebhookVerifier, delivery: Delivery) => Promise<boolean>,
): Contender {
  return async () => {
    const inputs = await deliveries(bytes)
    let verifier: WebhookVerifier
    return {
      operations: COUNT,
      prepare: () =>
        (verifier = createWebhookVerifier({
          name: 'bench',
          secret,
          crypto,
          replayCache: createMemoryReplayStore(),
        })),
      run: async () =>
        check((await Promise.all(inputs.map((input) => isAccepted(verifier, input)))).every(Boolean)),
    }
  }
}

const verified = async (verifier: WebhookVerifier, { body, headers }: Delivery): Promise<boolean> =>
  (await verifier.verify(body, headers)).ok

async function handled(verifier: WebhookVerifier, { body, headers }: Delivery): Promise<boolean> {
  let hasRun = false
  await verifier.handle(body, headers, () => (hasRun = true))
  return hasRun
}

function eachDelivery(bytes: number, work: (delivery: Delivery) => unknown): Contender {
  return async () => {
    const inputs = await deliveries(bytes)
    return { operations: COUNT, run: () => Promise.all(inputs.map(work)) }
  }
}

/** With its JSON parsing off. It checks no replay. */
const referenceVerify = (bytes: number): Contender =>
  eachDelivery(bytes, ({ body, headers }) => reference.verify(body, headers, { jsonParse: false }))

const comparisons: Comparison[] = SIZES.flatMap((bytes) => [
  {
    work: `webhook verify, ${sizeLabel(bytes)}`,
    ours: receiving(bytes, nodeCrypto, verified),
    peers: { standardwebhooks: referenceVerify(bytes) },
    context: { 'Sealwire on WebCrypto': receiving(bytes, webCrypto, verified) },
    target: 3,
  },
  {
    work: `webhook verify, lease and commit, ${sizeLabel(bytes)}`,
    ours: receiving(bytes, nodeCrypto, handled),
    peers: { standardwebhooks: referenceVerify(bytes) },
  },
  {
    work: `webhook sign, ${sizeLabel(bytes)}`,
    ours: eachDelivery(bytes, signer.sign),
    peers: { standardwebhooks: eachDelivery(bytes, ({ id, body }) => reference.sign(id, new Date(), body)) },
  },
])

export default [...comparisons, ...providerComparisons]
