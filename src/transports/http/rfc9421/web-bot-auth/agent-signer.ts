import { senderSettings, thumbprintKeyOf } from '../../../../binding/index.js'
import { encodeBase64 } from '../../../../internal/base64.js'
import { invalidArgument } from '../../../../internal/options.js'
import { randomBytes } from '../../../../internal/random.js'
import type { SigningScheme } from '../../scheme.js'
import { requestLine } from '../coverage.js'
import { sentMessage } from '../origins.js'
import { signRequest } from '../requests.js'
import { DEFAULT_LABEL, freeLabel } from '../sign.js'
import { KEY_DIRECTORY_PATH, TAG, requireAgent } from './agent.js'
import { AGENT_FORMS, AGENT_HEADER, type AgentForm, coveredMember, writeAgent } from './signature-agent.js'

export interface AgentOptions {
  /** To sign: your origin, such as `https://agent.example`, or the URL of your keys if they are not at the well-known path. */
  agent?: string
  /** How `Signature-Agent` is written. Default: `'string'` for an origin, and otherwise `'url'`. */
  form?: AgentForm
}

/** The length that Cloudflare's library expects. */
const NONCE_BYTES = 64

export function agentSigner(options: AgentOptions): SigningScheme['sign'] {
  const agent = requireAgent('agent', options.agent)
  const isOrigin = agent.url === agent.id + KEY_DIRECTORY_PATH
  const { form = isOrigin ? 'string' : 'url' } = options
  if (!AGENT_FORMS.includes(form)) throw invalidArgument("form must be 'string', 'dictionary' or 'url'")
  if (!isOrigin && form !== 'url') throw invalidArgument("An agent with a path needs the form 'url'")

  return async (sender, request, task) => {
    const nowMs = senderSettings(sender).now()
    const key = await thumbprintKeyOf(sender, nowMs)
    const message = sentMessage(request)
    const label = freeLabel(message, DEFAULT_LABEL, key.keyId)
    return signRequest(sender, request, task, {
      key,
      label,
      nowMs,
      nonce: encodeBase64(randomBytes(NONCE_BYTES)),
      tag: TAG,
      digest: 'sha-256',
      // Cloudflare's library gets `@query` wrong when there is no query.
      requestLine: requestLine(message.target),
      components: [form === 'string' ? AGENT_HEADER : coveredMember(label)],
      headers: { [AGENT_HEADER]: writeAgent(agent, form, label, message.field(AGENT_HEADER)) },
    })
  }
}
