import { createSigner, createVerifier } from 'fast-jwt'
import { Redis } from 'ioredis'
import Database from 'libsql'
import { randomUUID } from 'node:crypto'
import { join } from 'node:path'
import { createClient } from 'redis'
import {
  type Bytes,
  type ReceiverOptions,
  type ReplayEntry,
  createMemoryReplayStore,
  createReceiver,
  createSender,
  generateSecret,
} from 'sealwire'
import { createKeyring, createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'
import { createSqliteReplayStore, nodeCrypto } from 'sealwire/node'
import { type RedisClient, createRedisReplayStore, createRedisRevocationStore } from 'sealwire/redis'
import { HOST, startRedis, startReplica } from '../../test/platform/redis-server.js'
import { temporaryFolder } from '../../test/support/programs.js'
import type { Comparison, Contender, Job } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { sizeLabel } from '../messages.js'

const IN_FLIGHT = 64
const MESSAGES = 1024
const TTL_MS = 60_000
const KEYS_PER_SCRIPT = 32
const SET_ALL = `for i = 1, #KEYS do redis.call('SET', KEYS[i], '1', 'NX', 'PX', ${TTL_MS}) end`
const secret = generateSecret()
const key = { alg: 'HS256', keyId: 'k1', secret } as const
const trusted = [{ sender: 'planner', ...key }]

/** Fresh inputs for every run, of which `inFlight` are being handled at any time. */
function job<T>(
  inputs: () => T[] | Promise<T[]>,
  handle: (input: T) => Promise<boolean>,
  close?: () => unknown,
  { operations = MESSAGES, inFlight = IN_FLIGHT } = {},
): Job {
  let waiting: T[] = []
  async function lane(): Promise<void> {
    while (waiting.length > 0)
      if (!(await handle(waiting.pop()!))) throw new Error('A fresh message was refused')
  }
  return {
    operations,
    close,
    prepare: async () => (waiting = (await inputs()).reverse()),
    run: () => Promise.all(Array.from({ length: inFlight }, lane)),
  }
}

function receiving(bytes: number, options: Partial<ReceiverOptions>, close?: () => unknown): Job {
  const contents = eventsOfSize(MESSAGES, bytes)
  const sender = createSender({ id: 'planner', key, crypto: nodeCrypto })
  const receiver = createReceiver({
    id: 'worker',
    keys: trusted,
    replayCache: createMemoryReplayStore(),
    crypto: nodeCrypto,
    ...options,
  })
  const sign = (): Promise<Bytes[]> =>
    Promise.all(contents.map((content) => sender.sign({ recipient: 'worker', intent: 'TASK', content })))
  return job(sign, async (wire) => (await receiver.receive(wire)).ok, close)
}

interface Connected {
  client: RedisClient
  setIfAbsent(key: string): Promise<unknown>
  close(): Promise<unknown>
}

interface Batching extends Connected {
  /** Sets many keys with one script, and waits for any replica. */
  setAll(keys: string[]): Promise<unknown>
}

async function ioRedis(enableAutoPipelining: boolean): Promise<Batching> {
  const server = await startRedis()
  const client = new Redis(server.port, HOST, { enableAutoPipelining })
  return {
    client,
    setIfAbsent: (name) => client.set(name, '1', 'PX', TTL_MS, 'NX'),
    setAll: (keys) => client.eval(SET_ALL, keys.length, keys),
    close: () => client.quit().then(() => server.stop()),
  }
}

/** The peer waits for the replica too: once for all the claims of a turn of the event loop, which is its best. */
async function ioRedisWithReplica(enableAutoPipelining: boolean): Promise<Batching> {
  const server = await startRedis()
  const replica = await startReplica(server)
  const client = new Redis(server.port, HOST, { enableAutoPipelining })
  let waiting: Promise<number> | undefined
  async function waitForReplica(): Promise<number> {
    await new Promise((resolve) => setImmediate(resolve))
    waiting = undefined
    return client.wait(1, 30_000)
  }
  return {
    client,
    async setIfAbsent(name) {
      const claim = client.set(name, '1', 'PX', TTL_MS, 'NX')
      const [reply, replicas] = await Promise.all([claim, (waiting ??= waitForReplica())])
      return replicas === 1 && reply
    },
    setAll: (keys) => Promise.all([client.eval(SET_ALL, keys.length, keys), client.wait(1, 30_000)]),
    close: () => client.quit().then(() => Promise.all([server.stop(), replica.stop()])),
  }
}

async function nodeRedis(): Promise<Connected> {
  const server = await startRedis()
  // Without the timer that the client would otherwise set for every command.
  const client = await createClient({
    url: `redis://${HOST}:${server.port}`,
    commandOptions: { timeout: 0 },
  }).connect()
  return {
    client,
    setIfAbsent: (name) =>
      client.set(name, '1', { condition: 'NX', expiration: { type: 'PX', value: TTL_MS } }),
    close: () => client.close().then(() => server.stop()),
  }
}

function jwtWithRedis(bytes: number, { setIfAbsent, close }: Connected): Job {
  const contents = eventsOfSize(MESSAGES, bytes)
  const sign = createSigner({
    key: secret,
    algorithm: 'HS256',
    iss: 'planner',
    aud: 'worker',
    expiresIn: TTL_MS,
  })
  const verify = createVerifier({
    key: secret,
    algorithms: ['HS256'],
    allowedIss: 'planner',
    allowedAud: 'worker',
  })
  async function receive(token: string): Promise<boolean> {
    const { iss, jti } = verify(token)
    return (await setIfAbsent(`replay:${iss}|${jti}`)) === 'OK'
  }
  return job(
    () => contents.map((content) => sign({ jti: randomUUID(), intent: 'TASK', content })),
    receive,
    close,
  )
}

/** The floor: our receiver over batched writes whose replies nobody reads. It refuses no replay. */
function writesAlone(bytes: number, { setAll, close }: Batching): Job {
  let waiting: { key: string; resolve: (status: 'claimed') => void }[] = []
  async function flush(): Promise<void> {
    const batch = waiting
    waiting = []
    if (batch.length > 0) await setAll(batch.map(({ key }) => key))
    for (const { resolve } of batch) resolve('claimed')
  }
  const claim = ({ sender, messageId, nonce }: ReplayEntry): Promise<'claimed'> =>
    new Promise((resolve) => {
      const count = waiting.push({ key: `aip:replay:${sender}|${messageId}|${nonce}`, resolve })
      if (count === KEYS_PER_SCRIPT) void flush()
      else if (count === 1) setImmediate(flush)
    })
  return receiving(bytes, { replayCache: { claim, commit() {}, release() {} } }, close)
}

function redisRow(
  name: string,
  bytes: number,
  settings: Record<string, () => Promise<Connected>>,
  floor?: () => Promise<Batching>,
): Comparison {
  const connections = Object.entries(settings)
  return {
    work: `receive with Redis (${name}), HS256, ${sizeLabel(bytes)}, ${IN_FLIGHT} in flight`,
    target: 2,
    async ours() {
      const { client, close } = await connections[0]![1]()
      return receiving(bytes, { replayCache: createRedisReplayStore(client, { timeoutMs: 30_000 }) }, close)
    },
    peers: Object.fromEntries(
      connections.map(([peer, open]) => [peer, async () => jwtWithRedis(bytes, await open())]),
    ),
    context: floor && { 'the writes alone': async () => writesAlone(bytes, await floor()) },
  }
}

const IOREDIS = {
  'fast-jwt + SET NX PX': () => ioRedis(false),
  'fast-jwt + SET NX PX, auto-pipelined': () => ioRedis(true),
}

function revocationRow(bytes: number, revoked: number): Comparison {
  return {
    work: `receive with a cached revocation check, ${sizeLabel(bytes)}, ${revoked} other keys revoked`,
    target: 0.9,
    async ours() {
      const { client, close } = await ioRedis(false)
      const store = createRedisRevocationStore(client, { timeoutMs: 30_000 })
      for (let index = 0; index < revoked; index++) await store.revoke('planner', `old-${index}`)
      return receiving(bytes, { keys: withRevocationCheck(trusted, store) }, close)
    },
    peers: { 'receive without': () => receiving(bytes, {}) },
    context: {
      'in memory': () =>
        receiving(bytes, { keys: withRevocationCheck(trusted, createMemoryRevocationStore()) }),
      'keyring, no check': () => receiving(bytes, { keys: createKeyring(trusted).resolve }),
    },
  }
}

type Claimer = (path: string) => { claim(entry: ReplayEntry): Promise<boolean>; close(): unknown }

const sqliteStore: Claimer = (path) => {
  const store = createSqliteReplayStore(path)
  return {
    claim: async (entry) => (await store.claim(entry, Date.now())) === 'claimed',
    close: () => store.close(),
  }
}

/** As durable as ours, with the index that expiry needs. */
const transactionPerClaim: Claimer = (path) => {
  const database = new Database(path)
  database.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    CREATE TABLE claims (key TEXT PRIMARY KEY, expires INTEGER) WITHOUT ROWID; CREATE INDEX expiry ON claims (expires)`)
  const insert = database.prepare('INSERT OR IGNORE INTO claims VALUES (?, ?)')
  return {
    claim: async ({ sender, messageId, nonce, expiresAtMs }) =>
      insert.run([`${sender}|${messageId}|${nonce}`, expiresAtMs]).changes === 1,
    close: () => void database.close(),
  }
}

const claiming =
  (open: Claimer, inFlight: number): Contender =>
  () => {
    const folder = temporaryFolder()
    const { claim, close } = open(join(folder.path, 'replay.db'))
    const operations = inFlight * 4
    const entries = (): ReplayEntry[] =>
      Array.from({ length: operations }, () => ({
        sender: 'planner',
        messageId: `msg-${Date.now()}-${randomUUID().slice(-12)}`,
        nonce: randomUUID().slice(-24),
        expiresAtMs: Date.now() + TTL_MS,
      }))
    function finish(): void {
      close()
      folder.remove()
    }
    return job(entries, claim, finish, { operations, inFlight })
  }

const sqliteRow = (inFlight: number, target?: number): Comparison => ({
  work: `SQLite store, ${inFlight} in flight, durable before it answers`,
  target,
  ours: claiming(sqliteStore, inFlight),
  peers: { 'one transaction per claim': claiming(transactionPerClaim, inFlight) },
})

export default [
  redisRow('ioredis', 256, IOREDIS, () => ioRedis(false)),
  redisRow('ioredis', 4096, IOREDIS),
  redisRow('redis', 256, { 'fast-jwt + SET NX PX': nodeRedis }),
  redisRow(
    'ioredis, one replica',
    256,
    {
      'fast-jwt + SET NX PX + WAIT': () => ioRedisWithReplica(false),
      'fast-jwt + SET NX PX + WAIT, auto-pipelined': () => ioRedisWithReplica(true),
    },
    () => ioRedisWithReplica(false),
  ),
  revocationRow(256, 0),
  revocationRow(256, 100),
  revocationRow(4096, 0),
  sqliteRow(IN_FLIGHT, 10),
  sqliteRow(1),
] satisfies Comparison[]
