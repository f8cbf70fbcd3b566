import Database from 'libsql'
import { spawn } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { Agent, type IncomingMessage, request } from 'node:http'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { text } from 'node:stream/consumers'
import { fileURLToPath } from 'node:url'
import { createSqliteVaultStorage, nodeCrypto } from 'sealwire/node'
import {
  type VaultClient,
  type VaultClientOptions,
  type VaultRepo,
  createMemoryVaultState,
  createVaultClient,
  generateIdentity,
} from 'sealwire/vault'
import { createVaultServer } from 'sealwire/vault/server'
import type { Comparison, Job } from '../comparison.js'

type Fetch = VaultClientOptions<string>['fetch']

const CLI = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url))
const IN_FLIGHT = 8
const TEMPLATE = 'template-repo'
/** A prime, so that the walk visits every repository and neighbours are far apart in time. */
const STRIDE = 7919

const newFolder = (): string => mkdtempSync(join(tmpdir(), 'sealwire-bench-'))

function clientOf(url: string, fetch: Fetch): VaultClient<string> {
  return createVaultClient<string>({
    identity: generateIdentity(url),
    state: createMemoryVaultState(),
    fetch,
  })
}

/** Copies one real repository in a single transaction, since each `create` would wait for the disk. */
function multiply(path: string, repos: number): void {
  const database = new Database(path)
  database.exec(`
    WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < ${repos})
    INSERT INTO repos
      SELECT 'repo-' || n, creator, 1, replace(head, id, 'repo-' || n), replace(envelope, id, 'repo-' || n)
      FROM numbers, repos WHERE id = '${TEMPLATE}';
    PRAGMA wal_checkpoint(TRUNCATE)`)
  database.close()
}

/** Bare requests, spread over all repositories, to `sealwire vault serve` in a process of its own. */
async function serverLoad(operation: 'pull' | 'push', repos: number): Promise<Job> {
  const folder = newFolder()
  const path = join(folder, 'vault.db')
  const server = spawn(process.execPath, [CLI, 'vault', 'serve', '--port', '0', '--db', path], {
    stdio: ['ignore', 'pipe', 'inherit'],
  })
  process.once('exit', () => server.kill())
  const [banner] = (await once(createInterface(server.stdout), 'line')) as [string]
  const url = banner.split(' ').at(-1)!

  let headers: Record<string, string> = {}
  const client = clientOf(url, (target, init) => {
    headers = init.headers as typeof headers
    return fetch(target, init)
  })
  await client.create('x'.repeat(1024), { id: TEMPLATE })
  multiply(path, repos)

  const agent = new Agent({ keepAlive: true })
  const versions = new Uint32Array(repos).fill(1)
  const sealed = { iv: randomBytes(12).toString('base64'), ciphertext: randomBytes(1040).toString('base64') }
  const latencies: number[] = []
  let index = 0
  let busyMs = 0

  function pushFields(repoId: string): object {
    const expectedPayloadVersion = versions[index]!++
    const envelope = { repoId, payloadVersion: expectedPayloadVersion + 1, keyEpoch: 0, ...sealed }
    return { envelope, expectedPayloadVersion }
  }

  async function call(): Promise<void> {
    index = (index + STRIDE) % repos
    const repoId = `repo-${index}`
    const fields = operation === 'pull' ? { knownPayloadVersion: 0 } : pushFields(repoId)
    const start = performance.now()
    const outgoing = request(`${url}/v1/repos/${repoId}/${operation}`, { method: 'POST', agent, headers })
    const [response] = (await once(outgoing.end(JSON.stringify({ repoId, ...fields })), 'response')) as [
      IncomingMessage,
    ]
    const answer = JSON.parse(await text(response)) as { accepted?: boolean; envelope?: { repoId: string } }
    latencies.push(performance.now() - start)
    if (!answer.accepted && answer.envelope?.repoId !== repoId) throw new Error(`The ${operation} failed`)
  }

  return {
    operations: IN_FLIGHT,
    async run() {
      const start = performance.now()
      await Promise.all(Array.from({ length: IN_FLIGHT }, call))
      busyMs += performance.now() - start
    },
    async close() {
      agent.destroy()
      server.kill()
      await once(server, 'close')
      rmSync(folder, { recursive: true })
      const p99 = latencies.sort((a, b) => a - b)[Math.floor(latencies.length * 0.99)]!
      const rate = Math.round((latencies.length / busyMs) * 1000)
      return `${repos} repositories: ${rate} requests a second, p99 ${p99.toFixed(1)} ms`
    },
  }
}

interface Team {
  client: VaultClient<string>
  repo: VaultRepo<string>
  data: string
}

/** The whole client, encryption included, calling the server's handler with no socket between. */
async function clientWork(
  bytes: number,
  members: number,
  work: (team: Team) => Promise<boolean>,
): Promise<Job> {
  const folder = newFolder()
  const storage = createSqliteVaultStorage(join(folder, 'vault.db'))
  const server = createVaultServer({ storage, crypto: nodeCrypto })
  const member = (): VaultClient<string> =>
    clientOf('https://vault.invalid', (url, init) => server.fetch(new Request(url, init)))
  const client = member()
  const data = randomBytes(bytes / 2).toString('hex')
  const repo = await client.create(data)
  for (let count = 1; count < members; count++) await repo.invite(await member().inviteRequest())
  return {
    async run() {
      if (!(await work({ client, repo, data }))) throw new Error('The data came back changed')
    },
    close() {
      storage.close()
      rmSync(folder, { recursive: true })
    },
  }
}

// A new handle has nothing cached, so it downloads and decrypts.
const pull = async ({ client, repo, data }: Team): Promise<boolean> =>
  (await client.open(repo.id).pull()).data === data
const push = async ({ repo, data }: Team): Promise<boolean> => (await repo.push(() => data)).data === data
const rotate = async ({ repo, data }: Team): Promise<boolean> => (await repo.rotate()).data === data

const SIZES = Object.entries({ '1 KiB': 1024, '1 MiB': 1024 * 1024 })

export default [
  // The aim is a ratio of 1. The target leaves room for the noise of a disk and two processes.
  ...(['pull', 'push'] as const).map((operation) => ({
    work: `vault server: ${operation} 1 KiB over HTTP, ${IN_FLIGHT} in flight, 10,000 repositories`,
    ours: () => serverLoad(operation, 10_000),
    peers: { 'the same with 100 repositories': () => serverLoad(operation, 100) },
    target: 0.9,
  })),
  ...Object.entries({ pull, push }).flatMap(([name, work]) =>
    SIZES.map(([size, bytes]) => ({
      work: `vault client: ${name} ${size}`,
      ours: () => clientWork(bytes, 1, work),
      peers: {},
    })),
  ),
  ...[2, 20].map((members) => ({
    work: `vault client: rotate the key of ${members} members`,
    ours: () => clientWork(1024, members, rotate),
    peers: {},
  })),
] satisfies Comparison[]
