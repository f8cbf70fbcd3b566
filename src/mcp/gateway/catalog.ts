// What the servers offer, and under which names.
import { withDeadline } from '../../internal/deadline.js'
import { Members } from '../../internal/json-members.js'
import { type Server, ask } from './server.js'

/** For each list: the member that holds it, what names an item, and the capability that announces it. */
export const LISTS = {
  'tools/list': { member: 'tools', key: 'name', capability: 'tools' },
  'prompts/list': { member: 'prompts', key: 'name', capability: 'prompts' },
  'resources/list': { member: 'resources', key: 'uri', capability: 'resources' },
  'resources/templates/list': { member: 'resourceTemplates', key: 'uriTemplate', capability: 'resources' },
  'tasks/list': { member: 'tasks', key: 'taskId', capability: 'tasks' },
} as const

export type ListMethod = keyof typeof LISTS

const NAMED_LISTS = ['tools/list', 'prompts/list', 'resources/list', 'resources/templates/list'] as const

export const isList = (method: string): method is ListMethod => Object.hasOwn(LISTS, method)

export interface Item {
  server: Server
  /** What its server calls it. */
  ownName: string
  /** As its server wrote it. */
  text: string
}

/** By name. */
type Items = Map<string, Item>

interface Listing {
  items: Items | undefined
  /** When `items` was asked for. It is 0 once they are known to be out of date. */
  atMs: number
  fetching: Promise<void> | undefined
}

/** Joins a server's name to that of a tool or prompt which another server has too. */
export const SEPARATOR = '__'
/** A server need not say that its tools have changed. */
const FRESH_MS = 5000
/** After this long, a server's last list stands for its answer. */
const PATIENCE_MS = 5000
const MAX_PAGES = 1000
const MAX_LIST_LENGTH = 32 * 1_048_576

export function nameIn(method: ListMethod, text: string): string | undefined {
  const name = Members.of(text).value(LISTS[method].key)
  return typeof name === 'string' ? name : undefined
}

/** Gives nothing unless the whole list was read. */
async function fetchList(server: Server, method: ListMethod): Promise<Items | undefined> {
  const items: Items = new Map()
  let cursor: unknown
  for (let page = 0, length = 0; page < MAX_PAGES && length < MAX_LIST_LENGTH; page++) {
    const { text, result, isRelayed } = await server.use((connection) => ask(connection, method, { cursor }))
    // A server may have resources and no templates.
    if (!result) return isRelayed && page === 0 && method === 'resources/templates/list' ? items : undefined
    for (const item of Members.of(text).items(LISTS[method].member)) {
      const ownName = nameIn(method, item)
      if (ownName !== undefined) items.set(ownName, { server, ownName, text: item })
    }
    length += text.length
    if (!(cursor = result.nextCursor)) return items
  }
  return undefined
}

/** A name that two servers have is given to neither, so that none can take over another's. A URI goes to the first. */
function merge(method: ListMethod, lists: Items[]): Items {
  const merged: Items = new Map()
  const renamed: Items = new Map()
  for (const items of lists)
    for (const [name, item] of items) {
      const clashes =
        LISTS[method].key === 'name' && lists.some((other) => other !== items && other.has(name))
      const shown = clashes ? item.server.name + SEPARATOR + name : name
      if (clashes) renamed.set(shown, item)
      if (!merged.has(shown)) merged.set(shown, item)
    }
  for (const [name, item] of renamed) merged.set(name, item)
  return merged
}

export class Catalog {
  readonly #listings: Map<Server, Partial<Record<ListMethod, Listing>>>
  readonly #onClash: (name: string) => void
  /** Whether the first lists have been read. */
  #isSettled = false
  readonly #merged: Partial<Record<ListMethod, Items>> = {}

  /** `onClash` hears of each name that was on offer, and that a second server has taken too. */
  constructor(servers: readonly Server[], onClash: (name: string) => void) {
    this.#onClash = onClash
    this.#listings = new Map(servers.map((server) => [server, {}]))
  }

  /** Reads the first lists of the servers that are running. */
  async settle(): Promise<void> {
    await Promise.all(NAMED_LISTS.map((method) => this.update(method)))
    this.#isSettled = true
  }

  /** Asks every server now. */
  async list(method: ListMethod): Promise<Items> {
    await Promise.all([...this.#listings.keys()].map((server) => this.#refresh(server, method, 0)))
    return this.#known(method)
  }

  /** Asks the servers whose lists have changed, or were never read. */
  async update(method: ListMethod): Promise<void> {
    const changed = [...this.#listings].filter(([{ current, profile }, { [method]: listing }]) =>
      listing ? current && listing.atMs === 0 : profile,
    )
    await Promise.all(changed.map(([server]) => this.#refresh(server, method, 0)))
  }

  /** Asks only the server that has the item, so that one which hangs holds up no call to another. */
  async find(method: ListMethod, name: string): Promise<Item | undefined> {
    const known = this.#known(method).get(name)
    const servers = known ? [known.server] : [...this.#listings.keys()]
    await Promise.all(servers.map((server) => this.#refresh(server, method, known ? FRESH_MS : 0)))
    return this.#known(method).get(name)
  }

  /** The servers that may have a resource, the likeliest first. */
  serversFor(uri: string): Server[] {
    const templates = [...this.#known('resources/templates/list').values()]
      .filter(({ ownName }) => uri.startsWith(ownName.split('{')[0]!))
      .sort((one, other) => other.ownName.indexOf('{') - one.ownName.indexOf('{'))
    const owner = this.#known('resources/list').get(uri) ?? templates[0]
    if (owner) return [owner.server]
    return [...this.#listings.keys()].filter(({ profile }) => profile?.capabilities.resources)
  }

  /** Whether every server's list has been read. */
  knows(method: ListMethod): boolean {
    return [...this.#listings].every(([, listings]) => listings[method]?.items)
  }

  expire(server: Server): void {
    for (const listing of Object.values(this.#listings.get(server)!)) {
      listing.atMs = 0
      listing.fetching = undefined
    }
  }

  #known(method: ListMethod): Items {
    return this.#merged[method] ?? new Map<string, Item>()
  }

  #merge(method: ListMethod): void {
    const before = this.#known(method)
    const lists = [...this.#listings.values()].flatMap((listings) => listings[method]?.items ?? [])
    const merged = (this.#merged[method] = merge(method, lists))
    if (!this.#isSettled) return
    for (const name of before.keys())
      if (!merged.has(name) && lists.some((items) => items.has(name))) this.#onClash(name)
  }

  async #refresh(server: Server, method: ListMethod, maxAgeMs: number): Promise<void> {
    const listing = (this.#listings.get(server)![method] ??= {
      items: undefined,
      atMs: 0,
      fetching: undefined,
    })
    const startMs = Date.now()
    if (startMs - listing.atMs < maxAgeMs) return
    const isOffered = !server.profile || server.profile.capabilities[LISTS[method].capability]
    const fetching: Promise<void> = (listing.fetching ??= Promise.resolve(
      isOffered ? fetchList(server, method) : new Map<string, Item>(),
    ).then((items) => {
      // A list that was asked for before a change must not replace one from after it.
      const isLatest = listing.fetching === fetching
      if (isLatest) listing.fetching = undefined
      if (!items || (!isLatest && listing.atMs > 0)) return
      Object.assign(listing, { items, atMs: isLatest ? startMs : 0 })
      this.#merge(method)
    }))
    await (listing.items || !server.profile
      ? withDeadline(fetching, PATIENCE_MS, method).catch(() => {})
      : fetching)
  }
}
