// Opens a connection to a server, in the era that serves its callers best.
import { SealwireError } from '../../errors.js'
import { withDeadline } from '../../internal/deadline.js'
import { Members } from '../../internal/json-members.js'
import { isRecord } from '../../internal/options.js'
import { INITIALIZED } from '../json-rpc.js'
import type { Answer } from './answer.js'
import { GATEWAY_INFO, LEGACY_VERSIONS, MODERN_META, MODERN_VERSION, SERVER_INFO_KEY } from './eras.js'
import { modernHeaders } from './headers.js'
import type { Upstream } from './upstream.js'

export type Era = 'modern' | 'legacy'

export type Capabilities = Record<string, Record<string, unknown> | undefined>

/** What a server said of itself. */
export interface Profile {
  isModern: boolean
  capabilities: Capabilities
  /** As JSON. */
  serverInfo: string
  /** The result of `initialize` or `server/discover`, as JSON. */
  text: string
}

/** How long a server may take over `server/discover` before it is taken to ignore that. */
const PROBE_MS = 1000

const OWN_INTRODUCTION = { protocolVersion: LEGACY_VERSIONS[0], capabilities: {}, clientInfo: GATEWAY_INFO }

const discover = (upstream: Upstream): Promise<Answer> =>
  upstream.request('server/discover', JSON.stringify({ _meta: MODERN_META }), {
    headers: () => modernHeaders('server/discover'),
  })

const offersModern = (answer: Answer | undefined): answer is Answer =>
  [answer?.result?.supportedVersions].flat().includes(MODERN_VERSION)

function profileOf(upstream: Upstream, { text, result }: Answer, isModern: boolean): Profile {
  const members = Members.of(text)
  const serverInfo = members.get('serverInfo') ?? members.child('_meta').get(SERVER_INFO_KEY)
  const capabilities = (isRecord(result!.capabilities) ? result!.capabilities : {}) as Capabilities
  upstream.probe = () => (isModern ? discover(upstream) : upstream.request('ping', undefined))
  upstream.transport.setProtocolVersion?.(isModern ? MODERN_VERSION : String(result!.protocolVersion))
  return { isModern, capabilities, serverInfo: serverInfo ?? JSON.stringify(GATEWAY_INFO), text }
}

/**
 * Tries the later era first, unless `era` says otherwise: a server of both keeps to the one that it is first spoken to
 * in. Gives an era in place of a profile if the server must be started again in that one.
 */
export async function shakeHands(
  upstream: Upstream,
  era: Era | undefined,
  introduction = JSON.stringify(OWN_INTRODUCTION),
): Promise<Profile | Era> {
  await upstream.start()
  let discovered: Answer | undefined
  if (era !== 'legacy') {
    const discovering = discover(upstream).then((answer) => (discovered = answer))
    await (era ? discovering : withDeadline(discovering, PROBE_MS, 'The probe').catch(() => {}))
    if (offersModern(discovered)) return profileOf(upstream, discovered, true)
  }
  if (!upstream.isOpen && upstream.transport.isHttp)
    throw new SealwireError('closed', `The MCP server ${upstream.lastFailure ?? 'is closed'}`)
  const initialized = await upstream.request('initialize', introduction)
  if (initialized.result) {
    // It was only slow to start.
    if (offersModern(discovered)) return 'modern'
    const profile = profileOf(upstream, initialized, false)
    await upstream.notify(INITIALIZED)
    return profile
  }
  // Some servers exit on anything before `initialize`.
  if (era !== 'legacy' && !upstream.isOpen && !upstream.transport.isHttp) return 'legacy'
  if (era === 'legacy' && initialized.isRelayed) discovered = await discover(upstream)
  if (offersModern(discovered)) return profileOf(upstream, discovered, true)
  const reason = (!initialized.isRelayed && upstream.lastFailure) || initialized.error!.message
  throw new SealwireError('closed', `The MCP handshake failed: ${reason}`)
}
