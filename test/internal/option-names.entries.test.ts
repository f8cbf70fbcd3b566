import { existsSync } from 'node:fs'
import { join } from 'node:path'
import promClient from 'prom-client'
import { createMemoryReplayStore, generateKeyPair, generateSecret } from 'sealwire'
import { InMemoryAuditLog, createAuditLog, verifyAuditChain, verifyAuditEntry } from 'sealwire/audit'
import { decodeEnvelopeCbor } from 'sealwire/cbor'
import { createDurableReplayStore, createDurableRevocationStore } from 'sealwire/cloudflare'
import { openExtensionSession, openServerSession } from 'sealwire/fetchproxy'
import {
  FrameDecoder,
  FrameDecoderStream,
  createDictionary,
  openConnection,
  trainDictionary,
} from 'sealwire/frame'
import {
  createKeyring,
  createMemoryRevocationStore,
  createWellKnownResolver,
  fetchWellKnownKeys,
} from 'sealwire/keys'
import { createRateLimiter } from 'sealwire/mcp'
import { createOpenTelemetryMetrics, createPrometheusMetrics } from 'sealwire/metrics'
import { createSqliteReplayStore, openAuditLog, queryAuditFile, verifyAuditFile } from 'sealwire/node'
import { createRedisReplayStore, createRedisRevocationStore } from 'sealwire/redis'
import { createMemoryVaultState, createVaultClient, generateIdentity } from 'sealwire/vault'
import { createVaultServer } from 'sealwire/vault/server'
import { afterAll, expect, test } from 'vitest'
import { init, initSync } from '../../src/kernel/wasm/init.js'
import { coded } from '../platform/fixtures.js'
import { connect, extensionOptions, serverOptions } from '../protocols/fetchproxy/peers.js'
import { FETCH } from '../protocols/fetchproxy/samples.js'
import { temporaryFolder } from '../support/programs.js'

const folder = temporaryFolder()
afterAll(() => folder.remove())
const path = join(folder.path, 'never-created')

const { publicKey, privateKey } = await generateKeyPair()
const key = { sender: 'planner', keyId: 'k1', alg: 'HS256', secret: generateSecret() } as const
const bytes = new Uint8Array()
const redis = { eval() {}, evalSha() {} }
/** For an argument that the call must not reach. */
const unused = {} as never
const fetch = () => Promise.reject(new Error('No request is expected'))
const vault = () =>
  createVaultClient({
    identity: generateIdentity('https://vault.example'),
    state: createMemoryVaultState(),
    fetch,
  })

async function request(options: object) {
  const { server } = await connect(await serverOptions(), await extensionOptions())
  return server.request('fetch', FETCH, options).finally(() => server.close())
}

const NEAR_MISSES: [call: string, wrong: string, right: string, run: (options: any) => unknown][] = [
  ['createMemoryReplayStore', 'maxEntries', 'capacity', createMemoryReplayStore],
  ['createAuditLog', 'maxentries', 'maxEntries', (o) => createAuditLog(privateKey, o)],
  ['InMemoryAuditLog', 'maxBacklog', 'maxBacklogBytes', (o) => new InMemoryAuditLog(privateKey, o)],
  ['log.query', 'sinceMs', 'since', (o) => createAuditLog(privateKey).query(o)],
  ['verifyAuditChain', 'expectedHead', 'head', (o) => verifyAuditChain([], publicKey, o)],
  ['verifyAuditEntry', 'provider', 'crypto', (o) => verifyAuditEntry(unused, publicKey, o)],
  ['openAuditLog', 'onerror', 'onError', (o) => openAuditLog(path, privateKey, o)],
  ['verifyAuditFile', 'form', 'from', (o) => verifyAuditFile(path, publicKey, o)],
  ['queryAuditFile', 'last', 'limit', (o) => queryAuditFile(path, o)],
  ['createSqliteReplayStore', 'timeout', 'timeoutMs', (o) => createSqliteReplayStore(path, o)],
  ['decodeEnvelopeCbor', 'maxFrameBytes', 'maxBytes', (o) => decodeEnvelopeCbor(bytes, o)],
  ['createDurableReplayStore', 'shardCount', 'shards', (o) => createDurableReplayStore(unused, o)],
  ['createDurableRevocationStore', 'cacheTtlMs', 'cacheMs', (o) => createDurableRevocationStore(unused, o)],
  ['createRedisReplayStore', 'errorBehavior', 'onOutage', (o) => createRedisReplayStore(redis, o)],
  [
    'its local store',
    'maxEntries',
    'capacity',
    (local) => createRedisReplayStore(redis, { onOutage: 'local', local }),
  ],
  ['createRedisRevocationStore', 'prefix', 'keyPrefix', (o) => createRedisRevocationStore(redis, o)],
  ['openServerSession', 'timeout', 'requestTimeoutMs', (o) => openServerSession(unused, o)],
  ['openExtensionSession', 'keepalive', 'keepAliveMs', (o) => openExtensionSession(unused, o)],
  ['session.request', 'timeout', 'timeoutMs', request],
  ['FrameDecoder', 'maxPayload', 'maxPayloadBytes', (o) => new FrameDecoder(o)],
  ['FrameDecoderStream', 'maxBytes', 'maxPayloadBytes', (o) => new FrameDecoderStream(o)],
  ['openConnection', 'timeoutMs', 'helloTimeoutMs', (o) => openConnection(unused, o)],
  ['dictionary.decompress', 'maxOutputLength', 'maxBytes', (o) => createDictionary().decompress(bytes, o)],
  ['trainDictionary', 'maxEntires', 'maxEntries', (o) => trainDictionary([], o)],
  ['createKeyring', 'clock', 'now', (o) => createKeyring([], o)],
  ['keyring.add', 'expiresAt', 'notAfterMs', (o) => createKeyring().add({ ...key, ...o })],
  ['keyring.rotate', 'overlap', 'overlapMs', (o) => createKeyring().rotate('planner', o)],
  ['createMemoryRevocationStore', 'nowMs', 'now', createMemoryRevocationStore],
  ['store.revoke', 'until', 'untilMs', (o) => createMemoryRevocationStore().revoke('planner', 'k1', o)],
  ['createWellKnownResolver', 'cacheTtlMs', 'cacheMs', createWellKnownResolver],
  ['fetchWellKnownKeys', 'timeout', 'timeoutMs', (o) => fetchWellKnownKeys('example.com', { fetch, ...o })],
  ['createRateLimiter', 'requests', 'limit', createRateLimiter],
  ['createPrometheusMetrics', 'register', 'registry', (o) => createPrometheusMetrics(promClient, o)],
  ['createOpenTelemetryMetrics', 'sender', 'senders', (o) => createOpenTelemetryMetrics(unused, o)],
  ['createVaultClient', 'jwksUrl', 'issuerJwksUrl', createVaultClient],
  ['client.create', 'repoId', 'id', (o) => vault().create({}, o)],
  ['client.join', 'trusthost', 'trustHost', (o) => vault().join('', o)],
  ['repo.invite', 'keyBinding', 'keyBindingSig', (o) => vault().open('team').invite('', o)],
  ['createVaultServer', 'tokenTtlSeconds', 'tokenTtlMs', createVaultServer],
  ['init', 'module', 'module_or_path', init],
  ['initSync', 'module_or_path', 'module', initSync],
]

test.each(NEAR_MISSES)('%s refuses %s, and names %s', async (_call, wrong, right, run) => {
  await expect(async () => run({ [wrong]: 1 })).rejects.toThrow(
    coded('invalid_argument', `${wrong}: did you mean ${right}?`),
  )
  expect(existsSync(path)).toBe(false)
})

test('a key file can be spread into a keyring', () => {
  const keyFile = {
    sealwireKey: 1,
    sender: 'planner',
    alg: 'ED25519',
    keyId: 'k1',
    publicKey,
    privateKey,
  } as const
  expect(createKeyring([keyFile]).records()).toHaveLength(1)
})

test('a snapshot serves as the options for verifying its lines', async () => {
  const log = createAuditLog(privateKey)
  await log.log({ type: 'verify-ok' })
  const snapshot = await log.snapshot()
  expect(await verifyAuditChain(snapshot.lines, publicKey, snapshot)).toMatchObject({ ok: true, length: 1 })
})

test('both Redis stores take one options object', () => {
  const options = {
    timeoutMs: 50,
    onOutage: 'local',
    local: {},
    senderCapacity: 9,
    cacheMs: 0,
    now: Date.now,
  } as const
  expect(() => [
    createRedisReplayStore(redis, options),
    createRedisRevocationStore(redis, options),
  ]).not.toThrow()
})
