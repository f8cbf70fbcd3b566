// A queue's consumer. A POST publishes its body, and a GET gives what the hooks have seen.
import { createQueueConsumer } from 'sealwire/queue'
import { type Message, type Queue, settle } from '../../../examples/brokers/cloudflare.js'
import { party } from '../../support/parties.js'
import { recordingHooks } from './recording-hooks.js'

const { seen, hooks } = recordingHooks()
const consume = createQueueConsumer(party('worker', 'planner').receiver, hooks)

export default {
  async fetch(request: Request, env: { JOBS: Queue }): Promise<Response> {
    if (request.method === 'GET') return Response.json(seen)
    const query = new URL(request.url).searchParams
    const body = query.has('text') ? await request.text() : new Uint8Array(await request.arrayBuffer())
    await env.JOBS.send(body, query.has('as') ? ({ contentType: query.get('as') } as any) : undefined)
    return new Response()
  },
  async queue(batch: { messages: Message[] }, env: { JOBS: Queue }): Promise<void> {
    await Promise.all(batch.messages.map((message) => settle(consume, message, env.JOBS)))
  },
}
