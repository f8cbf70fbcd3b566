import { optionChecker } from '../../../../internal/option-names.js'
import { invalidArgument } from '../../../../internal/options.js'
import type { HttpScheme } from '../../scheme.js'
import { adviceFor, proveRequest } from '../requests.js'
import { DEFAULT_LABEL } from '../sign.js'
import { type AgentOptions, agentSigner } from './agent-signer.js'
import { type AgentVerifierOptions, agentProfiles } from './agent-verifier.js'
import { TAG } from './agent.js'
import { coveredMember } from './signature-agent.js'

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
 * Web Bot Auth, as a scheme for `sealwire/http`. An agent signs with a key that it publishes, and a server fetches
 * that key. A signature may leave out the method, the path and the body, so look at `bound` in the result.
 *
 * @example
 * const signedFetch = createSignedFetch({ sender, scheme: webBotAuth({ agent: 'https://agent.example' }) })
 * const scheme = webBotAuth({ agents: ['https://agent.example'], origin: 'https://shop.example' })
 * app.use(expressMiddleware({ receiver, schemes: [scheme] }))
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
