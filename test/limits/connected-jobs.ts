// Long runs over sockets and stores, with both ends in one process, and then each one's largest message.
import * as grpc from '@grpc/grpc-js'
import { serve } from '@hono/node-server'
import { Client } from '@modelcontextprotocol/client'
import { InMemoryTransport, McpServer } from '@modelcontextprotocol/server'
import assert from 'node:assert/strict'
import { once } from 'node:events'
import { join } from 'node:path'
import { promisify } from 'node:util'
import { generateIdentity, openExtensionSession, openServerSession } from 'sealwire/fetchproxy'
import { addSignedService, createClientInterceptor, createServerInterceptor } from 'sealwire/grpc'
import { signedTransport } from 'sealwire/mcp'
import { createSqliteReplayStore, createSqliteVaultStorage, nodeCrypto } from 'sealwire/node'
import { createRedisReplayStore } from 'sealwire/redis'
import * as vault from 'sealwire/vault'
import { createVaultServer } from 'sealwire/vault/server'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { WebSocket, WebSocketServer } from 'ws'
import { connect, startRedis } from '../platform/redis-server.js'
import { party } from '../support/parties.js'
import { inFolder } from './jobs.js'
import { MIB, SMALL, type Trial, pair, task, verdictOf } from './trial.js'

const TEXT = 'x'.repeat(256)
const side = (id: string, peer: string) => ({
  ...party(id, peer, { crypto: nodeCrypto }, { crypto: nodeCrypto }),
  peer,
})

async function repeat(count: number, width: number, step: () => Promise<unknown>) {
  const lane = async () => {
    while (count-- > 0) await step()
  }
  await Promise.all(Array.from({ length: width }, lane))
}

async function socketPair(): Promise<[WebSocket, WebSocket]> {
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
  await once(server, 'listening')
  const near = new WebSocket(`ws://127.0.0.1:${(server.address() as any).port}`)
  const [far] = await once(server, 'connection')
  server.close()
  return [near, far]
}

async function webSocketMessages() {
  const [near, far] = await socketPair()
  let received = 0
  const accepted = acceptChannel(far, { ...side('b', 'a'), onMessage: () => void received++ })
  const channel = openChannel(near, { ...side('a', 'b'), onMessage: () => {} })
  await repeat(1_000_000, 500, () => channel.send(TEXT))
  await channel.send('x'.repeat(MIB - 1024))
  assert.equal(await verdictOf(() => channel.send('x'.repeat(MIB + 1))), 'too_large')
  channel.close()
  await accepted.closed
  assert.equal(received, 1_000_001)
}

async function grpcCalls() {
  const same = (bytes: Buffer) => bytes
  const codecs = {
    requestSerialize: same,
    requestDeserialize: same,
    responseSerialize: same,
    responseDeserialize: same,
  }
  const Echo = grpc.makeGenericClientConstructor(
    { echo: { path: '/Echo/Echo', requestStream: false, responseStream: false, ...codecs } },
    'Echo',
  )
  const server = new grpc.Server({ interceptors: [createServerInterceptor(grpc, side('b', 'a'))] })
  addSignedService(server, Echo.service, { echo: (call: any, reply: any) => reply(null, call.request) })
  const port = await promisify(server.bindAsync.bind(server))(
    '127.0.0.1:0',
    grpc.ServerCredentials.createInsecure(),
  )
  const interceptors = [createClientInterceptor(grpc, side('a', 'b'))]
  const client = new Echo(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), { interceptors })
  const echo = promisify(client.echo.bind(client))
  await repeat(50_000, 32, async () => assert.equal(`${await echo(Buffer.from(TEXT))}`, TEXT))
  assert.equal((await echo(Buffer.alloc(4 * MIB))).length, 4 * MIB)
  assert.equal(await verdictOf(() => echo(Buffer.alloc(4 * MIB + 1))), grpc.status.RESOURCE_EXHAUSTED)
  client.close()
  server.forceShutdown()
}

async function mcpCalls() {
  const [near, far] = InMemoryTransport.createLinkedPair()
  const server = new McpServer({ name: 'tools', version: '1.0.0' })
  server.registerTool('text', {}, () => ({ content: [{ type: 'text', text: TEXT }] }))
  await server.connect(signedTransport(far, side('b', 'a')))
  const client = new Client({ name: 'caller', version: '1.0.0' })
  await client.connect(signedTransport(near, side('a', 'b')))
  const call = (padding: number) =>
    client.callTool({ name: 'text', arguments: { padding: 'x'.repeat(padding) } })
  await repeat(100_000, 32, async () => assert.equal((await call(0)).content.length, 1))
  await call(MIB - 1024)
  await assert.rejects(call(MIB), /too_large/)
  await client.close()
}

async function sealedRequests() {
  const common = async () => ({
    identity: await generateIdentity(),
    pins: new Map(),
    approve: () => true,
    version: '1',
    crypto: nodeCrypto,
  })
  const [first, second] = [await common(), await common()]
  const [near, far] = await socketPair()
  const handlers = { fetch: ({ url, body = '' }: any) => ({ status: 200, url, body }) }
  const [session] = await Promise.all([
    openServerSession(far, { ...first, serverName: 'trial', scope: { domains: ['example.com'] } }),
    openExtensionSession(near, { ...second, platform: 'chrome', extensionId: 'trial', handlers }),
  ])
  const url = 'https://example.com/'
  const echo = async (body: string) =>
    assert((await session.request('fetch', { url, tabUrl: url, method: 'POST', body })).body === body)
  await repeat(50_000, 64, () => echo(TEXT))
  await echo('\0'.repeat(1_000_000))
  assert.equal(await verdictOf(() => echo('x'.repeat(42 * MIB))), 'too_large')
  session.close()
}

async function vaultWrites(folder: string) {
  const { fetch } = createVaultServer({ storage: createSqliteVaultStorage(join(folder, 'vault.db')) })
  const server = serve({ fetch, hostname: '127.0.0.1', port: 0 })
  await once(server, 'listening')
  const identity = vault.generateIdentity(`http://127.0.0.1:${(server.address() as any).port}`)
  const repo = await vault
    .createVaultClient<any>({ identity, state: vault.createMemoryVaultState() })
    .create(0)
  await repeat(500, 1, () => repo.push((count) => count + 1))
  assert.equal((await repo.pull()).data, 500)
  await repo.push(() => 'x'.repeat(4 * MIB - 1024))
  assert.equal(await verdictOf(() => repo.push(() => 'x'.repeat(4 * MIB + 1))), 'too_large')
  server.close()
}

async function claimsIn(replayCache: object) {
  const { sender, receiver } = pair({ now: Date.now }, { now: Date.now, replayCache })
  await repeat(300_000, 256, async () => assert((await receiver.receive(await sender.sign(task(TEXT)))).ok))
}

async function redisClaims() {
  const server = await startRedis()
  const client = connect(server.port)
  await claimsIn(createRedisReplayStore(client)).finally(() => (client.disconnect(), server.stop()))
}

const LONG = { ...SMALL, isSlow: true }
const LARGE = { heapMib: 256, peakMib: 768, isSlow: true }

export const CONNECTED_JOBS: Record<string, Trial> = {
  'websocket-million': { ...LONG, run: webSocketMessages },
  'grpc-calls': { ...LARGE, run: grpcCalls },
  'mcp-calls': { ...LONG, run: mcpCalls },
  'sealed-requests': { ...LARGE, run: sealedRequests },
  'vault-writes': { ...LARGE, run: () => inFolder(vaultWrites) },
  'sqlite-claims': {
    ...LONG,
    run: () => inFolder((folder) => claimsIn(createSqliteReplayStore(join(folder, 'replay.db')))),
  },
  'redis-claims': { ...LONG, run: redisClaims },
}
