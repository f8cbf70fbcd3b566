import { invalidArgument } from '../../internal/options.js'
import type { Sql } from '../../replay/sql-ledger.js'
import { WRONG_FORMAT } from './shards.js'

/** What workerd passes to a Durable Object, described by shape. */
export interface DurableState {
  storage: {
    sql: { exec(statement: string, ...values: unknown[]): { raw(): Iterable<unknown> } }
    transactionSync<T>(work: () => T): T
    getAlarm(): Promise<number | null>
    setAlarm(atMs: number): Promise<void>
  }
}

export interface ObjectFormat {
  kind: string
  version: number
  schema: string
}

/** Alarms are rounded up to this step. Each one is billed, so one alarm clears several seconds of entries. */
const ALARM_STEP_MS = 5000

/** An object whose whole state is in its SQLite storage, so that eviction loses nothing. */
export abstract class SqlObject<Message> {
  /** A type only. What `wrangler types` generates requires it of every bound class. */
  declare readonly __DURABLE_OBJECT_BRAND: never
  protected readonly sql: Sql
  readonly #storage: DurableState['storage']
  readonly #format: ObjectFormat
  readonly #isReadable: boolean

  constructor({ storage }: DurableState, format: ObjectFormat) {
    const read: Sql['read'] = (statement, ...values) => [...storage.sql.exec(statement, ...values).raw()]
    this.sql = { read, write: read }
    this.#storage = storage
    this.#format = format
    try {
      read('CREATE TABLE IF NOT EXISTS format (version INTEGER NOT NULL)')
    } catch {
      throw invalidArgument(
        "Sealwire's Durable Objects need SQLite storage: list them under new_sqlite_classes",
      )
    }
    this.#isReadable = storage.transactionSync(() => {
      const [stored] = read('SELECT version FROM format') as [number][]
      if (!stored) read(`${format.schema}; INSERT INTO format VALUES (${format.version})`)
      return !stored || stored[0] === format.version
    })
  }

  /** Runs in a transaction. Gives the reply, and the instant at which it leaves something to clean up. */
  protected abstract handle(message: Message): [reply: unknown, cleanUpAtMs: number | undefined]

  /** Runs in a transaction. Gives the instant at which to run again. */
  protected abstract cleanUp(nowMs: number): number | undefined

  async fetch(request: Request): Promise<Response> {
    const { kind, version } = this.#format
    const message = (await request.json()) as Message
    const refusal = !new URL(request.url).pathname.endsWith(`/${kind}`)
      ? `This binding is for the ${kind} store: are the two bindings swapped?`
      : !this.#isReadable && `The ${kind} storage is not of version ${version}: upgrade Sealwire`
    if (refusal) return new Response(refusal, { status: WRONG_FORMAT })
    // Nothing is awaited between the check and the write, and workerd holds the reply until the write is durable.
    const [reply, cleanUpAtMs] = this.#storage.transactionSync(() => this.handle(message))
    await this.#wakeBy(cleanUpAtMs)
    return Response.json(reply)
  }

  async alarm(): Promise<void> {
    if (this.#isReadable) await this.#wakeBy(this.#storage.transactionSync(() => this.cleanUp(Date.now())))
  }

  async #wakeBy(dueMs: number | undefined): Promise<void> {
    if (dueMs === undefined) return
    const nowMs = Date.now()
    const atMs = dueMs <= nowMs ? nowMs + 1 : Math.ceil(dueMs / ALARM_STEP_MS) * ALARM_STEP_MS
    if (atMs < ((await this.#storage.getAlarm()) ?? Infinity)) await this.#storage.setAlarm(atMs)
  }
}
