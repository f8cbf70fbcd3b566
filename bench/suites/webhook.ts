import { verify as octokitVerify } from '@octokit/webhooks-methods'
import { verifySlackRequest } from '@slack/bolt'
import { type CryptoProvider, createMemoryReplayStore, webCrypto } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import {
  type WebhookScheme,
  type WebhookVerifier,
  createWebhookSigner,
  createWebhookVerifier,
  generateWebhookSecret,
} from 'sealwire/webhook'
import { Webhook } from 'standardwebhooks'
import Stripe from 'stripe'
import type { Comparison, Contender } from '../comparison.js'
import { sizeLabel, toolCalls } from '../messages.js'

const COUNT = 64
const SIZES = [1024, 20 * 1024]
const secret = generateWebhookSecret()
const signer = createWebhookSigner({ secret, crypto: nodeCrypto })
const reference = new Webhook(secret)

interface Delivery {
  id: string
  body: Buffer
  /** The body again, so that a peer that takes text is not charged for decoding it. */
  text: string
  headers: Record<string, string>
}

interface Source {
  options: { scheme: WebhookScheme; secret: string }
  bodies(): string[]
}

const standard = (bytes: number): Source => ({
  options: { scheme: 'standard', secret },
  bodies: () => toolCalls(COUNT, bytes),
})

/** Events of about 1 KiB, with their members in the provider's order. */
function provider(
  scheme: WebhookScheme,
  secret: string,
  wrap: (content: unknown, id: string) => object,
): Source {
  const room = 1024 - JSON.stringify(wrap(0, '0'.repeat(10))).length
  const event = (text: string, index: number): string =>
    JSON.stringify(wrap(JSON.parse(text), `08MFMKH${100 + index}`))
  return { options: { scheme, secret }, bodies: () => toolCalls(COUNT, room).map(event) }
}

const stripe = provider('stripe', `whsec_${'Zq4x'.repeat(8)}`, (object, id) => ({
  id: `evt_1NG8Du2eZvKYlo${id}`,
  object: 'event',
  created: 1_800_000_000,
  data: { object },
  pending_webhooks: 1,
  type: 'invoice.paid',
}))
const github = provider('github', '5d1c'.repeat(10), (issue, id) => ({
  action: 'opened',
  issue,
  sender: { id },
}))
const slack = provider('slack', '8f74'.repeat(8), (event, id) => ({
  team_id: 'T0123ABC456',
  api_app_id: 'A0123ABC456',
  event,
  type: 'event_callback',
  event_id: `Ev${id}`,
  event_time: 1_800_000_000,
}))

function deliveries({ options, bodies }: Source): Promise<Delivery[]> {
  const { sign } = createWebhookSigner({ ...options, crypto: nodeCrypto })
  return Promise.all(
    bodies().map(async (json, index) => {
      const message = { id: `msg_2KWPBgLlAfxdpx2AI54pPJ${index}`, body: Buffer.from(json) }
      return { ...message, text: message.body.toString(), headers: await sign(message) }
    }),
  )
}

function expect(isRight: boolean): void {
  if (!isRight) throw new Error('Wrong result')
}

function receiving(
  source: Source,
  crypto: CryptoProvider,
  isAccepted: (verifier: WebhookVerifier, delivery: Delivery) => Promise<boolean>,
): Contender {
  return async () => {
    const inputs = await deliveries(source)
    let verifier: WebhookVerifier
    return {
      operations: COUNT,
      prepare: () =>
        (verifier = createWebhookVerifier({
          name: 'bench',
          ...source.options,
          crypto,
          replayCache: createMemoryReplayStore(),
        })),
      run: async () =>
        expect((await Promise.all(inputs.map((input) => isAccepted(verifier, input)))).every(Boolean)),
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

function eachDelivery(source: Source, work: (delivery: Delivery) => unknown): Contender {
  return async () => {
    const inputs = await deliveries(source)
    return { operations: COUNT, run: () => Promise.all(inputs.map(work)) }
  }
}

/** With its JSON parsing off. It checks no replay. */
const referenceVerify = (bytes: number): Contender =>
  eachDelivery(standard(bytes), ({ body, headers }) => reference.verify(body, headers, { jsonParse: false }))

const comparisons: Comparison[] = SIZES.flatMap((bytes) => [
  {
    work: `webhook verify, ${sizeLabel(bytes)}`,
    ours: receiving(standard(bytes), nodeCrypto, verified),
    peers: { standardwebhooks: referenceVerify(bytes) },
    context: { 'Sealwire on WebCrypto': receiving(standard(bytes), webCrypto, verified) },
    target: 3,
  },
  {
    work: `webhook verify, lease and commit, ${sizeLabel(bytes)}`,
    ours: receiving(standard(bytes), nodeCrypto, handled),
    peers: { standardwebhooks: referenceVerify(bytes) },
  },
  {
    work: `webhook sign, ${sizeLabel(bytes)}`,
    ours: eachDelivery(standard(bytes), ({ id, body }) => signer.sign({ id, body })),
    peers: {
      standardwebhooks: eachDelivery(standard(bytes), ({ id, body }) => reference.sign(id, new Date(), body)),
    },
  },
])

function againstProvider(source: Source, peer: string, target: number, verify: Contender): Comparison {
  return {
    work: `${source.options.scheme} webhook verify, 1 KiB`,
    ours: receiving(source, nodeCrypto, verified),
    peers: { [peer]: verify },
    context: { 'Sealwire on WebCrypto': receiving(source, webCrypto, verified) },
    target,
  }
}

/** For a peer that answers at once, and so is spared our promises. It throws on a bad signature. */
const eachInTurn =
  (source: Source, verify: (delivery: Delivery) => unknown): Contender =>
  async () => {
    const inputs = await deliveries(source)
    return { operations: COUNT, run: () => inputs.forEach(verify) }
  }

// None of these peers parses the body or checks for a replay.
comparisons.push(
  againstProvider(
    stripe,
    'stripe',
    1.5,
    eachInTurn(stripe, ({ text, headers }) =>
      Stripe.webhooks.signature!.verifyHeader(text, headers['stripe-signature']!, stripe.options.secret, 300),
    ),
  ),
  againstProvider(
    github,
    '@octokit/webhooks-methods',
    1,
    eachDelivery(github, ({ text, headers }) =>
      octokitVerify(github.options.secret, text, headers['x-hub-signature-256']!).then(expect),
    ),
  ),
  againstProvider(
    slack,
    '@slack/bolt',
    2.5,
    eachInTurn(slack, ({ text, headers }) =>
      verifySlackRequest({
        signingSecret: slack.options.secret,
        body: text,
        headers: {
          'x-slack-signature': headers['x-slack-signature']!,
          'x-slack-request-timestamp': Number(headers['x-slack-request-timestamp']),
        },
      }),
    ),
  ),
)

export default comparisons
