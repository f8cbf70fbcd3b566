import { BoundedMap } from '../../internal/bounded-map.js'
import { MAX_ID_LENGTH } from '../../internal/limits.js'
import type { Result } from '../json-rpc.js'
import type { Watcher } from './changes.js'
import type { Server } from './server.js'

export interface Task {
  server: Server
  /** Who hears of its status. */
  watcher: WeakRef<Watcher> | undefined
}

const MAX_TASKS_PER_SENDER = 10_000

/** Remembers whose each task is, since a shared server would show any task to anyone who names it. */
export class Tasks {
  readonly #bySender = new Map<string, BoundedMap<unknown, Task>>()

  /** Notes the task that a result has started, if any. */
  note(sender: string, result: Result | undefined, server: Server, watcher: Watcher | undefined): void {
    const id = result?.resultType === 'task' ? result.taskId : (result?.task as Result | undefined)?.taskId
    if (typeof id !== 'string' || id.length > MAX_ID_LENGTH) return
    // A server that has restarted may give the same id to someone else.
    for (const tasks of this.#bySender.values()) if (tasks.get(id)?.server === server) tasks.delete(id)
    if (!this.#bySender.has(sender)) this.#bySender.set(sender, new BoundedMap(MAX_TASKS_PER_SENDER))
    this.#bySender.get(sender)!.set(id, { server, watcher: watcher && new WeakRef(watcher) })
  }

  serverOf(sender: string, id: unknown): Server | undefined {
    return this.#bySender.get(sender)?.get(id)?.server
  }

  watcherOf(server: Server, id: unknown): Watcher | undefined {
    const tasks = [...this.#bySender.values()].map((owned) => owned.get(id))
    return tasks.find((task) => task?.server === server)?.watcher?.deref()
  }
}
