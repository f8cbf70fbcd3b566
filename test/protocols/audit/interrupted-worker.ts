// One log for every request, in a store that is reached over the network.
import { createMemoryReplayStore, createReceiver, createSender } from 'sealwire'
import { AUDIT_GENESIS_HASH, type AuditLog, createAuditLog } from 'sealwire/audit'

interface Env {
  PRIVATE_KEY: string
  STORE: { fetch: typeof fetch }
}

const key = { alg: 'HS256', keyId: 'k1', secret: 'a secret for this test alone' } as const
const pause = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms))
let log: AuditLog | undefined
let onPause: (() => void) | undefined
/** How many lines the next write stores before it waits for longer than its request lives. */
let linesBeforePause: number | undefined

function openLog({ PRIVATE_KEY, STORE }: Env): AuditLog {
  const post = async (lines: readonly string[]) =>
    (await STORE.fetch('http://store/', { method: 'POST', body: JSON.stringify(lines) })).json() as Promise<
      string[]
    >
  return createAuditLog(PRIVATE_KEY, {
    maxWaitMs: 60_000,
    maxBacklogBytes: 1000,
    store: {
      head: { length: 0, hash: AUDIT_GENESIS_HASH },
      async append(lines) {
        const count = linesBeforePause
        linesBeforePause = undefined
        await post(lines.slice(0, count))
        if (count === undefined) return
        onPause!()
        await pause(3500)
        await post(lines.slice(count))
      },
      async *lines() {
        yield* await post([])
      },
    },
  })
}

export default {
  async fetch(request: Request, env: Env) {
    log ??= openLog(env)
    const [, action, count] = new URL(request.url).pathname.split('/')
    if (action === 'head') return Response.json(await log.head())
    if (action === 'receive') {
      const keys = [{ sender: 'a', ...key }]
      const receiver = createReceiver({
        id: 'b',
        keys,
        replayCache: createMemoryReplayStore(),
        telemetry: log.telemetry,
      })
      const wire = await createSender({ id: 'a', key }).sign({ recipient: 'b', intent: 'PING', content: '' })
      return Response.json(await receiver.receive(wire))
    }
    linesBeforePause = Number(count)
    const paused = new Promise<void>((resolve) => (onPause = resolve))
    const logged = Promise.all(['a', 'b', 'c'].map((sender) => log!.log({ type: 'verify-ok', sender })))
    await (action === 'leave' ? paused : logged)
    return Response.json({})
  },
}
