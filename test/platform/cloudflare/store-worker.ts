// Runs the Durable Object stores inside workerd, and lets a test call them.
import { env } from 'cloudflare:workers'
import {
  ReplayObject,
  RevocationObject,
  createDurableReplayStore,
  createDurableRevocationStore,
} from 'sealwire/cloudflare'

/** Adds what a test needs: a look at the storage, and an eviction. */
const inspectable = (Base: any) =>
  class extends Base {
    constructor(state: any) {
      super(state)
      this.state = state
    }

    async fetch(request: Request) {
      if (request.url.endsWith('/evict')) this.state.abort()
      if (!request.url.endsWith('/sql')) return super.fetch(request)
      return Response.json([...this.state.storage.sql.exec(await request.text()).raw()].flat())
    }
  }

export const Replay = inspectable(ReplayObject)
export const Single = inspectable(ReplayObject)
export const Revocation = inspectable(RevocationObject)

/** What goes wrong with the next calls, in order. Local workerd neither loses calls nor reports an overload. */
let faults: string[] = []
let calls = 0
const lossy = {
  idFromName: (name: string) => env.REPLAY.idFromName(name),
  get: (id: any) => ({
    async fetch(...args: any[]) {
      calls++
      const fault = faults.shift()
      if (fault === 'overloaded')
        throw Object.assign(new Error('Durable Object is overloaded'), { overloaded: true })
      if (fault === 'request') throw new Error('Network connection lost')
      const response = await env.REPLAY.get(id).fetch(...args)
      if (fault === 'reply') throw new Error('Network connection lost')
      return fault === 'silence' ? new Promise(() => {}) : response
    },
  }),
}

/** Overloads an object, and counts the calls that reach it from then on. Each claim has a store of its own. */
async function overload(entry: any, lease: any) {
  const open = () => createDurableReplayStore(lossy as any, patient)
  faults = ['overloaded']
  calls = 0
  const statuses = [await open().claim(entry, Date.now()), await open().claim(entry, Date.now())]
  const [callsAtOnce, startMs] = [calls, Date.now()]
  await open().commit(entry, Date.now(), lease)
  return { statuses, callsAtOnce, waitedMs: Date.now() - startMs }
}

const patient = { timeoutMs: 30_000 }
const targets: Record<string, any> = {
  replay: createDurableReplayStore(env.REPLAY, patient),
  single: createDurableReplayStore(env.SINGLE, { ...patient, shards: 1, senderCapacity: 2 }),
  lossy: createDurableReplayStore(lossy as any, { timeoutMs: 3000 }),
  revocation: createDurableRevocationStore(env.REVOCATION, patient),
  slowClock: createDurableRevocationStore(env.REVOCATION, {
    ...patient,
    now: () => Date.now() - 32 * 86_400_000,
  }),
  swapped: createDurableRevocationStore(env.REPLAY, patient),
  test: {
    fail: (...next: string[]) => (faults = next),
    overload,
    /** Asks every shard, and gives their answers. */
    everyShard: (binding: string, kind: string, count: number, path: string, body: string) =>
      Promise.all(
        Array.from({ length: count }, (_, shard) =>
          env[binding]
            .get(env[binding].idFromName(`${kind}-${shard}`))
            .fetch(`https://sealwire.invalid/${path}`, { method: 'POST', body })
            .then(
              (response: Response) => response.json(),
              () => 'evicted',
            ),
        ),
      ),
  },
}

export default {
  async fetch(request: Request) {
    const [target, method, args] = await request.json()
    try {
      return Response.json({
        value: await targets[target][method](...args.map((arg: unknown) => arg ?? undefined)),
      })
    } catch ({ code, message }: any) {
      return Response.json({ error: { code, message } })
    }
  },
}
