// The gateway's answer to a caller's handshake: what the servers offer, less what cannot reach this caller.
import { Members } from '../../internal/json-members.js'
import { isRecord } from '../../internal/options.js'
import type { Call } from '../json-rpc.js'
import { type Answer, succeed } from './answer.js'
import { GATEWAY_INFO, LEGACY_VERSIONS, MODERN_VERSION, isModern } from './eras.js'
import type { Capabilities, Profile } from './handshake.js'
import type { Policy } from './policy.js'

export interface Reach {
  policy: Policy
  /** Whether the servers are this caller's own. */
  isIsolated: boolean
  /** With a session, notifications can reach the caller outside its calls. */
  sessionId: string | undefined
}

const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks'

/** All that either offers. */
function unite(one: unknown, other: unknown): unknown {
  if (!isRecord(one) || !isRecord(other)) return one || other
  const names = new Set([...Object.keys(one), ...Object.keys(other)])
  return Object.fromEntries([...names].map((name) => [name, unite(one[name], other[name])]))
}

function capabilitiesFor(
  call: Call,
  profiles: Profile[],
  { policy, isIsolated, sessionId }: Reach,
): Capabilities {
  const offered = profiles.map(({ capabilities }) => capabilities as unknown).reduce(unite) as Capabilities
  const { tools, prompts, resources, completions, logging, tasks, extensions, ...others } = offered
  const canHear = isModern(call) ? policy.allowsMethod('subscriptions/listen') : sessionId !== undefined
  const canSubscribe = canHear && (isModern(call) || policy.allowsMethod('resources/subscribe'))
  const heard = (family: string, offer: Capabilities[string]): Capabilities[string] =>
    offer && policy.allowsFamily(family)
      ? {
          ...offer,
          ...(!canHear && { listChanged: undefined }),
          ...(!canSubscribe && { subscribe: undefined }),
        }
      : undefined
  const hasTasks = policy.allowsMethod('tasks/get')
  const sharedExtension = hasTasks && isModern(call) && extensions?.[TASKS_EXTENSION]
  return {
    ...(isIsolated && others),
    tools: heard('tools', tools),
    prompts: heard('prompts', prompts),
    resources: heard('resources', resources),
    completions: policy.allowsFamily('completion') ? completions : undefined,
    logging: isIsolated && policy.allowsFamily('logging') ? logging : undefined,
    tasks: hasTasks && !isModern(call) ? tasks : undefined,
    extensions: isIsolated
      ? extensions
      : sharedExtension
        ? { [TASKS_EXTENSION]: sharedExtension }
        : undefined,
  }
}

export const serverInfoOf = (profiles: Profile[]): string =>
  profiles.length === 1 ? profiles[0]!.serverInfo : JSON.stringify(GATEWAY_INFO)

/** Answers `initialize` or `server/discover`. */
export function introduce(call: Call, profiles: Profile[], reach: Reach): Answer {
  const isDiscovery = call.method === 'server/discover'
  const [first] = profiles as [Profile]
  const isDirect = profiles.length === 1 && first.isModern === isDiscovery
  const result = isDirect ? Members.of(first.text) : new Members()
  const instructions = profiles.flatMap(({ text }) => Members.of(text).value('instructions') ?? [])
  if (!isDirect && instructions.length > 0) result.put('instructions', instructions.join('\n\n'))
  result.put('capabilities', capabilitiesFor(call, profiles, reach))
  if (isDiscovery) return succeed(result.put('supportedVersions', [MODERN_VERSION]))
  const asked = LEGACY_VERSIONS.find((known) => known === call.params?.protocolVersion)
  if (!isDirect || !reach.isIsolated) result.put('protocolVersion', asked ?? LEGACY_VERSIONS[0])
  return succeed(result.set('serverInfo', serverInfoOf(profiles)))
}
