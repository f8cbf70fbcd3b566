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

let repliesToLose = 0
const lossy = {
  idFromName: (name: string) => env.REPLAY.idFromName(name),
  get: (id: any) => ({
    async fetch(...args: any[]) {
      const response = await env.REPLAY.get(id).fetch(...args)
      return repliesToLose-- > 0 ? new Promise(() => {}) : response
    },
  }),
}

const patient = { timeoutMs: 30_000 }
const targets: Record<string, any> = {
  replay: createDurableReplayStore(env.REPLAY, patient),
  single: createDurableReplayStore(env.SINGLE, { ...patient, shards: 1, senderCapacity: 2 }),
  lossy: createDurableReplayStore(lossy as any, { timeoutMs: 500 }),
  revocation: createDurableRevocationStore(env.REVOCATION, patient),
  slowClock: createDurableRevocationStore(env.REVOCATION, { ...patient, now: () => Date.now() - 3_600_000 }),
  swapped: createDurableRevocationStore(env.REPLAY, patient),
  test: {
    loseReply: () => (repliesToLose = 1),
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
