// The keys and the signature checks of the proxy in front of a service.
import type { RequestListener } from 'node:http'
import type { ErrorHook } from '../../internal/options.js'
import { indexOwners } from '../../keys/key-owners.js'
import { createReceiver } from '../../messaging/receiver.js'
import { createSender } from '../../messaging/sender.js'
import type { Telemetry } from '../../messaging/telemetry.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import { createMemoryReplayStore } from '../../replay/memory-store.js'
import type { ReplayStore } from '../../replay/store.js'
import { nodeHandler } from '../../transports/http/index.js'
import { rfc9421 } from '../../transports/http/rfc9421/index.js'
import { checkCallAudit } from '../audit.js'
import { MAX_TTL_MS, privateKeyWarnings } from '../parties.js'
import { writeWarnings } from '../write-check.js'
import type { ServiceConfig } from './config.js'
import { type ServiceParties, grantsOf, loadServiceParties, ownersOf } from '../delegation.js'
import type { SideSummary } from './side.js'

interface GuardParts {
  replayCache: ReplayStore
  telemetry?: Telemetry
  onError?: ErrorHook
}

/** Gives `handler` the verified requests, and signs its responses. Throws on a bad key or setting. */
export function createGuard(
  config: ServiceConfig,
  parties: ServiceParties,
  { replayCache, telemetry, onError }: GuardParts,
  handler: RequestListener,
): RequestListener {
  const { origin, maxBodyBytes, maxResponseBytes, streamUploads } = config
  const { id, key, senderKeys: keys } = parties
  const schemes = config.schemes.map((name) => (name === 'rfc9421' ? rfc9421({ origin }) : name))
  const crypto = nodeCrypto
  const sender = createSender({ id, key, crypto })
  const receiver = createReceiver({ id, keys, replayCache, maxTtlMs: MAX_TTL_MS, crypto, telemetry })
  const grants = grantsOf(parties)
  return nodeHandler(
    { sender, receiver, schemes, grants, maxBodyBytes, maxResponseBytes, streamUploads, onError },
    handler,
  )
}

function rfc9421Warnings({ origin }: ServiceConfig, { senderKeys }: ServiceParties): string[] {
  const ownersOfId = indexOwners(senderKeys)
  const warnings = [...new Set(senderKeys.map(({ keyId }) => keyId))]
    .filter((keyId) => ownersOfId(keyId!)!.size > 1)
    .map((keyId) => `Several callers have the keyId ${keyId}, so none can use it with RFC 9421`)
  return origin ? warnings : ['Without origin, RFC 9421 works only for a loopback address', ...warnings]
}

export async function summariseService(config: ServiceConfig): Promise<SideSummary> {
  const parties = await loadServiceParties(config)
  // Only for its checks.
  createGuard(config, parties, { replayCache: createMemoryReplayStore() }, () => {})
  await checkCallAudit(config)
  const { routes, upstream } = config
  const peers = ownersOf(parties.callerKeys)
  const grants = parties.grants && { roots: parties.grants.roots, delegates: parties.grants.delegates }
  // Not an error, or a reload that removes a caller would fail while a route still names it.
  const warnings = routes.flatMap(({ path, senders = [] }) =>
    senders
      .filter((id) => !peers.includes(id) && !grants?.delegates.includes(id))
      .map((id) => `The route ${path} names ${id}, who is no caller`),
  )
  warnings.push(...privateKeyWarnings(config, parties), ...writeWarnings(config))
  if (config.schemes.includes('rfc9421')) warnings.push(...rfc9421Warnings(config, parties))
  if (config.replayStore === 'memory') warnings.push('After a restart, recent requests can be replayed')
  return { id: parties.id, forwardsTo: upstream, peers, routes, warnings, ...(grants && { grants }) }
}
