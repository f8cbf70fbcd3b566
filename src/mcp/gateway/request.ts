// A caller's request once the policy has allowed it, and how it is passed to one server.
import { Members } from '../../internal/json-members.js'
import { randomHex } from '../../internal/random.js'
import { type Call, PROGRESS, RESERVED_PREFIX, isRequest } from '../json-rpc.js'
import { OWN_PREFIX } from '../sessions.js'
import { type Answer, EMPTY } from './answer.js'
import type { Access } from './authority.js'
import type { Reach } from './capabilities.js'
import type { Item } from './catalog.js'
import type { Watcher } from './changes.js'
import { MODERN_META, isModern } from './eras.js'
import { modernHeaders } from './headers.js'
import type { PolicyContext } from './policy.js'
import type { Connection } from './server.js'
import type { Stop } from './stop.js'
import { SUBSCRIPTION_KEY } from './upstream.js'

export interface CallerRequest extends Reach {
  call: Call
  /** The call's `params`, as the caller wrote them. */
  params: string | undefined
  context: PolicyContext
  /** A request that lasts must go by this, whose policy a reload replaces. */
  access: Access
  stop: Stop
  /** The caller's session, if it is listening here. */
  watcher: Watcher | undefined
  /** Sends a notification ahead of the answer. */
  notify(method: string, params: Members): void
}

export interface Forwarding {
  /** The tool or prompt that the request names, which may have another name at its server. */
  item?: Item | undefined
  /** Gets the notifications that came on the request's own stream, and says whether it took them. */
  onNotification?(call: Call, params: Members): boolean
}

/** These name another caller's task or subscription, if a caller wants them to. */
const UNSHAREABLE_META = [`${RESERVED_PREFIX}related-task`, SUBSCRIPTION_KEY]

function metaFor(request: CallerRequest, meta: Members, toModern: boolean): Members {
  const { call, isIsolated, context } = request
  const keepsReserved = toModern ? isModern(call) : isIsolated && !isModern(call)
  for (const key of meta.keys()) {
    const isReserved = key.startsWith(RESERVED_PREFIX)
    const isKept = isReserved && keepsReserved && (isIsolated || !UNSHAREABLE_META.includes(key))
    if (key.startsWith(OWN_PREFIX) || (isReserved && !isKept)) meta.delete(key)
  }
  if (toModern) {
    for (const [key, value] of Object.entries(MODERN_META)) if (!meta.has(key)) meta.put(key, value)
    request.policy.limitCapabilities(meta, `${RESERVED_PREFIX}clientCapabilities`)
  }
  return meta.put(`${OWN_PREFIX}sender`, context.sender).put(`${OWN_PREFIX}onBehalfOf`, context.onBehalfOf)
}

export async function forward(
  request: CallerRequest,
  { upstream, profile }: Connection,
  { item, onNotification }: Forwarding = {},
): Promise<Answer> {
  const { call, isIsolated, stop, policy } = request
  const params = Members.of(request.params)
  const meta = metaFor(request, params.child('_meta'), profile.isModern)
  const ownToken = meta.get('progressToken')
  // On a shared server it is random, so that no caller can name another's.
  const progressToken = ownToken && (isIsolated ? call.params!._meta!.progressToken : randomHex(12))
  if (!isIsolated) meta.put('progressToken', progressToken)
  params.put('_meta', meta)
  if (!profile.capabilities.tasks || !policy.allowsMethod('tasks/get')) params.delete('task')
  if (item && call.method === 'completion/complete')
    params.put('ref', params.child('ref').put('name', item.ownName))
  else if (item && item.ownName !== call.params!.name) params.put('name', item.ownName)
  if (!isRequest(call)) return upstream.notify(call.method, String(params)).then(() => EMPTY)

  const routed = (): Call['params'] => ({ ...call.params, ...(item && { name: item.ownName }) })
  return upstream.request(call.method, String(params), {
    stop,
    progressToken,
    headers: profile.isModern ? () => modernHeaders(call.method, routed(), item?.text) : undefined,
    onNotification(notice, told) {
      if (notice.method === PROGRESS) request.notify(PROGRESS, told.set('progressToken', ownToken!))
      else if (!onNotification?.(notice, told)) request.notify(notice.method, told)
    },
  })
}
