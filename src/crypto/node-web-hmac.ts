// `#web-hmac` on Node, whose WebCrypto runs in the thread pool. Waking a thread costs more than a short HMAC does, and
// threads fall asleep between jobs that come one by one. So while jobs are running, new ones gather and start together.
import { setImmediate } from 'node:timers'
import { type Bytes, copyBytes } from '../internal/bytes.js'
import { webHmac as computeNow } from './web-hmac.js'

const BURST = 32
/** A longer job keeps its thread awake, and would cost more to copy. */
const MAX_GATHERED_BYTES = 2048

let running = 0
let gathered: (() => void)[] = []

function startGathered(): void {
  const jobs = gathered
  gathered = []
  for (const job of jobs) job()
}

function finish(): void {
  if (--running === 0) startGathered()
}

function start(key: CryptoKey, data: Bytes): Promise<ArrayBuffer> {
  const mac = computeNow(key, data)
  running++
  mac.then(finish, finish)
  return mac
}

export function webHmac(key: CryptoKey, data: Bytes): Promise<ArrayBuffer> {
  if (data.length > MAX_GATHERED_BYTES) return computeNow(key, data)
  if (running === 0) return start(key, data)
  // The data may be scratch memory, which will not survive the wait.
  const copy = copyBytes(data)
  return new Promise<void>((resolve) => {
    const count = gathered.push(resolve)
    // No job waits past this turn, however slow the running ones are.
    if (count === 1) setImmediate(startGathered)
    else if (count === BURST) startGathered()
  }).then(() => start(key, copy))
}
