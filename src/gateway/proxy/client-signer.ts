// The keys and the signed fetch of the proxy beside a client.
import { readTextFile } from '../../internal/node-files.js'
import { invalidArgument } from '../../internal/options.js'
import { createReceiver } from '../../messaging/receiver.js'
import { createSender } from '../../messaging/sender.js'
import type { Telemetry } from '../../messaging/telemetry.js'
import { loadSigningKey, loadVerificationKey } from '../../platform/node/key-files.js'
import { nodeCrypto } from '../../platform/node/node-crypto.js'
import { type Grant, inspectGrant } from '../../protocols/delegation/index.js'
import { createMemoryReplayStore } from '../../replay/memory-store.js'
import { type SignedFetch, createSignedFetch } from '../../transports/http/index.js'
import { rfc9421 } from '../../transports/http/rfc9421/index.js'
import { ownerOf } from '../parties.js'
import type { ClientConfig } from './config.js'
import { plainFetch } from './plain-fetch.js'
import type { SideSummary } from './side.js'

export interface Signer {
  id: string
  recipient: string
  config: ClientConfig
  signedFetch: SignedFetch
  grant: Grant | undefined
}

async function loadGrant(file: string, id: string): Promise<{ text: string; grant: Grant }> {
  const text = await readTextFile(file)
  const result = inspectGrant(text)
  if (!result.ok) throw invalidArgument(`${file}: ${result.message}`)
  const subject = result.grant.subjects.at(-1)
  if (subject !== id) throw invalidArgument(`${file} is a grant for ${subject}, and this client is ${id}`)
  return { text, grant: result.grant }
}

export async function loadSigner(config: ClientConfig, telemetry?: Telemetry): Promise<Signer> {
  const { service, maxResponseBytes, streamUploads } = config
  const key = await loadSigningKey(config.key)
  const id = ownerOf(key, config.id, 'id')
  const loaded = await Promise.all(service.keys.map((source) => loadVerificationKey(source)))
  const keys = loaded.map((found) => ({ ...found, sender: ownerOf(found, service.id, 'service.id') }))
  const recipient = keys[0]!.sender
  if (keys.some(({ sender }) => sender !== recipient))
    throw invalidArgument('service.keys have different owners: set service.id')
  if (recipient === id) throw invalidArgument("The service has this client's own id: set id or service.id")
  const carried = config.grant && (await loadGrant(config.grant.file, id))
  const crypto = nodeCrypto
  const sender = createSender({ id, key, crypto })
  // Memory is enough: a response is accepted only for a request that this process made.
  const receiver = createReceiver({ id, keys, replayCache: createMemoryReplayStore(), crypto, telemetry })
  const scheme = config.scheme === 'rfc9421' ? rfc9421() : config.scheme
  const signedFetch = createSignedFetch({
    sender,
    receiver,
    recipient,
    scheme,
    grant: carried?.text,
    maxResponseBytes,
    streamUploads,
    fetch: plainFetch,
  })
  return { id, recipient, config, signedFetch, grant: carried?.grant }
}

export async function summariseClient(config: ClientConfig): Promise<SideSummary> {
  const { id, recipient, grant } = await loadSigner(config)
  const warnings = grant && grant.expiresAtMs <= Date.now() ? ['The grant has expired'] : []
  return {
    id,
    forwardsTo: config.service.url,
    peers: [recipient],
    routes: [],
    warnings,
    ...(grant && { grant }),
  }
}
