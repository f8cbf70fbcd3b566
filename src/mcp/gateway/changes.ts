// Tells callers that a list or a resource has changed. The gateway subscribes once at each server, in that server's
// era, and passes a change on to those who asked for it, in theirs.
import { sleep } from '../../internal/deadline.js'
import { Members } from '../../internal/json-members.js'
import { type Call, RATE_LIMITED } from '../json-rpc.js'
import { type Answer, CALL_CANCELLED, EMPTY, deny } from './answer.js'
import { type Connection, type Server, ask } from './server.js'
import { Stop } from './stop.js'
import { SUBSCRIPTION_KEY } from './upstream.js'

export const LIST_FAMILIES = ['tools', 'prompts', 'resources'] as const
export type ListFamily = (typeof LIST_FAMILIES)[number]

export const RESOURCE_UPDATED = 'notifications/resources/updated'
export const listChanged = (family: ListFamily): string => `notifications/${family}/list_changed`

export interface Watcher {
  /** Gets every change of a list, and those of the resources that it has subscribed to. */
  notice(call: Call, params: Members): void
}

interface Subscription {
  server: Server
  watchers: Set<Watcher>
  /** Ends it at a server of the later era. */
  stop: Stop | undefined
}

const MAX_URIS = 1024
const MAX_URI_LENGTH = 8192
const RETRY_MS = 1000
const TOO_MANY = /* @__PURE__ */ deny(
  'busy',
  RATE_LIMITED,
  `A client may subscribe to ${MAX_URIS} resources, of ${MAX_URI_LENGTH} characters each`,
)

export class Changes {
  readonly #onListChanged: (server: Server) => void
  /** With the URIs that each has subscribed to. */
  readonly #watchers = new Map<Watcher, Set<string>>()
  readonly #subscriptions = new Map<string, Subscription>()
  readonly #listStops = new Map<Server, Stop>()

  constructor(onListChanged: (server: Server) => void) {
    this.#onListChanged = onListChanged
  }

  add(watcher: Watcher): void {
    this.#watchers.set(watcher, new Set())
  }

  remove(watcher: Watcher): void {
    for (const uri of this.#watchers.get(watcher) ?? []) this.unsubscribe(watcher, uri)
    this.#watchers.delete(watcher)
  }

  /** `forward` passes the caller's own request to a server of the earlier era, which may refuse it. */
  async subscribe(
    watcher: Watcher,
    uri: string,
    server: Server,
    forward: (connection: Connection) => Promise<Answer>,
  ): Promise<Answer> {
    const uris = this.#watchers.get(watcher)
    if (!uris) return CALL_CANCELLED
    if ((uris.size >= MAX_URIS && !uris.has(uri)) || uri.length > MAX_URI_LENGTH) return TOO_MANY
    return server.use(async (connection) => {
      if (!this.#watchers.has(watcher)) return CALL_CANCELLED
      // It is entered first, since an update may come right behind the answer.
      const subscription = this.#subscriptions.get(uri) ?? { server, watchers: new Set(), stop: undefined }
      this.#subscriptions.set(uri, subscription)
      subscription.watchers.add(watcher)
      uris.add(uri)
      const answer = await (connection.profile.isModern
        ? subscription.stop
          ? EMPTY
          : this.#listen(
              server,
              connection,
              { resourceSubscriptions: [uri] },
              (subscription.stop = new Stop()),
            )
        : forward(connection))
      if (answer.error) this.unsubscribe(watcher, uri)
      return answer
    })
  }

  unsubscribe(watcher: Watcher, uri: string): void {
    const subscription = this.#subscriptions.get(uri)
    this.#watchers.get(watcher)?.delete(uri)
    if (!subscription?.watchers.delete(watcher) || subscription.watchers.size > 0) return
    this.#subscriptions.delete(uri)
    subscription.stop?.request(CALL_CANCELLED)
    const { current } = subscription.server
    if (current && !current.profile.isModern) void ask(current, 'resources/unsubscribe', { uri })
  }

  /** Subscribes on a new connection. After a restart, any list may have changed. */
  resume(server: Server, connection: Connection, isRestart: boolean): void {
    const { isModern, capabilities } = connection.profile
    const families = LIST_FAMILIES.filter((family) => capabilities[family]?.listChanged)
    if (isModern && families.length > 0) {
      const stop = new Stop()
      this.#listStops.set(server, stop)
      const filter = Object.fromEntries(families.map((family) => [`${family}ListChanged`, true]))
      void this.#listen(server, connection, filter, stop)
    }
    for (const [uri, subscription] of this.#subscriptions) {
      if (subscription.server !== server) continue
      if (!isModern) void ask(connection, 'resources/subscribe', { uri })
      else
        void this.#listen(
          server,
          connection,
          { resourceSubscriptions: [uri] },
          (subscription.stop = new Stop()),
        )
    }
    for (const family of isRestart ? LIST_FAMILIES : [])
      if (capabilities[family]) this.take(server, { jsonrpc: '2.0', method: listChanged(family) })
  }

  /** Ends what was asked of a connection that is lost, so that it can close. */
  suspend(server: Server): void {
    this.#listStops.get(server)?.request(CALL_CANCELLED)
    for (const subscription of this.#subscriptions.values())
      if (subscription.server === server) subscription.stop?.request(CALL_CANCELLED)
  }

  /** Passes on a server's notification, and says whether it was one of a change. */
  take(server: Server, call: Call, params = new Members()): boolean {
    const isOfList = LIST_FAMILIES.some((family) => call.method === listChanged(family))
    if (!isOfList && call.method !== RESOURCE_UPDATED) return false
    const meta = params.child('_meta')
    if (meta.delete(SUBSCRIPTION_KEY)) params.put('_meta', meta.size > 0 ? meta : undefined)
    if (isOfList) this.#onListChanged(server)
    for (const watcher of isOfList
      ? this.#watchers.keys()
      : this.#watchersOf(server, String(call.params?.uri)))
      watcher.notice(call, params)
    return true
  }

  /** An update may name a part of what was subscribed to. */
  #watchersOf(server: Server, uri: string): Set<Watcher> {
    const ends = [...uri.slice(0, MAX_URI_LENGTH).matchAll(/[/#?]/g)].flatMap(({ index }) => [
      index,
      index + 1,
    ])
    const found = [uri.length, ...ends].map((end) => this.#subscriptions.get(uri.slice(0, end)))
    return new Set(found.flatMap((one) => (one?.server === server ? [...one.watchers] : [])))
  }

  /** Resolves when the server has agreed or refused. A stream that breaks is opened again. */
  #listen(server: Server, connection: Connection, notifications: object, stop: Stop): Promise<Answer> {
    return new Promise((resolve) => {
      const onNotification = (call: Call, params: Members): void =>
        void (this.take(server, call, params) || resolve(EMPTY))
      const keepOpen = async (): Promise<void> => {
        const options = { stop, onNotification, isEndless: true }
        const answer = await ask(connection, 'subscriptions/listen', { notifications }, options)
        resolve(answer)
        if (answer.isRelayed || stop.answer || server.current !== connection) return
        await sleep(RETRY_MS)
        void keepOpen()
      }
      void keepOpen()
    })
  }
}
