export { keepRawBody } from '../../internal/http/node-body.js'
export type { Answer as WebhookAnswer } from '../../internal/http/answer.js'
export type { WebhookEvent } from './event.js'
export type { WebhookHeaders } from './headers.js'
export type { VerifiedWebhook, WebhookVerifierOptions } from './receiver.js'
export { type WebhookKeys, generateWebhookKeyPair, generateWebhookSecret } from './keys.js'
export type { WebhookScheme } from './schemes.js'
export type { WebhookBody } from './signed-bytes.js'
export {
  type WebhookMessage,
  type WebhookSigner,
  type WebhookSignerOptions,
  createWebhookSigner,
} from './signer.js'
export { type WebhookResult, type WebhookVerifier, createWebhookVerifier } from './verifier.js'
