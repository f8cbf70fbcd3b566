import type { Algorithm } from '../../binding/index.js'
import type { Signer } from '../../crypto/provider.js'
import { isPending } from '../../internal/maybe-promise.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import type { WebhookKeys } from './keys.js'
import {
  WEBHOOK_OPTIONS,
  type WebhookOptions,
  readEd25519Keys,
  readOptions,
  requireKeyCount,
} from './options.js'
import { type WebhookBody, requireRawBody, signedBytes } from './signed-bytes.js'

/** What `createWebhookSigner` takes. Give a `secret` or a `privateKey`. */
export interface WebhookSignerOptions extends WebhookOptions {
  /** An Ed25519 key, or several during a rotation. */
  privateKey?: WebhookKeys
}

/** A webhook to sign. */
export interface WebhookMessage {
  /** Names the event in every retry. `standard` requires it, `github` sends it unsigned, and the rest ignore it. */
  id?: string
  body: WebhookBody
}

/** Signs the webhooks that you send. It comes from `createWebhookSigner`. */
export interface WebhookSigner {
  /** Gives the headers for one attempt, with a signature from every key. Sign again for each retry. */
  sign(message: WebhookMessage): Promise<Record<string, string>>
}

const checkOptions = /* @__PURE__ */ optionChecker<WebhookSignerOptions>({
  ...WEBHOOK_OPTIONS,
  privateKey: [],
})
const checkFields = /* @__PURE__ */ optionChecker<WebhookMessage>({
  id: ['msgId', 'messageId'],
  body: ['payload'],
})

/**
 * Makes a signer for the webhooks that you send. It checks its keys at once. It reads no clock, so you can call it at
 * global scope.
 *
 * @example
 * ```ts
 * import { createWebhookSigner } from 'sealwire/webhook'
 *
 * const signer = createWebhookSigner({ secret })
 * const body = JSON.stringify({ type: 'invoice.paid' })
 * await fetch(url, { method: 'POST', body, headers: await signer.sign({ id: 'evt_1', body }) })
 * ```
 */
export function createWebhookSigner(options: WebhookSignerOptions): WebhookSigner {
  checkOptions(options)
  const { scheme, now, importer, hmacs } = readOptions(options)
  const keys: { alg: Algorithm; signer: Signer }[] = hmacs.map((signer) => ({ alg: 'HS256', signer }))
  for (const privateKey of readEd25519Keys(scheme, options?.privateKey))
    keys.push({ alg: 'ED25519', signer: importer.signer({ alg: 'ED25519', privateKey }) })
  requireKeyCount(keys.length, scheme.maxSignatures, 'privateKey')

  return {
    async sign(message) {
      checkFields(message)
      const body = requireRawBody(message?.body)
      if (typeof body === 'string' && !body.isWellFormed())
        throw invalidArgument('body has a lone surrogate: was it cut in the middle of an emoji?')
      const stamp = scheme.stamp(message.id, now())
      const data = signedBytes(scheme.prefix(stamp), body)
      const signing = keys.map(({ signer }) => signer.sign(data))
      const signed = signing.some(isPending) ? await Promise.all(signing) : (signing as Uint8Array[])
      return scheme.write(
        stamp,
        keys.map(({ alg }, index) => ({ alg, bytes: signed[index]! })),
      )
    },
  }
}
