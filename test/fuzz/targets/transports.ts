import { decodeEnvelope } from '../../../src/index.js'
import * as carriers from '../../../src/mcp/carrier.js'
import { isMessage } from '../../../src/mcp/json-rpc.js'
import { createQueueConsumer, signQueueMessage } from '../../../src/transports/queue/index.js'
import { defineBinding, encodeRecords, readRecord } from '../../../src/binding/index.js'
import type { Target } from '../campaign.js'
import {
  TEXTS,
  bytesOf,
  headerAndBody,
  jsonOf,
  parsedBy,
  receiverWith,
  senderWith,
  signedTarget,
} from './fixtures.js'

const sender = senderWith()
const receiver = receiverWith()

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
      jsonOf((await carriers.seal(sender, { jsonrpc: '2.0', ...message }, { recipient: 'worker' })).carrier),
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
  return [await streamRecords(), await queue(), await mcp()]
}
