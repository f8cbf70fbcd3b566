// Lets a test call the Durable Object stores of whichever release this is bundled with.
import { createDurableReplayStore, createDurableRevocationStore } from 'sealwire/cloudflare'

export { ReplayObject, RevocationObject } from 'sealwire/cloudflare'

export default {
  async fetch(request: Request, env: any) {
    const [method, args] = await request.json()
    const replay: any = createDurableReplayStore(env.REPLAY, { timeoutMs: 30_000 })
    const revocation: any = createDurableRevocationStore(env.REVOCATION, { timeoutMs: 30_000 })
    const store = method in replay ? replay : revocation
    return Response.json({ value: await store[method](...args.map((arg: unknown) => arg ?? undefined)) })
  },
}
