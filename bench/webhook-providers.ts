// Each provider's own package. None of them parses the body or checks for a replay.
import { verify as verifyGitHub } from '@octokit/webhooks-methods'
import { verifySlackRequest } from '@slack/bolt'
import { type CryptoProvider, createMemoryReplayStore, webCrypto } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import {
  type WebhookScheme,
  type WebhookVerifier,
  createWebhookSigner,
  createWebhookVerifier,
} from 'sealwire/webhook'
import Stripe from 'stripe'
import type { Comparison, Contender } from './comparison.js'
import { eventsOfSize } from './data/samples.js'
import { sizeLabel } from './messages.js'

const COUNT = 512

interface Delivery {
  body: Buffer
  /** The peers are fastest on text, and are not charged for decoding it. */
  text: string
  headers: Record<string, string>
}

interface Provider {
  scheme: WebhookScheme
  secret: string
  /** An event with its members in the provider's order. */
  event(content: string, id: string): object
  peer: string
  /** Throws on a bad signature. */
  verifyAll(inputs: Delivery[], secret: string): unknown
  target: number
}

const PROVIDERS: Provider[] = [
  {
    scheme: 'stripe',
    secret: `whsec_${'Zq4x'.repeat(8)}`,
    event: (object, id) => ({
      id: `evt_1NG8Du2eZvKYlo${id}`,
      object: 'event',
      created: 1_800_000_000,
      data: { object },
      pending_webhooks: 1,
      type: 'invoice.paid',
    }),
    peer: 'stripe',
    verifyAll(inputs, secret) {
      for (const { text, headers } of inputs)
        Stripe.webhooks.signature!.verifyHeader(text, headers['stripe-signature']!, secret, 300)
    },
    target: 1.5,
  },
  {
    scheme: 'github',
    secret: '5d1c'.repeat(10),
    event: (issue, id) => ({ action: 'opened', issue, sender: { node_id: id } }),
    peer: '@octokit/webhooks-methods',
    async verifyAll(inputs, secret) {
      for (const { text, headers } of inputs)
        if (!(await verifyGitHub(secret, text, headers['x-hub-signature-256']!))) throw new Error('Refused')
    },
    target: 1,
  },
  {
    scheme: 'slack',
    secret: '8f74'.repeat(8),
    event: (event, id) => ({
      team_id: 'T0123ABC456',
      api_app_id: 'A0123ABC456',
      event,
      type: 'event_callback',
      event_id: `Ev${id}`,
      event_time: 1_800_000_000,
      authorizations: [{ enterprise_id: null, team_id: 'T0123ABC456', user_id: 'U0123ABC456', is_bot: true }],
      is_ext_shared_channel: false,
      event_context: `4-eyJldCI6Im1lc3NhZ2UiLCJ0aWQiOiJUMDEyM0FCQzQ1NiIsImNpZCI6IkM${id}`,
    }),
    peer: '@slack/bolt',
    verifyAll(inputs, signingSecret) {
      for (const { text, headers } of inputs)
        verifySlackRequest({
          signingSecret,
          body: text,
          headers: {
            'x-slack-signature': headers['x-slack-signature']!,
            'x-slack-request-timestamp': Number(headers['x-slack-request-timestamp']),
          },
        })
    },
    target: 2.5,
  },
]

function deliveries({ scheme, secret, event }: Provider, bytes: number): Promise<Delivery[]> {
  const signer = createWebhookSigner({ scheme, secret, crypto: nodeCrypto })
  const jsonOf = (content: string, index: number): string =>
    JSON.stringify(event('CONTENT', `08MFMK${1000 + index}`)).replace('"CONTENT"', content)
  return Promise.all(
    eventsOfSize(COUNT, bytes - jsonOf('', 0).length).map(async (content, index) => {
      const body = Buffer.from(jsonOf(content, index))
      return { body, text: body.toString(), headers: await signer.sign({ id: crypto.randomUUID(), body }) }
    }),
  )
}

function ours(provider: Provider, bytes: number, crypto: CryptoProvider): Contender {
  return async () => {
    const { scheme, secret } = provider
    const inputs = await deliveries(provider, bytes)
    let verifier: WebhookVerifier
    return {
      operations: COUNT,
      prepare: () =>
        (verifier = createWebhookVerifier({
          scheme,
          secret,
          crypto,
          replayCache: createMemoryReplayStore(),
        })),
      async run() {
        for (const { body, headers } of inputs)
          if (!(await verifier.verify(body, headers)).ok) throw new Error('Refused')
      },
    }
  }
}

const row = (provider: Provider, bytes: number, target?: number): Comparison => ({
  work: `webhook verify, ${provider.scheme}, ${sizeLabel(bytes)}`,
  ours: ours(provider, bytes, nodeCrypto),
  peers: {
    async [provider.peer]() {
      const inputs = await deliveries(provider, bytes)
      return { operations: COUNT, run: () => provider.verifyAll(inputs, provider.secret) }
    },
  },
  context: { 'Sealwire on WebCrypto, one at a time': ours(provider, bytes, webCrypto) },
  target,
})

export const providerComparisons: Comparison[] = PROVIDERS.flatMap((provider) => [
  row(provider, 1024, provider.target),
  row(provider, 16_384),
])
