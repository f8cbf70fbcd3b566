// `#web-hmac` on Node, whose WebCrypto runs in the thread pool. Waking a thread costs more than a short HMAC does, and
// threads fall asleep between jobs that come one by one. So while jobs are running, new ones gather and start together.
import { setImmediate } from 'node:timers'
import type { Bytes } from '../internal/bytes.js'
import { webHmac as computeNow } from './web-hmac.js'

const BURST = 32
/** A longer job keeps its thread awake, and would cost more to copy. */
const MAX_GATHERED_BYTES = 2048

interface Job {
  key: CryptoKey
  data: Bytes
  resolve(mac: ArrayBuffer): void
  reject(error: unknown): void
}

/** Where gathered jobs keep their data, which may be scratch memory. A buffer for each would cost a tenth more. */
const waitingRoom = /* @__PURE__ */ new ArrayBuffer(BURST * MAX_GATHERED_BYTES)
let gathered: Job[] = []
let running = 0

function startGathered(): void {
  const jobs = gathered
  gathered = []
  for (const job of jobs) void start(job)
}

async function start({ key, data, resolve, reject }: Job): Promise<void> {
  running++
  try {
    resolve(await computeNow(key, data))
  } catch (error) {
    reject(error)
  }
  if (--running === 0) startGathered()
}

export function webHmac(key: CryptoKey, data: Bytes): Promise<ArrayBuffer> {
  if (data.length > MAX_GATHERED_BYTES) return computeNow(key, data)
  return new Promise((resolve, reject) => {
    if (running === 0) return void start({ key, data, resolve, reject })
    const copy = new Uint8Array(waitingRoom, gathered.length * MAX_GATHERED_BYTES, data.length)
    copy.set(data)
    const count = gathered.push({ key, data: copy, resolve, reject })
    // No job waits past this turn, however slow the running ones are.
    if (count === 1) setImmediate(startGathered)
    else if (count === BURST) startGathered()
  })
}
