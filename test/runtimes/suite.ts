// The one suite. Each job uses one entry of the package and returns plain data, which answers.ts judges from outside.
import * as sealwire from 'sealwire'
import * as peers from 'sealwire/7h3'
import * as advisory from 'sealwire/advisory'
import { createAuditLog, verifyAuditChain } from 'sealwire/audit'
import { defineBinding } from 'sealwire/binding'
import { canonicalize, canonicalizeJson } from 'sealwire/canonical'
import { decodeEnvelopeCbor, encodeEnvelopeCbor } from 'sealwire/cbor'
import { acceptGrants, delegateGrant, issueGrant } from 'sealwire/delegation'
import { decryptWith, encryptTo, generateEncryptionKeyPair } from 'sealwire/encryption'
import * as fetchproxy from 'sealwire/fetchproxy'
import * as frame from 'sealwire/frame'
import * as http from 'sealwire/http'
import { createKeyring, createMemoryRevocationStore, withRevocationCheck } from 'sealwire/keys'
import { signedTransport } from 'sealwire/mcp'
import { createOpenTelemetryMetrics } from 'sealwire/metrics'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { rfc9421 } from 'sealwire/rfc9421'
import { createTestPair } from 'sealwire/testing'
import { createMemoryVaultState, createVaultClient, generateIdentity } from 'sealwire/vault'
import { createVaultServer } from 'sealwire/vault/server'
import { createWebhookSigner, createWebhookVerifier } from 'sealwire/webhook'
import { openChannel } from 'sealwire/websocket'
import { SECRET, party } from '../support/parties.js'
import { ED25519, ENVELOPE, JSON_TEXT, TEXT, WEBHOOK, X25519 } from './inputs.js'
import { memoryVaultStorage } from './vault-storage.js'

// At global scope, where workerd allows no clock, randomness or timer.
const planner = party('planner', 'worker')
const worker = party('worker', 'planner')

const TASK = { recipient: 'worker', intent: 'TASK', content: TEXT }
const utf8 = (text: string) => new TextEncoder().encode(text)
const text = (bytes: Uint8Array) => new TextDecoder().decode(bytes)
const hex = (bytes: Uint8Array) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join('')
const fromHex = (digits: string) => Uint8Array.from(digits.match(/../g)!, (pair) => parseInt(pair, 16))
const verdict = (result: any) => (result.ok ? result.envelope.body.content : result.code)

async function envelopes() {
  const formats: Record<string, unknown> = {}
  for (const format of ['binary', 'json', 'compact', 'frame']) {
    const wire = await party('planner', 'worker', { format }).sender.sign(TASK)
    formats[format] = [
      verdict(await worker.receiver.receive(wire)),
      verdict(await worker.receiver.receive(wire)),
    ]
  }
  const signed = await sealwire.signEnvelopeEd25519(ENVELOPE, ED25519.privateKey, 'k1')
  const altered = { ...signed, body: { ...signed.body, content: 'altered' } }
  const forger = party('planner', 'worker', { key: { alg: 'HS256', keyId: 'k1', secret: `not ${SECRET}` } })
  const batch = await planner.sender.signBatch([TASK, { ...TASK, content: 'second' }], {
    recipient: 'worker',
  })
  return {
    formats,
    canonical: sealwire.canonicalizeEnvelope(ENVELOPE),
    hmac: (await sealwire.signEnvelopeHmac(ENVELOPE, SECRET, 'k1')).signature.value,
    ed25519: signed.signature.value,
    verified: await Promise.all(
      [signed, altered].map((one) => sealwire.verifyEnvelopeEd25519(one, ED25519.publicKey)),
    ),
    forged: verdict(await worker.receiver.receive(await forger.sender.sign(TASK))),
    batch: (await worker.receiver.receiveBatch(batch)).map(verdict),
  }
}

function frames() {
  const Call = frame.defineMessage({ id: 'u64', tool: 'str' })
  const dictionary = frame.createDictionary(['summarise report '])
  const compressed = dictionary.compress(utf8('summarise report 7'))
  const damaged = frame.encodeFrame(7, utf8(TEXT))
  damaged[damaged.length - 6] ^= 1
  return {
    // The long input is folded with SIMD, and the short one is not.
    crc32c: [frame.crc32c(utf8('123456789')), frame.crc32c(utf8(TEXT.repeat(5000)))],
    calls: Call.decodeFrames(Call.encodeFrames(7, [{ id: 2n ** 64n - 1n, tool: TEXT }])).map(
      ({ id, tool }) => `${id} ${tool}`,
    ),
    dictionary: [compressed.length < 10, text(dictionary.decompress(compressed))],
    damaged: frame.decodeFrame(damaged).code,
  }
}

async function keys() {
  const keyring = createKeyring()
  const revocations = createMemoryRevocationStore()
  const { sender } = party('planner', 'worker', { key: keyring })
  const { receiver } = party(
    'worker',
    'planner',
    {},
    { keys: withRevocationCheck(keyring.resolve, revocations) },
  )
  const { keyId } = await keyring.rotate('planner')
  const [first, second] = [await sender.sign(TASK), await sender.sign(TASK)]
  await keyring.rotate('planner')
  const afterRotation = verdict(await receiver.receive(first))
  await revocations.revoke('planner', keyId)
  return [afterRotation, verdict(await receiver.receive(second))]
}

async function requests(scheme: http.Scheme) {
  const original = new Request('http://127.0.0.1/tasks?n=1', { method: 'POST', body: TEXT })
  const request = await http.signRequest(planner.sender, original, { recipient: 'worker', scheme })
  const moved = new Request('http://127.0.0.1/admin', {
    method: 'POST',
    headers: request.headers,
    body: TEXT,
  })
  const refused = await http.verifyRequest(worker.receiver, moved, { schemes: [scheme] })
  const accepted = await http.verifyRequest(worker.receiver, request, { schemes: [scheme] })
  const response = await http.signResponse(worker.sender, new Response('done'), accepted)
  const answer = await http.verifyResponse(planner.receiver, response, request, {
    scheme,
    recipient: 'worker',
  })
  return [refused.code, accepted.sender, text(accepted.body), text(answer.body)]
}

async function webhooks() {
  const { secret, id, nowMs } = WEBHOOK
  const headers = await createWebhookSigner({ secret, now: () => nowMs }).sign({ id, body: TEXT })
  const verifier = createWebhookVerifier({
    secret,
    now: () => nowMs,
    replayCache: sealwire.createMemoryReplayStore(),
  })
  return [
    headers['webhook-signature'],
    (await verifier.verify(TEXT, headers)).ok,
    (await verifier.verify(TEXT, headers)).code,
  ]
}

async function bindings() {
  const { client, server } = await createTestPair({ alg: 'ED25519' })
  const binding = defineBinding({ name: 'acme.test' })
  const wire = await binding.sign(client.sender, { ...TASK, recipient: server.id })
  return [
    verdict(await server.receiver.receive(wire)),
    verdict(await binding.receive(server.receiver, wire, { check: () => false })),
    verdict(await binding.receive(server.receiver, wire)),
  ]
}

async function queues() {
  const handled: unknown[] = []
  const consume = createQueueConsumer(worker.receiver, {
    onMessage: (content) => void handled.push(content),
    onDeadLetter: ({ rejection }) => void handled.push(rejection.code),
  })
  const body = await signQueueMessage(planner.sender, { recipient: 'worker', content: TEXT })
  await consume(body)
  return [handled, (await consume(body)).status]
}

async function peerBindings() {
  const { client, server } = await createTestPair({ alg: 'ED25519' })
  const text = await peers.signQueueMessage({ text: TEXT }, { ...client, recipient: server.id })
  const jobs = await peers.verifyQueueBatch([text, '{}'], server)
  const { headers } = await peers.signResponse(TEXT, server)
  const handle = peers.wrapMcpServer(({ params }) => ({ jsonrpc: '2.0', id: 1, result: params }), server)
  const call = peers.wrapMcpClient(handle, { ...client, peerAgentId: server.id })
  return [
    jobs.map((job) => (job.ok ? job.payload : job.code)),
    (await peers.verifyResponse(TEXT, new Headers(headers), client)).ok,
    (await peers.verifyGrpcCall(await peers.signGrpcCall(client), server)).ok,
    (await call({ jsonrpc: '2.0', id: 1, method: 'echo', params: [TEXT] })).result,
  ]
}

async function channels(echoUrl: string) {
  const heard: string[] = []
  const channel = openChannel(new WebSocket(echoUrl), {
    ...planner,
    peer: 'worker',
    onMessage(data) {
      if (heard.push(typeof data === 'string' ? data : hex(data)) === 2) channel.close()
    },
  })
  await channel.send(TEXT)
  await channel.send(Uint8Array.of(1, 2, 3))
  return [await channel.closed, heard]
}

async function mcp() {
  const ends: any[] = [1, 0].map((other) => ({
    async start() {},
    async close() {},
    send: async (message: object) => ends[other].onmessage(JSON.parse(JSON.stringify(message))),
  }))
  const client = signedTransport(ends[0], { ...planner, peer: 'worker' })
  const server = signedTransport(ends[1], { ...worker, peer: 'planner' })
  server.onmessage = ({ id, params }: any, { authInfo }: any) =>
    server.send({ jsonrpc: '2.0', id, result: { ...params, caller: authInfo.clientId } })
  await Promise.all([client.start(), server.start()])
  return new Promise((resolve, reject) => {
    client.onmessage = resolve
    client.onerror = server.onerror = reject
    client.send({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: TEXT } }).catch(reject)
  })
}

async function audit() {
  const log = createAuditLog(ED25519.privateKey)
  for (const sender of ['a', 'b', 'c']) await log.log({ type: 'verify-ok', sender })
  const entries = await log.query()
  const whole = await verifyAuditChain(entries, ED25519.publicKey)
  const edited = await verifyAuditChain(entries.with(1, { ...entries[1], sender: 'x' }), ED25519.publicKey)
  return [whole.ok, whole.length, edited.brokenAt]
}

async function encryption() {
  const { publicKey, privateKey } = await generateEncryptionKeyPair()
  const wire = await party('planner', 'worker', { encryption: encryptTo({ worker: publicKey }) }).sender.sign(
    TASK,
  )
  const { receiver } = party('worker', 'planner', {}, { encryption: decryptWith([privateKey]) })
  return [verdict(await worker.receiver.receive(wire)), verdict(await receiver.receive(wire))]
}

async function delegation() {
  const key = { alg: 'ED25519', keyId: 'k2', ...ED25519 } as const
  const [owner, lead] = ['owner', 'léad'].map((id) => sealwire.createSender({ id, key }))
  const terms = { subject: 'léad', scopes: [{ pathGlob: '/é/**' }], ttlMs: 60_000, maxDelegations: 1 }
  const grant = await delegateGrant(lead, await issueGrant(owner, terms), { subject: 'planner' })
  const grants = acceptGrants({ roots: ['owner'], keys: () => key })
  const verdicts = []
  for (const path of ['/é/7', '/admin']) {
    const request = new Request(`https://worker.example${path}`)
    const signed = await http.signRequest(planner.sender, request, { recipient: 'worker', grant })
    const result: any = await http.verifyRequest(worker.receiver, signed, { grants })
    verdicts.push(result.code ?? result.grant.subjects)
  }
  return verdicts
}

function advisories() {
  const hash = advisory.computeDecisionHash('Sentinel', 'circular_logic', { b: 1, a: 2 }, 'WARN')
  const parsed = advisory.parseAdvisory(
    advisory.serializeAdvisory({
      role: 'Sentinel',
      check: 'circular_logic',
      result: 'WARN',
      severity: 'MED',
      evidence: [],
      recommendation: TEXT,
      decision_hash: hash,
      timestamp_logical: 9007199254740993n,
    }),
  )
  return [parsed.decision_hash, `${parsed.timestamp_logical}`]
}

async function sealing() {
  const shared = await fetchproxy.ecdhX25519(fromHex(X25519.privateKey), fromHex(X25519.peerPublicKey))
  const key = await fetchproxy.hkdfSha256(shared, utf8('salt'), utf8('info'), 32)
  return hex(await fetchproxy.aesGcmSeal(key, new Uint8Array(12), utf8(TEXT), utf8('place')))
}

async function vault() {
  const server = createVaultServer({ storage: memoryVaultStorage() })
  const [owner, member] = [0, 1].map(() =>
    createVaultClient({
      identity: generateIdentity('http://127.0.0.1'),
      state: createMemoryVaultState(),
      fetch: (url, init) => server.fetch(new Request(url, init)),
    }),
  )
  const repo = await owner.create(TEXT)
  const joined = await member.join(await repo.invite(await member.inviteRequest()))
  const { data } = await joined.pull()
  await repo.remove(await member.memberId())
  return [data, await joined.pull().catch((error) => error.code)]
}

async function metrics() {
  const counted: string[] = []
  const meter = { createCounter: () => ({ add: (_: number, { outcome }: any) => counted.push(outcome) }) }
  const { receiver } = party('worker', 'planner', {}, { telemetry: createOpenTelemetryMetrics(meter) })
  await receiver.receive(await planner.sender.sign(TASK))
  await receiver.receive('junk')
  return counted
}

const JOBS: Record<string, (echoUrl: string) => unknown> = {
  '.': envelopes,
  './advisory': advisories,
  './audit': audit,
  './binding': bindings,
  './canonical': () => [text(canonicalizeJson(utf8(JSON_TEXT))), canonicalize(JSON.parse(JSON_TEXT))],
  './cbor': () => [hex(encodeEnvelopeCbor(ENVELOPE)), decodeEnvelopeCbor(encodeEnvelopeCbor(ENVELOPE))],
  './delegation': delegation,
  './encryption': encryption,
  './fetchproxy': sealing,
  './frame': frames,
  './http': () => requests('sealwire'),
  './keys': keys,
  './mcp': mcp,
  './metrics': metrics,
  './7h3': peerBindings,
  './queue': queues,
  './rfc9421': () => requests(rfc9421()),
  './vault': vault,
  './webhook': webhooks,
  './websocket': channels,
}

/** `echoUrl` is a WebSocket server that sends each message of a signed channel back. */
export async function runSuite(echoUrl: string, without: string[] = []) {
  const answers: Record<string, unknown> = {}
  for (const [entry, job] of Object.entries(JOBS).filter(([entry]) => !without.includes(entry))) {
    try {
      answers[entry] = await job(echoUrl)
    } catch (error: any) {
      answers[entry] = `${error}\n${error.stack}\n${error.cause}`
    }
  }
  return { backend: sealwire.backend(), answers }
}
