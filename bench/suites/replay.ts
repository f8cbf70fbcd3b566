import { randomBytes } from 'node:crypto'
import { type ClaimStatus, type MemoryReplayStore, type ReplayEntry, createMemoryReplayStore } from 'sealwire'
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

const START_MS = 1_800_000_000_000
const PER_MS = 200
/** Two lifetimes at 200,000 a second, so that the second is spent replacing what expires. */
const SUSTAINED_CLAIMS = PER_MS * 120_000

/** Claims a new message with the default life of a minute. */
type Send = (sender: string, nowMs: number) => ClaimStatus

function sendTo(store: MemoryReplayStore): Send {
  let count = 0
  return (sender, nowMs) => {
    const [at, lap] = [count % (LIVE * 4), Math.floor(count++ / (LIVE * 4))]
    const [messageId, nonce] = [hex.slice(at, at + 30), hex.slice(lap, lap + 24)]
    return store.claim({ sender, messageId, nonce, expiresAtMs: START_MS + nowMs + 60_000 }, START_MS + nowMs)
  }
}

/** One sender at 200,000 a second beside a few others, and then a trickle while the memory is given back. */
function sustainedTraffic(send: Send): void {
  for (let count = 0; count < SUSTAINED_CLAIMS; count++) {
    const sender = count % 10_000 ? 'planner' : `other-${count % 70_000}`
    check(send(sender, Math.floor(count / PER_MS)) === 'claimed')
  }
  for (let count = 0; count < 5000; count++) check(send('planner', 200_000 + count) === 'claimed')
}

/** 250,000 senders, one more who is refused, and then as many again as the first expire. */
function manySenders(send: Send): void {
  for (let count = 0; count < 250_000; count++) check(send(`first-${count}`, 0) === 'claimed')
  for (let nowMs = 0; nowMs < 50_000; nowMs++) check(send('one more', nowMs) === 'full')
  for (let count = 0; count < 250_000; count++)
    check(send(`second-${count}`, 60_001 + (count >> 2)) === 'claimed')
}

const sustainedRate = (): Job => ({
  operations: SUSTAINED_CLAIMS,
  run: () => sustainedTraffic(sendTo(createMemoryReplayStore())),
  close: () => '200,000 a second allows 5 µs a claim',
})

/** Times each call. The row's note gives the longest, garbage collection included. */
function longestPause(traffic: (send: Send) => void, operations: number): Job {
  let longestMs = 0
  return {
    operations,
    prepare: () => gc!(),
    run() {
      const send = sendTo(createMemoryReplayStore())
      traffic((sender, nowMs) => {
        const startMs = performance.now()
        const status = send(sender, nowMs)
        longestMs = Math.max(longestMs, performance.now() - startMs)
        return status
      })
    },
    close: () => `longest call ${longestMs.toFixed(1)} ms, against a limit of 10`,
  }
}

export default [
  {
    work: 'memory replay store, a million live entries, steady traffic',
    target: 3,
    ours: () => job(inTable),
    peers: { Map: () => ({ ...job(inMap), close: bytesPerEntry }) },
  },
  {
    work: 'memory replay store, 200,000 a second from one sender, sustained',
    ours: sustainedRate,
    peers: {},
    isLong: true,
  },
  {
    work: 'memory replay store, longest pause, to 12 million live entries and back',
    ours: () => longestPause(sustainedTraffic, SUSTAINED_CLAIMS),
    peers: {},
    isLong: true,
  },
  {
    work: 'memory replay store, longest pause, 250,000 senders and one more',
    ours: () => longestPause(manySenders, 550_000),
    peers: {},
    isLong: true,
  },
] satisfies Comparison[]
