import { type Receiver, receiverSettings } from '../../../../binding/index.js'
import { requireTimeout } from '../../../../internal/deadline.js'
import { Fault, malformed } from '../../../../internal/fault.js'
import { MAX_TTL_MS } from '../../../../internal/limits.js'
import {
  type ErrorHook,
  invalidArgument,
  optionalFunction,
  requireInteger,
} from '../../../../internal/options.js'
import { mayHaveBody } from '../../messages.js'
import { coverageFault } from '../coverage.js'
import { requireOrigins } from '../origins.js'
import type { Profile } from '../requests.js'
import { type Rfc9421Options, requireMaxAge } from '../scheme.js'
import { TAG, requireAgent } from './agent.js'
import { DirectoryCache, MAX_AGENTS } from './directory-cache.js'
import { type Fetch, type Lookup, hasPublicName, plainFetch, publicFetch } from './public-hosts.js'
import { AGENT_HEADER, readAgent } from './signature-agent.js'

export interface AgentVerifierOptions extends Pick<Rfc9421Options, 'origin' | 'maxAgeMs'> {
  /** To verify: the agents whose keys may be fetched. With `'any-public-host'`, anyone who has a domain can pass. */
  agents?: readonly string[] | 'any-public-host'
  /** How long a signature without a nonce may be reused for GET and HEAD. Default one day; 0 forbids it. */
  maxReuseMs?: number
  /** For fetching a directory, body included. Default 5 seconds. */
  timeoutMs?: number
  fetch?: Fetch
  /** Gives a host's addresses, which must all be public. If you pass it, listed agents are checked too. */
  lookup?: Lookup
  /** Hears why a directory could not be fetched. */
  onError?: ErrorHook
}

const DEFAULT_TIMEOUT_MS = 5000
const REUSE_RANGE = { min: 0, max: 366 * MAX_TTL_MS, unit: 'milliseconds' }

function requireListed(agents: unknown): (url: string) => boolean {
  if (!Array.isArray(agents) || agents.length === 0 || agents.length > MAX_AGENTS)
    throw invalidArgument(
      `agents must list 1 to ${MAX_AGENTS} agents, such as ['https://agent.example'], or be 'any-public-host'`,
    )
  const urls = new Set(agents.map((agent) => requireAgent('Each of agents', agent).url))
  return (url) => urls.has(url)
}

/** All receivers share one profile and its cache of directories, which runs on the first one's clock. */
export function agentProfiles(options: AgentVerifierOptions): (receiver: Receiver) => Profile {
  const isOpen = options.agents === 'any-public-host'
  const isAllowed = isOpen ? hasPublicName : requireListed(options.agents)
  const origins = requireOrigins(options.origin)
  const maxAgeMs = requireMaxAge(options.maxAgeMs)
  const maxReuseMs = requireInteger('maxReuseMs', options.maxReuseMs ?? MAX_TTL_MS, REUSE_RANGE)
  const timeoutMs = requireTimeout(options.timeoutMs ?? DEFAULT_TIMEOUT_MS)
  const onError = optionalFunction('onError', options.onError)
  const lookup = optionalFunction('lookup', options.lookup)
  const given = optionalFunction('fetch', options.fetch)
  const fetch = isOpen || lookup ? publicFetch(given, lookup) : (given ?? plainFetch)

  const profileOver = (directories: DirectoryCache): Profile => ({
    origins,
    maxAgeMs,
    reuseMs: (method) => (mayHaveBody(method) ? 0 : maxReuseMs),
    allowsUnsignedBody: true,
    applies: ({ parameters }) => parameters.get('tag') === TAG,
    check: ({ components, parameters }) =>
      coverageFault(components, ['@authority']) ??
      (parameters.has('expires') ? undefined : malformed('A Web Bot Auth signature needs expires')),

    async findKey({ keyId, algs }, signature, message) {
      const agent = readAgent(message.field(AGENT_HEADER), signature)
      if (agent instanceof Fault) return agent
      if (!isAllowed(agent.url))
        return new Fault('unknown_key', 'The option agents does not allow this agent')
      const key = await directories.find(agent.url, keyId)
      if (key instanceof Fault) return key
      if (algs.includes(key.alg)) return { sender: agent.id, alg: key.alg, verifier: key.verifier }
      return new Fault('unknown_key', "The agent's key is of another algorithm")
    },
  })

  let profile: Profile | undefined
  return (receiver) => {
    const { now, crypto } = receiverSettings(receiver)
    return (profile ??= profileOver(new DirectoryCache({ isOpen, fetch, timeoutMs, onError, now, crypto })))
  }
}
