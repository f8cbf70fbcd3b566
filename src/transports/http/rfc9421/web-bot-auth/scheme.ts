import { optionChecker } from '../../../../internal/option-names.js'
import { invalidArgument } from '../../../../internal/options.js'
import type { HttpScheme } from '../../scheme.js'
import { adviceFor, proveRequest } from '../requests.js'
import { DEFAULT_LABEL } from '../sign.js'
import { type AgentOptions, agentSigner } from './agent-signer.js'
import { type AgentVerifierOptions, agentProfiles } from './agent-verifier.js'
import { TAG } from './agent.js'
import { coveredMember } from './signature-agent.js'

/** What `webBotAuth` takes. Give `agent` to sign, or `agents` to verify. */
export interface WebBotAuthOptions extends AgentOptions, AgentVerifierOptions {}

const checkOptions = /* @__PURE__ */ optionChecker<WebBotAuthOptions>({
  agent: ['signatureAgent', 'directory'],
  form: ['format'],
  agents: ['allowedAgents', 'trustedAgents', 'hosts'],
  origin: ['host', 'authority', 'baseUrl', 'url'],
  maxAgeMs: ['ttlMs', 'tolerance'],
  maxReuseMs: ['reuseMs'],
  timeoutMs: [],
  fetch: ['fetchImpl'],
  lookup: ['resolve', 'dns'],
  onError: [],
})

function needsAgent(): never {
  throw invalidArgument("To sign, name yourself: webBotAuth({ agent: 'https://agent.example' })")
}

function needsAgents(): never {
  throw invalidArgument(
    "To verify, list whom you accept: webBotAuth({ agents: ['https://agent.example'], origin })",
  )
}

/**
 * Makes a scheme for `sealwire/http` that speaks Web Bot Auth. An agent signs with a key that it publishes, and a
 * server fetches that key. A signature may leave out the method, the path and the body, so look at `bound` in the
 * result.
 *
 * @example
 * ```ts
 * import { createSignedFetch, expressMiddleware } from 'sealwire/http'
 * import { webBotAuth } from 'sealwire/rfc9421'
 *
 * // On the agent:
 * const signedFetch = createSignedFetch({ sender, scheme: webBotAuth({ agent: 'https://agent.example' }) })
 * // On the server:
 * const scheme = webBotAuth({ agents: ['https://agent.example'], origin: 'https://shop.example' })
 * const middleware = expressMiddleware({ receiver, schemes: [scheme] })
 * ```
 */
export function webBotAuth(options: WebBotAuthOptions): HttpScheme {
  checkOptions(options)
  const { agent, agents } = options ?? {}
  if (agent === undefined && agents === undefined)
    throw invalidArgument('webBotAuth needs agent to sign, or agents to verify')
  const profileFor = agents === undefined ? needsAgents : agentProfiles(options)
  return {
    name: TAG,
    sign: agent === undefined ? needsAgent : agentSigner(options),
    prepare: profileFor,
    prove: (receiver, task) => proveRequest(profileFor(receiver), receiver, task),
    advise(rejection) {
      const advice = adviceFor(rejection, DEFAULT_LABEL, ['@authority', coveredMember(DEFAULT_LABEL)], TAG)
      return { ...advice, headers: { 'accept-signature': `${advice.headers!['accept-signature']};expires` } }
    },
  }
}
