import { randomBytes } from 'node:crypto'
import { type ReplayEntry, createMemoryReplayStore } from 'sealwire'
import type { Comparison, Job } from '../comparison.js'
import { check } from '../jobs.js'

const LIVE = 1_000_000
/** Each run is long enough to include a sweep of the table. */
const CLAIMS_PER_RUN = 850_000

const hex = randomBytes(LIVE * 2 + 64).toString('hex')

type Claim = (entry: ReplayEntry, nowMs: number) => boolean

/**
 * Fills a store at one claim a millisecond, each held for `LIVE` ms, and returns a run of more of the same. Ids are
 * slices of one string, as they are off the wire.
 */
function steadyTraffic(claim: Claim): () => void {
  let nowMs = 0
  function advance(count: number): void {
    for (const end = nowMs + count; nowMs < end; nowMs++) {
      const at = nowMs % (LIVE * 4)
      const entry = {
        sender: 'planner',
        messageId: hex.slice(at, at + 30),
        nonce: hex.slice(at + 30, at + 54),
        expiresAtMs: nowMs + LIVE - 1,
      }
      check(claim(entry, nowMs))
    }
  }
  advance(LIVE)
  return () => advance(CLAIMS_PER_RUN)
}

function inTable(): Claim {
  const store = createMemoryReplayStore()
  return (entry, nowMs) => store.claim(entry, nowMs) === 'claimed'
}

function inMap(): Claim {
  const seen = new Map<string, number>()
  // A ring of keys is the cheapest way to expire them from a Map.
  const ring = new Array<string>(LIVE).fill('')
  return ({ sender, messageId, nonce, expiresAtMs }, nowMs) => {
    const key = `${sender}|${messageId}|${nonce}`
    seen.delete(ring[nowMs % LIVE]!)
    ring[nowMs % LIVE] = key
    return !seen.has(key) && !!seen.set(key, expiresAtMs)
  }
}

/** A store lives for one run, or the collector would charge one contender for tracing the other's heap. */
function job(createStore: () => Claim): Job {
  const ready: (() => void)[] = []
  return {
    operations: CLAIMS_PER_RUN,
    prepare() {
      ready.push(steadyTraffic(createStore()))
      gc!()
    },
    run: () => ready.pop()!(),
  }
}

function memoryInUse(): number {
  // Twice, because array buffers are freed in the background after the first.
  gc!()
  gc!()
  const { heapUsed, arrayBuffers } = process.memoryUsage()
  return heapUsed + arrayBuffers
}

function bytesPerEntry(): string {
  const before = memoryInUse()
  const run = steadyTraffic(inTable())
  const sizes = Array.from({ length: 5 }, () => (run(), ((memoryInUse() - before) / LIVE).toFixed(0)))
  return `bytes an entry over five more runs: ${sizes.join(', ')}`
}

export default [
  {
    work: 'memory replay store, a million live entries, steady traffic',
    target: 3,
    ours: () => job(inTable),
    peers: { Map: () => ({ ...job(inMap), close: bytesPerEntry }) },
  },
] satisfies Comparison[]
