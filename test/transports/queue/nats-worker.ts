// A consumer process. It reports each event to its parent, and never finishes the job named on its command line.
import { jetstream } from '@nats-io/jetstream'
import { connect } from '@nats-io/transport-node'
import { createSqliteReplayStore } from 'sealwire/node'
import { createQueueConsumer } from 'sealwire/queue'
import { party } from '../../support/parties.js'

const [servers, storePath, clockMs, stallOn] = process.argv.slice(2)
let nowMs = Number(clockMs)
process.on('message', (laterMs: number) => (nowMs = laterMs))

const replayCache = createSqliteReplayStore(storePath!)
const consume = createQueueConsumer(
  party('worker', 'planner', {}, { replayCache, now: () => nowMs }).receiver,
  {
    async onMessage(content) {
      process.send!(`started ${content}`)
      if (content === stallOn) await new Promise(() => {})
    },
    onDeadLetter: ({ rejection }) => process.send!(`dead ${rejection.code}`),
  },
)

const consumer = await jetstream(await connect({ servers })).consumers.get('jobs', 'workers')
for await (const message of await consumer.consume({ max_messages: 1 })) {
  const { ack, status } = await consume(message.data)
  if (ack) await message.ackAck()
  else message.nak(50)
  process.send!(`${status} #${message.seq}`)
}
