// A pool of threads that share one verdict on replays, through one SQLite file. Every message goes to every
// thread, and exactly one accepts it.
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Worker, isMainThread, parentPort, workerData } from 'node:worker_threads'
import { type Bytes, createReceiver, createSender, generateSecret } from 'sealwire'
import { createSqliteReplayStore, nodeCrypto } from 'sealwire/node'

const THREADS = 4
const MESSAGES = 2000
const IN_FLIGHT = 64

interface Settings {
  path: string
  key: { alg: 'HS256'; keyId: string; secret: string }
}

function serve({ path, key }: Settings): void {
  const receiver = createReceiver({
    id: 'pool',
    keys: [{ sender: 'planner', ...key }],
    replayCache: createSqliteReplayStore(path),
    crypto: nodeCrypto,
  })
  parentPort!.on('message', async (wires: Bytes[]) => {
    const results = await Promise.all(wires.map((wire) => receiver.receive(wire)))
    parentPort!.postMessage(results.map((result) => (result.ok ? 'accepted' : result.code)))
  })
}

/** A thread does not inherit the loader for TypeScript. Compiled, this is `new Worker(new URL(import.meta.url))`. */
function startThread(settings: Settings): Worker {
  const [loader, self] = [import.meta.resolve('tsx/esm/api'), import.meta.url].map((url) =>
    JSON.stringify(url),
  )
  const start = `import { register } from ${loader}; register(); await import(${self})`
  return new Worker(new URL(`data:text/javascript,${encodeURIComponent(start)}`), { workerData: settings })
}

async function ask(thread: Worker, wires: Bytes[]): Promise<string[]> {
  thread.postMessage(wires)
  const [verdicts] = await once(thread, 'message')
  return verdicts
}

async function main(): Promise<void> {
  const folder = mkdtempSync(join(tmpdir(), 'sealwire-pool-'))
  const key = { alg: 'HS256', keyId: 'k1', secret: generateSecret() } as const
  const threads = Array.from({ length: THREADS }, () => startThread({ path: join(folder, 'replay.db'), key }))
  const planner = createSender({ id: 'planner', key, crypto: nodeCrypto })
  const totals = new Map<string, number>()
  try {
    for (let sent = 0; sent < MESSAGES; sent += IN_FLIGHT) {
      const wires = await Promise.all(
        Array.from({ length: Math.min(IN_FLIGHT, MESSAGES - sent) }, (_, index) =>
          planner.sign({ recipient: 'pool', intent: 'TASK', content: `task ${sent + index}` }),
        ),
      )
      const verdicts = await Promise.all(threads.map((thread) => ask(thread, wires)))
      for (const verdict of verdicts.flat()) totals.set(verdict, (totals.get(verdict) ?? 0) + 1)
    }
  } finally {
    await Promise.all(threads.map((thread) => thread.terminate()))
    rmSync(folder, { recursive: true })
  }
  console.log(`${MESSAGES} messages, each given to ${THREADS} threads`)
  for (const [verdict, count] of [...totals].sort()) console.log(`${verdict}: ${count}`)
}

if (isMainThread) await main()
else serve(workerData)
