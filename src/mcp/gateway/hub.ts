// One set of running servers, which all callers share or one session has to itself. It finds the server for a request.
import { Members } from '../../internal/json-members.js'
import { type ErrorHook, isRecord } from '../../internal/options.js'
import { type Call, INITIALIZED, INVALID_PARAMS, METHOD_NOT_FOUND, isRequest } from '../json-rpc.js'
import {
  type Answer,
  EMPTY,
  SERVER_GONE,
  clip,
  deny,
  editResult,
  fail,
  noSession,
  responseText,
  succeed,
} from './answer.js'
import { introduce, serverInfoOf } from './capabilities.js'
import { Catalog, type Item, LISTS, type ListMethod, isList, nameIn } from './catalog.js'
import { Changes, type Watcher } from './changes.js'
import { isModern, needsWrapping, toLegacyResult, toLegacyTool, toModernResult } from './eras.js'
import type { Profile } from './handshake.js'
import { SUBSCRIPTIONS, serveSubscriptions } from './listen.js'
import { targetOf } from './policy.js'
import { type CallerRequest, forward } from './request.js'
import { type Connection, Server, ask } from './server.js'
import { Tasks } from './tasks.js'
import type { TextTransport } from './text-transport.js'
import type { CallLimits, Upstream } from './upstream.js'

export interface HubSettings {
  /** By name. A lone server may have the empty one. */
  servers: ReadonlyMap<string, () => TextTransport>
  limits: CallLimits
  onError: ErrorHook
}

/** The one client of a hub that is not shared. */
export interface Owner {
  /** The parameters of its `initialize`, as JSON. */
  introduction: string | undefined
  /** Gets the servers' requests, and their notifications other than changes. */
  hear(upstream: Upstream, call: Call, message: Members): void
}

const NOT_RELAYED = /* @__PURE__ */ fail(METHOD_NOT_FOUND, 'The gateway passes no requests to its callers')
const ONLY_LEGACY = /* @__PURE__ */ fail(METHOD_NOT_FOUND, 'Method not found')
/** A client asks only for what was announced, so a server that has yet to answer is taken to offer all three. */
const LATE_SERVER: Profile = {
  isModern: false,
  capabilities: {
    tools: { listChanged: true },
    prompts: { listChanged: true },
    resources: { listChanged: true },
  },
  serverInfo: '{}',
  text: '{}',
}

export class Hub {
  readonly catalog: Catalog
  readonly changes: Changes
  readonly #servers: Server[]
  readonly #tasks = new Tasks()
  readonly #owner: Owner | undefined
  readonly #onError: ErrorHook
  #isStarted = false

  constructor({ servers, limits, onError }: HubSettings, owner?: Owner) {
    this.#owner = owner
    this.#onError = onError
    this.#servers = [...servers].map(([name, createTransport]) => {
      const server: Server = new Server({
        name,
        createTransport,
        limits,
        introduction: owner?.introduction,
        onCall: (upstream, call, message) => this.#hear(server, upstream, call, message),
        onConnected: (connection) => {
          if (this.#isStarted) this.catalog.expire(server)
          this.changes.resume(server, connection, this.#isStarted)
        },
        onLost: () => this.changes.suspend(server),
        onError,
      })
      return server
    })
    this.catalog = new Catalog(this.#servers, (name) =>
      onError(
        new Error(`Several servers now have '${clip(name)}', so it is offered only with a server's prefix`),
      ),
    )
    this.changes = new Changes((server) => this.catalog.expire(server))
  }

  /** The names of the servers that are not running. */
  get stopped(): string[] {
    return this.#servers.filter(({ current }) => !current).map(({ name }) => name)
  }

  /** Starts the servers that are not running, and gives the errors by name. It serves once any server has started. */
  async start(): Promise<Map<string, unknown>> {
    const failures = new Map<string, unknown>()
    await Promise.all(
      this.#servers.map((server) =>
        server.start().catch((error: unknown) => failures.set(server.name, error)),
      ),
    )
    if (this.#isStarted || this.#profiles.length === 0) return failures
    if (this.#isSplit) await this.catalog.settle()
    this.#isStarted = true
    return failures
  }

  /** Tries again the servers that have never answered. */
  joinLateServers(): void {
    if (this.#isStarted)
      for (const server of this.#servers) if (!server.profile) server.start().catch(() => {})
  }

  async serve(request: CallerRequest): Promise<Answer> {
    if (!this.#isStarted && !(await this.#tryToStart())) return SERVER_GONE
    const { call } = request
    const answer = await this.#route(request)
    return isModern(call) ? toModernResult(call.method, answer, serverInfoOf(this.#profiles)) : answer
  }

  async definitionOf(tool: string): Promise<string | undefined> {
    return this.#isStarted || (await this.#tryToStart())
      ? (await this.catalog.find('tools/list', tool))?.text
      : undefined
  }

  async close(): Promise<void> {
    await Promise.all(this.#servers.map((server) => server.close()))
  }

  async #tryToStart(): Promise<boolean> {
    for (const error of (await this.start()).values()) this.#onError(error)
    return this.#isStarted
  }

  get #isSplit(): boolean {
    return this.#servers.length > 1
  }

  get #profiles(): Profile[] {
    return this.#servers.flatMap(({ profile }) => profile ?? [])
  }

  get #offers(): Profile[] {
    return this.#servers.map(({ profile }) => profile ?? LATE_SERVER)
  }

  #route(request: CallerRequest): Answer | Promise<Answer> {
    const { call, watcher } = request
    const { method, params } = call
    if (method === 'tools/call') return this.#callTool(request)
    if (isList(method)) return this.#list(request, method)
    if (method === 'ping' || method === INITIALIZED) return EMPTY
    // Its client then falls back to `initialize`, and can be asked for sampling and the like.
    if (method === 'server/discover' && this.#owner && this.#profiles.some(({ isModern }) => !isModern))
      return ONLY_LEGACY
    if (method === 'initialize' || method === 'server/discover') return introduce(call, this.#offers, request)
    if (method === SUBSCRIPTIONS)
      return serveSubscriptions(request, this.#offers, this.changes, (listener, uri) =>
        this.#subscribe(listener, uri, (connection) => ask(connection, 'resources/subscribe', { uri })),
      )
    if (method === 'resources/subscribe' || method === 'resources/unsubscribe') {
      const uri = params!.uri as string
      if (!watcher) return noSession(request.sessionId)
      if (method === 'resources/subscribe') return this.#subscribe(watcher, uri, (to) => forward(request, to))
      this.changes.unsubscribe(watcher, uri)
      return EMPTY
    }
    if (method.startsWith('tasks/')) return this.#followTask(request)
    if (method === 'logging/setLevel' || !isRequest(call)) return this.#tellAll(request)
    return this.#isSplit ? this.#find(request) : this.#forward(request, this.#servers[0]!)
  }

  /** For a prompt, a resource or a completion of either. Any other method goes to the first server. */
  async #find(request: CallerRequest): Promise<Answer> {
    const target = targetOf(request.call)
    if (!target) return this.#forward(request, this.#servers[0]!)
    const name = target.name as string
    if (target.kind === 'resource') return this.#atOwnerOf(name, (server) => this.#forward(request, server))
    const item = await this.catalog.find('prompts/list', name)
    return item ? this.#forward(request, item.server, item) : unknown('Prompt', name)
  }

  /** A tool may link to a resource that no list has. The servers are then asked in turn. */
  async #atOwnerOf(uri: string, work: (server: Server) => Promise<Answer>): Promise<Answer> {
    let answer = unknown('Resource', uri)
    if (this.#isSplit)
      await Promise.all([
        this.catalog.update('resources/list'),
        this.catalog.update('resources/templates/list'),
      ])
    for (const server of this.#isSplit ? this.catalog.serversFor(uri) : this.#servers)
      if (!(answer = await work(server)).isRelayed) break
    return answer
  }

  #subscribe(
    watcher: Watcher,
    uri: string,
    send: (connection: Connection) => Promise<Answer>,
  ): Promise<Answer> {
    return this.#atOwnerOf(uri, (server) => this.changes.subscribe(watcher, uri, server, send))
  }

  async #callTool(request: CallerRequest): Promise<Answer> {
    const { call, policy } = request
    const name = call.params!.name as string
    const only = this.#servers[0]!
    const needsHeaders = only.profile?.isModern && (only.current?.upstream.transport.isHttp ?? true)
    const item =
      this.#isSplit || policy.hasPins || needsHeaders
        ? await this.catalog.find('tools/list', name)
        : undefined
    if (this.#isSplit && !item) return unknown('Tool', name)
    if (policy.hasPins && !policy.approves(name, item?.text))
      return deny('tool_not_approved', METHOD_NOT_FOUND, `Tool '${clip(name)}' is not approved as it is now`)
    return this.#forward(request, item?.server ?? only, item)
  }

  async #forward(request: CallerRequest, server: Server, item?: Item): Promise<Answer> {
    const { call, context, watcher } = request
    const onNotification = (notice: Call, params: Members): boolean =>
      this.changes.take(server, notice, params)
    const answer = await server.use((connection) => forward(request, connection, { item, onNotification }))
    this.#tasks.note(context.sender, answer.result, server, watcher)
    if (isModern(call) || !server.profile?.isModern) return answer
    if (call.method !== 'tools/call' || !isRecord(answer.result?.structuredContent))
      return toLegacyResult(answer)
    const tool = item ?? (await this.catalog.find('tools/list', call.params!.name as string))
    return toLegacyResult(answer, needsWrapping(Members.of(tool?.text)))
  }

  async #list(request: CallerRequest, method: ListMethod): Promise<Answer> {
    const { call, context, policy } = request
    const { member } = LISTS[method]
    const areTasksShared = method === 'tasks/list' && !this.#owner
    const shown = (name: string | undefined, text: string): string[] => {
      if (areTasksShared && !this.#tasks.serverOf(context.sender, name)) return []
      if (!policy.shows(method, name, text, context)) return []
      return [method === 'tools/list' && !isModern(call) ? toLegacyTool(text) : text]
    }
    // The cursor of a page could name another caller's task.
    if (this.#isSplit || areTasksShared) {
      const items = [...(await this.catalog.list(method))].flatMap(([name, { ownName, text }]) =>
        shown(name, text).map((own) => (name === ownName ? own : String(Members.of(own).put('name', name)))),
      )
      return succeed(new Members().set(member, `[${items.join()}]`))
    }
    const [server] = this.#servers as [Server]
    // What the caller is about to see is what its calls must be judged by.
    this.catalog.expire(server)
    return editResult(await this.#forward(request, server), (result) => {
      const items = result.items(member).flatMap((text) => shown(nameIn(method, text), text))
      result.set(member, `[${items.join()}]`)
    })
  }

  #followTask(request: CallerRequest): Answer | Promise<Answer> {
    const known = this.#tasks.serverOf(request.context.sender, request.call.params?.taskId)
    const server = known ?? (this.#owner && this.#servers[0])
    return server
      ? this.#forward(request, server)
      : deny('unknown_task', INVALID_PARAMS, 'This caller has no such task')
  }

  async #tellAll(request: CallerRequest): Promise<Answer> {
    const isForLogs = this.#isSplit && isRequest(request.call)
    const servers = this.#servers.filter(({ profile }) => !isForLogs || profile?.capabilities.logging)
    const answers = await Promise.all(servers.map((server) => this.#forward(request, server)))
    return answers.find(({ result }) => result) ?? answers[0] ?? EMPTY
  }

  /** On a shared server, only a change and a task's status say whom they concern. */
  #hear(server: Server, upstream: Upstream, call: Call, message: Members): void {
    if (isRequest(call) && (call.method === 'ping' || !this.#owner))
      return void upstream.send(
        responseText(message.get('id')!, call.method === 'ping' ? EMPTY : NOT_RELAYED),
      )
    if (!isRequest(call) && this.changes.take(server, call, message.child('params'))) return
    if (this.#owner) this.#owner.hear(upstream, call, message)
    else if (call.method === 'notifications/tasks/status')
      this.#tasks.watcherOf(server, call.params?.taskId)?.notice(call, message.child('params'))
  }
}

const unknown = (kind: string, name: string): Answer =>
  fail(INVALID_PARAMS, `${kind} '${clip(name)}' not found`)
