// Each provider's deliveries, signed and verified by its own package where that can.
import { sign as signGitHub, verify as verifyGitHub } from '@octokit/webhooks-methods'
import { isValidSlackRequest } from '@slack/bolt'
import { createHmac } from 'node:crypto'
import Stripe from 'stripe'
import { SECRETS } from './secrets.js'

type Headers = Record<string, string>
const seconds = (nowMs: number) => Math.floor(nowMs / 1000)

export const PROVIDERS = {
  stripe: {
    sign: async (payload: string, nowMs: number, secret = SECRETS.stripe): Promise<Headers> => ({
      'stripe-signature': Stripe.webhooks.generateTestHeaderString({
        payload,
        secret,
        timestamp: seconds(nowMs),
      }),
    }),
    verify: (body: string, headers: Headers) =>
      Stripe.webhooks.signature!.verifyHeader(body, headers['stripe-signature']!, SECRETS.stripe),
  },
  github: {
    sign: async (body: string, _nowMs: number, secret = SECRETS.github): Promise<Headers> => ({
      'x-github-delivery': 'first',
      'x-hub-signature-256': await signGitHub(secret, body),
    }),
    verify: (body: string, headers: Headers) =>
      verifyGitHub(SECRETS.github, body, headers['x-hub-signature-256']!),
  },
  slack: {
    // Bolt has no signer.
    sign: async (body: string, nowMs: number, secret = SECRETS.slack): Promise<Headers> => ({
      'x-slack-request-timestamp': String(seconds(nowMs)),
      'x-slack-signature': `v0=${createHmac('sha256', secret)
        .update(`v0:${seconds(nowMs)}:${body}`)
        .digest('hex')}`,
    }),
    verify: (body: string, headers: Headers) =>
      isValidSlackRequest({
        signingSecret: SECRETS.slack,
        body,
        headers: {
          'x-slack-signature': headers['x-slack-signature']!,
          'x-slack-request-timestamp': Number(headers['x-slack-request-timestamp']),
        },
      }),
  },
}

export type Provider = keyof typeof PROVIDERS
export const NAMES = Object.keys(PROVIDERS) as Provider[]

/** An event that Stripe's and Slack's schemes both find an id in. */
export const eventBody = (id: string, more: object = {}) => JSON.stringify({ id, ...more, event_id: id })
