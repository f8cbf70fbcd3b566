import { unbound } from '../../../src/binding/index.js'
import * as peers from '../../../src/protocols/7h3/index.js'
import type { Target } from '../campaign.js'
import {
  ED25519_KEY,
  TEXTS,
  bytesOf,
  headerAndBody,
  joinLines,
  receiverWith,
  senderWith,
  signedTarget,
  splitLines,
} from './fixtures.js'

const receiver = receiverWith()
const signing = { sender: senderWith({ key: ED25519_KEY }), recipient: 'worker' }
// Cheaper, where 7h3 allows it or only we read.
const hmac = { sender: senderWith(), recipient: 'worker' }
const task = (content: string, format: 'json' | 'compact', correlationId?: string) =>
  unbound.sign(hmac.sender, { intent: 'TASK', recipient: 'worker', content, correlationId }, { format })

async function responses(): Promise<Target> {
  const samples = []
  for (const body of TEXTS)
    samples.push(joinLines((await peers.signResponse(body, signing)).headers['x-7h3-response'], body))
  async function run(input: Buffer) {
    const [body, header] = splitLines(input, 1)
    return { ...(await peers.verifyResponse(body, { 'x-7h3-response': header }, { receiver })), body }
  }
  return signedTarget({ name: '7h3-responses', weight: 1, samples, run }, (result) => [
    headerAndBody(result),
    result.body,
  ])
}

async function grpc(): Promise<Target> {
  const samples = [bytesOf((await peers.signGrpcCall(hmac))[peers.GRPC_METADATA_KEY])]
  const run = (input: Buffer) => peers.verifyGrpcCall({ [peers.GRPC_METADATA_KEY]: input }, { receiver })
  return signedTarget({ name: '7h3-grpc', weight: 1, samples, run }, headerAndBody)
}

async function queue(): Promise<Target> {
  const samples = []
  for (const payload of [...TEXTS, { job: [1.5, null, TEXTS[3]] }])
    samples.push(bytesOf(await peers.signQueueMessage(payload, signing)))
  const run = (input: Buffer) => peers.verifyQueueMessage(input, { receiver })
  return signedTarget({ name: '7h3-queue', weight: 1, samples, run }, (result) => [
    headerAndBody(result),
    result.payload,
  ])
}

async function websocket(): Promise<Target> {
  const samples = []
  for (const content of TEXTS) samples.push(bytesOf(await task(content, 'json', '1')))
  const run = (data: Buffer) =>
    new Promise((resolve, onError) => {
      const socket = Object.assign(new EventTarget(), { send() {} })
      // The wait for an early frame keeps no process alive.
      const alive = setTimeout(onError, 10_000, new Error('A frame got no verdict'))
      const settle = (result: object) => (clearTimeout(alive), resolve(result))
      const onVerifyFail = ({ code }: any) => settle({ ok: false, code })
      peers
        .wrapWebSocket(socket as any, {
          sender: signing.sender,
          receiver,
          reorderMs: 1,
          onVerifyFail,
          onError,
        })
        .onMessage((payload, envelope) => settle({ ok: true, envelope, payload }))
      socket.dispatchEvent(new MessageEvent('message', { data }))
    })
  return signedTarget({ name: '7h3-websocket', weight: 1, samples, run }, headerAndBody)
}

async function mcp(): Promise<Target> {
  const samples = []
  for (const [id, params] of [
    [1, TEXTS],
    ['a', {}],
    [undefined, []],
  ])
    samples.push(
      bytesOf(await task(JSON.stringify({ jsonrpc: '2.0', id, method: 'echo', params }), 'compact')),
    )
  async function run(input: Buffer) {
    let seen: object = { ok: false }
    const handler = (request: any, envelope: unknown) => ((seen = { ok: true, envelope, request }), request)
    await peers.wrapMcpServer(handler, { sender: hmac.sender, receiver })(input)
    return seen
  }
  return signedTarget({ name: '7h3-mcp', weight: 1, samples, run }, (result) => [
    headerAndBody(result),
    result.request,
  ])
}

export async function peerTargets(): Promise<Target[]> {
  return [await responses(), await grpc(), await queue(), await websocket(), await mcp()]
}
