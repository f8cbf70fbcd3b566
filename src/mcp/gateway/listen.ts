// `subscriptions/listen`, the later era's one request for all changes. The gateway serves it itself.
import { Members } from '../../internal/json-members.js'
import { isRecord } from '../../internal/options.js'
import { type Call, INVALID_PARAMS, idOf } from '../json-rpc.js'
import { type Answer, EMPTY, fail, succeed } from './answer.js'
import { type Changes, LIST_FAMILIES, RESOURCE_UPDATED, type Watcher, listChanged } from './changes.js'
import type { Profile } from './handshake.js'
import type { CallerRequest } from './request.js'
import { SUBSCRIPTION_KEY } from './upstream.js'

export const SUBSCRIPTIONS = 'subscriptions/listen'

/** It acknowledges only what a server offers and the policy allows, and lasts until it is stopped. */
export async function serveSubscriptions(
  request: CallerRequest,
  profiles: Profile[],
  changes: Changes,
  subscribe: (watcher: Watcher, uri: string) => Promise<Answer>,
): Promise<Answer> {
  const { call, context, stop } = request
  const filter = call.params?.notifications
  if (!isRecord(filter)) return fail(INVALID_PARAMS, 'notifications must be an object')
  const offers = (family: string, feature: string): boolean =>
    request.policy.allowsFamily(family) &&
    profiles.some(({ capabilities }) => capabilities[family]?.[feature])
  const families = LIST_FAMILIES.filter(
    (name) => filter[`${name}ListChanged`] === true && offers(name, 'listChanged'),
  )
  const stamped = (params: Members): Members =>
    new Members(params).put('_meta', params.child('_meta').put(SUBSCRIPTION_KEY, idOf(call)))
  const isWanted = ({ method, params }: Call): boolean =>
    method === RESOURCE_UPDATED
      ? request.access.rights.policy.allows('resource', params?.uri, context)
      : families.some((family) => method === listChanged(family))

  // Nothing may come before the acknowledgement.
  let isAcknowledged = false
  const watcher: Watcher = {
    notice: (notice, params) =>
      isAcknowledged && isWanted(notice) && request.notify(notice.method, stamped(params)),
  }
  changes.add(watcher)
  try {
    const uris: string[] = []
    const asked: unknown[] = offers('resources', 'subscribe')
      ? [filter.resourceSubscriptions ?? []].flat()
      : []
    for (const uri of asked)
      if (
        !stop.answer &&
        request.policy.allows('resource', uri, context) &&
        (await subscribe(watcher, uri)).result
      )
        uris.push(uri)
    const agreed = new Members(families.map((family) => [`${family}ListChanged`, 'true']))
    agreed.put('resourceSubscriptions', uris.length > 0 ? uris : undefined)
    request.notify(
      'notifications/subscriptions/acknowledged',
      stamped(new Members().put('notifications', agreed)),
    )
    isAcknowledged = true
    const answer = await stop.stopped
    return answer === EMPTY ? succeed(stamped(new Members())) : answer
  } finally {
    changes.remove(watcher)
  }
}
