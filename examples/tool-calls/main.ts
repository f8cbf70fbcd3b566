// `npm start [-- calls.jsonl]`: this process signs tool calls, and a second one verifies them over a socket.
import { fork } from 'node:child_process'
import { once } from 'node:events'
import { connect } from 'node:net'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { backend, createSender, decodeEnvelope, encodeEnvelope, generateSecret } from 'sealwire'
import { openConnection } from 'sealwire/frame'
import { nodeCrypto } from 'sealwire/node'
import { type Call, readCalls } from './read-calls.js'
import type { Report } from './worker.js'

const RATE_MESSAGES = 200_000
const RATE_CHARACTERS = 100_000_000
const WRITES_IN_FLIGHT = 256

const beside = (name: string): string => fileURLToPath(new URL(name, import.meta.url))
// npm runs scripts from the package's folder, and keeps the user's own in INIT_CWD.
const path = process.argv[2] ? resolve(process.env.INIT_CWD ?? '', process.argv[2]) : beside('sample.jsonl')

function complain(problem: string): void {
  console.error(problem)
  process.exitCode = 1
}

function loadCalls(): Call[] {
  try {
    const calls = readCalls(path, (lineNumber, problem) =>
      complain(`line ${lineNumber} ${problem}, and is skipped`),
    )
    if (calls.length > 0) return calls
    throw new Error('it has no line of JSON')
  } catch (error) {
    console.error(`Cannot use ${path}: ${(error as Error).message}`)
    process.exit(2)
  }
}

const calls = loadCalls()
const secret = generateSecret()
const sender = createSender({ id: 'planner', key: { alg: 'HS256', keyId: 'k1', secret }, crypto: nodeCrypto })
const worker = fork(beside('worker.ts'), { env: { ...process.env, SEALWIRE_SECRET: secret } })
const [port] = (await once(worker, 'message')) as [number]

const sign = ({ text }: Call): Promise<Uint8Array> =>
  sender.sign({ recipient: 'worker', intent: 'TASK', content: text })

async function deliver(
  count: number,
  wireAt: (index: number) => Uint8Array | Promise<Uint8Array>,
): Promise<Report> {
  const reported = once(worker, 'message')
  const connection = await openConnection(connect(port, '127.0.0.1'))
  for (let index = 0; index < count; index++) {
    const sent = connection.send(await wireAt(index))
    if (index % WRITES_IN_FLIGHT === 0) await sent
  }
  await connection.close()
  return (await reported)[0] as Report
}

const printable = (text: string): string =>
  text
    .slice(0, 100)
    .replace(/\p{Cc}/gu, '?')
    .toWellFormed()

const { accepted, samples, refusals } = await deliver(calls.length, (index) => sign(calls[index]!))
for (const content of samples) console.log(`accepted  ${printable(content)}`)
for (const { index, message } of refusals)
  complain(`line ${calls[index]!.lineNumber} was refused: ${message}`)
console.log(`${accepted} of ${calls.length} tool calls accepted\n`)

const genuine = await sign({ lineNumber: 0, text: '{"tool":"pay","amount":10}' })
const tampered = decodeEnvelope(genuine).envelope!
tampered.body.content = '{"tool":"pay","amount":9999}'
const attempts = [genuine, genuine, encodeEnvelope(tampered, 'binary')]
const attacked = await deliver(attempts.length, (index) => attempts[index]!)
for (const { index, code, message } of attacked.refusals) {
  console.log(`refused   ${['the original', 'a replay', 'a tampered message'][index]}: ${code} (${message})`)
}

const meanLength = calls.reduce((sum, { text }) => sum + text.length, 0) / calls.length
const startMs = performance.now()
const flood = await deliver(Math.min(RATE_MESSAGES, Math.ceil(RATE_CHARACTERS / meanLength)), (index) =>
  sign(calls[index % calls.length]!),
)
const rate = Math.round(flood.accepted / ((performance.now() - startMs) / 1000))
console.log(`\nbackend   ${backend()}`)
console.log(
  `rate      ${rate.toLocaleString('en')} messages a second, signed, sent and verified (HS256, nodeCrypto)`,
)
worker.disconnect()
