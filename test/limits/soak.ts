// node --expose-gc --import tsx test/limits/soak.ts [messages]
// Feeds one receiver on a simulated clock, prints ten readings of memory, and fails unless they are flat.
import assert from 'node:assert/strict'
import { createMemoryReplayStore, createReceiver, createSender, generateSecret } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import { readMemory } from './memory.js'

const messages = Number(process.argv[2] ?? 5_000_000)
assert(messages >= 100_000 && messages % 10 === 0, 'Give a multiple of ten, from 100000')
const FORMATS = ['binary', 'json', 'compact', 'frame'] as const
/** The clock gains a millisecond a message, so the run spans at least fifty lifetimes. */
const ttlMs = Math.min(60_000, Math.floor(messages / 50))
/** The resident size also follows the young generation, which V8 enlarges by up to 32 MiB. */
const MAX_GROWTH_MIB = { held: 1.5, resident: 40 }

let nowMs = 1_800_000_000_000
const shared = { crypto: nodeCrypto, now: () => nowMs }
const key = { alg: 'HS256', keyId: 'k1', secret: generateSecret() } as const
const replayCache = createMemoryReplayStore()
const receiver = createReceiver({ id: 'worker', keys: () => key, replayCache, ...shared })

// Senders come and go, so that what is kept for each would show too.
const newSender = (index: number) =>
  createSender({ id: `sender-${index}`, key, format: FORMATS[index % 4], ttlMs, ...shared })
const senders = Array.from({ length: 16 }, (_, index) => newSender(index))

const readings = []
for (let count = 1; count <= messages; count++, nowMs++) {
  if (count % 1000 === 0) senders[8 + ((count / 1000) % 8)] = newSender(16 + count / 1000)
  const content = `${count % 3 ? 'report' : 'résumé'} ${count} `.repeat(1 + (count % 20))
  const wire = await senders[count % 16]!.sign({ recipient: 'worker', intent: 'TASK', content })
  const result = await receiver.receive(wire)
  assert(result.ok && result.envelope.body.content === content)
  if (count % 97 === 0) {
    assert.equal(((await receiver.receive(wire)) as any).code, 'replayed')
    assert.equal(((await receiver.receive(wire.slice(0, -3))) as any).code, 'malformed')
  }
  if (count % (messages / 10) === 0) {
    readings.push({ messages: count, entries: replayCache.size, ...readMemory() })
    console.log(JSON.stringify(readings.at(-1)))
  }
}

// The first two readings are warm-up. Tables grow and shrink in steps, so the highest of each half are compared.
for (const measure of ['held', 'resident'] as const) {
  const [early, late] = [readings.slice(2, 6), readings.slice(6)].map((half) =>
    Math.max(...half.map((reading) => reading[measure])),
  )
  assert(late! - early! <= MAX_GROWTH_MIB[measure], `Memory (${measure}) grew from ${early} to ${late} MiB`)
}
console.log('Memory is flat')
