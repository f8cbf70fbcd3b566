// The keys and the signature checks of the proxy in front of a service.
import type { RequestListener } from 'node:http'
import type { ErrorHook } from '../../internal/options.js'
import { createReceiver } from '../../messaging/receiver.js'
import { createSender } from '../../messaging/sender.js'
import type { Telemetry } from '../../messaging/telemetry.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import { createMemoryReplayStore } from '../../replay/memory-store.js'
import type { ReplayStore } from '../../replay/store.js'
import { nodeHandler } from '../../transports/http/index.js'
import { MAX_TTL_MS, type Parties, loadParties } from '../parties.js'
import type { ServiceConfig } from './config.js'
import type { SideSummary } from './side.js'

interface GuardParts {
  replayCache: ReplayStore
  telemetry?: Telemetry
  onError?: ErrorHook
}

/** Gives `handler` the verified requests, and signs its responses. Throws on a bad key or setting. */
export function createGuard(
  { maxBodyBytes, maxResponseBytes, streamUploads }: ServiceConfig,
  { id, key, callerKeys: keys }: Parties,
  { replayCache, telemetry, onError }: GuardParts,
  handler: RequestListener,
): RequestListener {
  const crypto = nodeCrypto
  const sender = createSender({ id, key, crypto })
  const receiver = createReceiver({ id, keys, replayCache, maxTtlMs: MAX_TTL_MS, crypto, telemetry })
  return nodeHandler({ sender, receiver, maxBodyBytes, maxResponseBytes, streamUploads, onError }, handler)
}

export async function summariseService(config: ServiceConfig): Promise<SideSummary> {
  const parties = await loadParties(config)
  // Only for its checks.
  createGuard(config, parties, { replayCache: createMemoryReplayStore() }, () => {})
  const { routes, upstream } = config
  const peers = [...new Set(parties.callerKeys.map(({ sender }) => sender))]
  // Not an error, or a reload that removes a caller would fail while a route still names it.
  const warnings = routes.flatMap(({ path, senders = [] }) =>
    senders
      .filter((id) => !peers.includes(id))
      .map((id) => `The route ${path} names ${id}, who is no caller`),
  )
  if (config.replayStore === 'memory') warnings.push('After a restart, recent requests can be replayed')
  return { id: parties.id, forwardsTo: upstream, peers, routes, warnings }
}
