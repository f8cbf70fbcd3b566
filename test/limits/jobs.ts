// Jobs at ten times their usual size.
import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { createReadStream, openSync } from 'node:fs'
import { appendFile, mkdtemp, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { generateKeyPair } from 'sealwire'
import { FrameDecoder, encodeFrame, trainDictionary } from 'sealwire/frame'
import { nodeCrypto, openAuditLog, verifyAuditFile } from 'sealwire/node'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { CLI } from '../support/cli.js'
import { SMALL, type Trial, pair, task } from './trial.js'

export async function inFolder(job: (folder: string) => Promise<void>) {
  const folder = await mkdtemp(join(tmpdir(), 'sealwire-limits-'))
  await job(folder).finally(() => rm(folder, { recursive: true }))
}

const call = (id: number) =>
  JSON.stringify({ id, tool: 'web_search', arguments: { query: `report ${id}`, limit: 5 } })

/** Runs the command from one file to another, under the same caps as a small trial. */
function runCommand(folder: string, line: string, output: string) {
  const reportPeak =
    'data:text/javascript,process.on("exit",()=>console.error(process.resourceUsage().maxRSS))'
  const flags = [`--max-old-space-size=${SMALL.heapMib}`, '--import', reportPeak]
  const { status, stderr } = spawnSync(process.execPath, [...flags, CLI, ...line.split(' ')], {
    cwd: folder,
    stdio: ['ignore', openSync(join(folder, output), 'w'), 'pipe'],
    encoding: 'utf8',
  })
  assert.equal(status, 0, stderr)
  assert(Number(/\d+(?=\n$)/.exec(stderr)) / 1024 <= SMALL.peakMib, stderr)
}

async function countLines(path: string) {
  let count = 0
  for await (const line of createInterface(createReadStream(path))) if (line) count++
  return count
}

async function commandLines(folder: string) {
  for (let from = 0; from < 1_000_000; from += 10_000) {
    const lines = Array.from(
      { length: 10_000 },
      (_, at) => `${JSON.stringify({ content: call(from + at) })}\n`,
    )
    await appendFile(join(folder, 'calls.jsonl'), lines.join(''))
  }
  runCommand(folder, 'keygen planner --alg HS256', 'keygen.txt')
  runCommand(folder, 'sign --key planner.key --to worker --ttl-ms 3600000 calls.jsonl', 'signed.jsonl')
  runCommand(folder, 'verify --key planner.key --id worker signed.jsonl', 'verified.jsonl')
  assert.equal(await countLines(join(folder, 'verified.jsonl')), 1_000_000)
}

async function batchesOverAStream() {
  const { sender, receiver } = pair()
  const decoder = new FrameDecoder()
  let accepted = 0
  for (let round = 0; round < 1000; round++) {
    const batch = Array.from({ length: 1000 }, (_, id) => task(call(id)))
    const wire = encodeFrame(2, await sender.signBatch(batch, { recipient: 'worker' }))
    for (let at = 0; at < wire.length; at += 1400)
      for (const { payload } of decoder.push(wire.subarray(at, at + 1400)))
        accepted += (await receiver.receiveBatch(payload)).filter(({ ok }) => ok).length
  }
  assert.equal(accepted, 1_000_000)
}

async function burstOnWebCrypto() {
  const { sender, receiver } = pair({}, { crypto: undefined })
  const wires = await Promise.all(Array.from({ length: 10_000 }, (_, id) => sender.sign(task(call(id)))))
  const results = await Promise.all([...wires, ...wires].map(receiver.receive))
  assert.equal(results.filter(({ ok }) => ok).length, wires.length)
}

async function queueDeliveries() {
  const { sender, receiver } = pair()
  let handled = 0
  const consume = createQueueConsumer(receiver, {
    onMessage: () => handled++,
    onDeadLetter: () => assert.fail(),
  })
  for (let id = 0; id < 100_000; id++) await consume(await signQueueMessage(sender, task(call(id))))
  assert.equal(handled, 100_000)
}

function training() {
  const dictionary = trainDictionary(Array.from({ length: 100_000 }, (_, id) => call(id)))
  assert(dictionary.compress(Buffer.from(call(7))).length < call(7).length / 2)
}

async function auditFile(folder: string, entries: number) {
  const path = join(folder, 'audit.jsonl')
  const { publicKey, privateKey } = await generateKeyPair()
  const log = await openAuditLog(path, privateKey)
  for (let written = 0; written < entries; written += 1000)
    await Promise.all(Array.from({ length: 1000 }, () => log.log({ type: 'verify-ok', sender: 'planner' })))
  const result = await verifyAuditFile(path, publicKey, { head: await log.close(), crypto: nodeCrypto })
  assert.deepEqual([result.ok, result.length], [true, entries])
}

export const JOBS: Record<string, Trial> = {
  'command-million': { ...SMALL, isSlow: true, run: () => inFolder(commandLines) },
  'batched-million': { ...SMALL, isSlow: true, run: batchesOverAStream },
  'webcrypto-burst': { heapMib: 128, peakMib: 384, isSlow: true, run: burstOnWebCrypto },
  'queue-deliveries': { ...SMALL, isSlow: true, run: queueDeliveries },
  'dictionary-training': { heapMib: 128, peakMib: 384, isSlow: true, run: training },
  'audit-100000': { ...SMALL, isSlow: true, run: () => inFolder((folder) => auditFile(folder, 100_000)) },
  'audit-million': { ...SMALL, isSlow: true, run: () => inFolder((folder) => auditFile(folder, 1_000_000)) },
}
