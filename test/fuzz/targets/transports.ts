import { decodeEnvelope } from '../../../src/index.js'
import { Fault } from '../../../src/internal/fault.js'
import * as carriers from '../../../src/mcp/carrier.js'
import { isMessage } from '../../../src/mcp/json-rpc.js'
import { nodeCrypto } from '../../../src/platform/node/node-crypto.js'
import {
  signRequest,
  signResponse,
  verifyRequest,
  verifyResponse,
} from '../../../src/transports/http/index.js'
import { createQueueConsumer, signQueueMessage } from '../../../src/transports/queue/index.js'
import { defineBinding, encodeRecords, readRecord } from '../../../src/binding/index.js'
import { createWebhookSigner, createWebhookVerifier } from '../../../src/transports/webhook/index.js'
import {
  readChallenge,
  readControl,
  writeChallenge,
  createChallengeNonce,
} from '../../../src/transports/websocket/protocol.js'
import type { Target } from '../campaign.js'
import {
  TEXTS,
  bytesOf,
  forgetfulStore,
  headerAndBody,
  jsonOf,
  now,
  parsedBy,
  receiverWith,
  senderWith,
  signedTarget,
} from './fixtures.js'

const sender = senderWith()
const receiver = receiverWith()

/** Several values in one input, a line each. Header values arrive as Latin-1. */
const joinLines = (...parts: (string | null)[]) => bytesOf(parts.join('\n'))
function splitLines(input: Buffer, count: number): [Buffer, ...string[]] {
  const lines = input.toString('latin1').split('\n')
  const heads = Array.from({ length: count }, () => lines.shift() ?? '')
  return [Buffer.from(lines.join('\n'), 'latin1'), ...heads]
}

async function webhook(scheme: 'standard' | '7h3'): Promise<Target> {
  const options = { scheme, secret: `whsec_${'c2VjcmV0'.repeat(4)}`, crypto: nodeCrypto, now }
  const verifier = createWebhookVerifier({ ...options, replayCache: forgetfulStore })
  const signer = createWebhookSigner(options)
  const signed = await Promise.all(
    TEXTS.map((body) => signer.sign({ id: scheme === '7h3' ? undefined : 'evt_1', body })),
  )
  const names = Object.keys(signed[0]!)
  const samples = signed.map((headers, index) => joinLines(...Object.values(headers), TEXTS[index]!))
  async function run(input: Buffer) {
    const [body, ...values] = splitLines(input, names.length)
    return {
      ...(await verifier.verify(body, Object.fromEntries(names.map((name, at) => [name, values[at]])))),
      body,
    }
  }
  return signedTarget(
    { name: `webhook-${scheme}`, weight: 3, samples, run, skipsCore: true },
    (result) => result,
  )
}

/** What the platform itself refuses to build never reaches Sealwire. */
function ifValid<T>(build: () => T): T | undefined {
  try {
    return build()
  } catch {
    return undefined
  }
}

async function http(): Promise<Target[]> {
  const origin = 'https://worker.invalid'
  const post = (body: string) => new Request(`${origin}/orders?page=2`, { method: 'POST', body })
  const requests = await Promise.all(
    TEXTS.map((body) => signRequest(sender, post(body), { recipient: 'worker' })),
  )
  const verified: any = await verifyRequest(receiver, requests[1]!.clone())
  const responses = await Promise.all(
    TEXTS.map((body) => signResponse(senderWith({ id: 'worker' }), new Response(body), verified)),
  )
  const caller = receiverWith({ id: 'planner' })
  const sampleOf = (header: string, head: string) => (message: Request | Response, index: number) =>
    joinLines(message.headers.get(header), message.headers.get('content-type'), head, TEXTS[index]!)

  async function runRequest(input: Buffer) {
    const [body, envelope, type, path] = splitLines(input, 3)
    const headers = { 'x-7h3-envelope': envelope!, 'content-type': type! }
    const request = ifValid(() => new Request(`${origin}/${path}`, { method: 'POST', headers, body }))
    return (
      request && {
        ...(await verifyRequest(receiver, request)),
        head: request.url.split('#')[0]!.replace(/\?$/, ''),
      }
    )
  }
  async function runResponse(input: Buffer) {
    const [body, envelope, type, status] = splitLines(input, 3)
    const headers = { 'x-7h3-response': envelope!, 'content-type': type! }
    const response = ifValid(() => new Response(body, { status: Number(status), headers }))
    return response && { ...(await verifyResponse(caller, response, requests[1]!)), head: response.status }
  }
  const signedPart = (result: any) => [headerAndBody(result), result.body, result.head]
  return [
    await signedTarget(
      {
        name: 'http-request',
        weight: 0.5,
        samples: requests.map(sampleOf('x-7h3-envelope', 'orders?page=2')),
        run: runRequest,
      },
      signedPart,
    ),
    await signedTarget(
      {
        name: 'http-response',
        weight: 0.5,
        samples: responses.map(sampleOf('x-7h3-response', '200')),
        run: runResponse,
      },
      signedPart,
    ),
  ]
}

async function streamRecords(): Promise<Target> {
  const stream = defineBinding({ name: 'fuzz.stream' })
  const streamId = 'stream-1'
  const signer = () => stream.recordSigner(sender, { streamId, recipient: 'worker' })
  const samples = []
  for (const content of TEXTS) {
    const body = { intent: 'TASK', content } as const
    const attachment = bytesOf(content)
    for (const record of [signer().sign(body, attachment), signer().signBatch([body, body], attachment)])
      samples.push(bytesOf(encodeRecords([await record])))
  }
  async function run(input: Buffer) {
    const record = readRecord(input, 0)
    if (!record) return { ok: false, code: 'malformed' }
    const results = await stream
      .recordVerifier(receiver, { streamId, peer: 'planner', skipReplayStore: true })
      .verify(record)
    return results.map((result) => ({ ...result, attachment: record.attachment }))
  }
  return signedTarget({ name: 'stream-records', weight: 5, samples, run }, (result) => [
    headerAndBody(result),
    result.attachment,
  ])
}

async function queue(): Promise<Target> {
  const consume = createQueueConsumer<any>(receiver, {
    onMessage: (_content, envelope, seen) => Object.assign(seen, { ok: true, envelope }),
    onDeadLetter() {},
    acceptUnbound: true,
  })
  const samples = []
  for (const content of TEXTS) {
    const message = { recipient: 'worker', intent: 'TASK', content } as const
    samples.push(bytesOf(await signQueueMessage(sender, message)))
    samples.push(jsonOf({ envelope: decodeEnvelope(await sender.sign(message)).envelope, payload: content }))
  }
  async function run(input: Buffer) {
    const seen = { ok: false }
    const outcome = await consume(input, seen)
    return { ...seen, outcome }
  }
  return signedTarget({ name: 'queue', weight: 3, samples, run }, headerAndBody)
}

async function mcp(): Promise<Target> {
  const messages: any[] = [
    { id: 1, method: 'tools/call', params: { name: 'search', arguments: { q: TEXTS[3] } } },
    { id: 'a', method: 'initialize', params: { protocolVersion: '2025-06-18' } },
    { method: 'notifications/initialized' },
    { id: 1, result: { content: [] } },
    { id: 2, error: { code: -32601, message: 'No such method' } },
  ]
  const samples = []
  for (const message of messages)
    samples.push(
      jsonOf((await carriers.seal(sender, { jsonrpc: '2.0', ...message }, 'worker', undefined)).carrier),
    )
  const run = parsedBy((carrier) =>
    isMessage(carrier) ? carriers.open(receiver, carrier, () => undefined) : undefined,
  )
  return signedTarget({ name: 'mcp-carriers', weight: 3, samples, run }, (result) => [
    headerAndBody(result),
    result.message,
  ])
}

export async function transportTargets(): Promise<Target[]> {
  return [
    await webhook('standard'),
    await webhook('7h3'),
    ...(await http()),
    await streamRecords(),
    await queue(),
    await mcp(),
    {
      name: 'websocket-control',
      weight: 2,
      samples: [writeChallenge(createChallengeNonce()), 'hello 1048576 4194304', 'credit 65536', 'end'].map(
        bytesOf,
      ),
      run(input) {
        const nonce = readChallenge(`${input}`)
        return nonce instanceof Fault ? readControl(`${input}`) : nonce
      },
      skipsCore: true,
    },
  ]
}
