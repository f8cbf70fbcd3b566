// One reading of a gateway's configuration: its keys, its callers and their rights.
import { Fault } from '../../internal/fault.js'
import { andThen } from '../../internal/maybe-promise.js'
import { fingerprintKey } from '../../keys/fingerprint.js'
import { KeyIndex } from '../../keys/key-index.js'
import { type Denial, clip, deny } from '../../mcp/gateway/answer.js'
import type { Authority } from '../../mcp/gateway/authority.js'
import { NOT_AUTHORIZED } from '../../mcp/json-rpc.js'
import { createReceiver } from '../../messaging/receiver.js'
import type { Telemetry } from '../../messaging/telemetry.js'
import { loadSigningKey } from '../../platform/node/key-files.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import type { GatewayConfig } from '../config.js'
import { type ServiceParties, grantsOf, loadServiceParties } from '../delegation.js'
import type { Log } from '../log.js'
import { MAX_TTL_MS, checkSecrets } from '../parties.js'
import type { OpenStore } from '../stores.js'
import { pinChecker, readPins } from './pins.js'
import { CallerPolicies, settingsByCaller, settingsOf } from './rights.js'
import { signerChooser } from './signers.js'

export interface AuthorityParts {
  replay: OpenStore
  hasSessions: boolean
  log: Log
  telemetry?: Telemetry
}

export interface FileAuthority extends Authority {
  config: GatewayConfig
  parties: ServiceParties
  policies: Map<string, CallerPolicies>
}

const UNLISTED = deny('not_authorized', NOT_AUTHORIZED, 'The caller is no longer listed')
const NO_GRANTS = deny('invalid_grant', NOT_AUTHORIZED, 'This gateway takes no grants')

async function loadSigners(
  config: GatewayConfig,
  parties: ServiceParties,
  log: Log,
): Promise<Authority['senderFor']> {
  const previous = await Promise.all((config.previousKeys ?? []).map(loadSigningKey))
  for (const key of previous) checkSecrets({ ...parties, callerKeys: parties.senderKeys, key })
  const choose = await signerChooser(parties.id, [parties.key, ...previous])
  const toldAtMs = new Map<string, number>()
  return (recipient, trustedKeys) => {
    const { sender, isPrevious } = choose(trustedKeys)
    if (isPrevious && Date.now() - (toldAtMs.get(recipient) ?? 0) > 60_000) {
      toldAtMs.set(recipient, Date.now())
      const message = "It still needs one of previousKeys. Give it the gateway's new public key"
      log.add({ level: 'warn', event: 'previous_key', sender: recipient, message })
    }
    return sender
  }
}

export async function loadAuthority(config: GatewayConfig, parts: AuthorityParts): Promise<FileAuthority> {
  const { replay, hasSessions, log, telemetry } = parts
  const parties = await loadServiceParties(config)
  const { id, senderKeys: keys, grants: trusted } = parties
  const crypto = nodeCrypto
  const limits = { maxBytes: config.maxBytes, maxTtlMs: MAX_TTL_MS }
  const receiver = createReceiver({ id, keys, replayCache: replay.store, ...limits, crypto, telemetry })
  const grants = grantsOf(parties)

  const isApproved =
    config.pinnedTools === undefined
      ? undefined
      : pinChecker(await readPins(config.pinnedTools), (tool, problem) => {
          const message = `Tool '${clip(tool)}' ${problem}. Look at it with --check, approve it with --approve, and reload`
          log.add({ level: 'warn', event: 'tool_withheld', message })
        })
  const ruleParts = { gatewayId: id, hasSessions, rateLimiter: replay.rateLimiter, isApproved }
  const usual = new CallerPolicies(config, settingsOf(config), ruleParts)
  const policies = new Map(trusted?.delegates.map((delegate) => [delegate, usual]))
  for (const [sender, settings] of settingsByCaller(config, parties))
    policies.set(sender, new CallerPolicies(config, settings, ruleParts))
  const credentials = new KeyIndex<(typeof keys)[number] & { credential: string }>()
  for (const key of keys) credentials.add(key.sender, { ...key, credential: await fingerprintKey(key) })

  return {
    config,
    parties,
    policies,
    receiver,
    senderFor: await loadSigners(config, parties, log),
    rightsOf(identity) {
      const { sender: subject, grant: shown } = identity
      const credential = credentials.find(subject, identity)?.credential
      if (credential === undefined) return UNLISTED
      const policy = policies.get(subject)!
      if (!grants) return shown === undefined ? { policy: policy.own, credential } : NO_GRANTS
      const text = shown === undefined || typeof shown === 'string' ? shown : ''
      return andThen(grants.admit(receiver, { text, subject, path: null, method: undefined }), (grant) => {
        if (grant instanceof Fault) return deny(grant.code as Denial, NOT_AUTHORIZED, grant.message)
        return { policy: grant ? policy.under(grant) : policy.own, credential, grant }
      })
    },
  }
}
