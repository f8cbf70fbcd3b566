import { DelayedError, type Processor } from 'bullmq'
import type { QueueConsumer } from 'sealwire/queue'

export function processor(consume: QueueConsumer): Processor {
  return async (job, token) => {
    const outcome = await consume(job.data)
    if (outcome.status === 'failed') throw outcome.error
    if (outcome.status !== 'retry') return 'result' in outcome ? outcome.result : undefined
    console.warn(`job ${job.id} will be retried: ${outcome.rejection.code}`)
    // This uses up none of the job's attempts.
    await job.moveToDelayed(Date.now() + outcome.retryAfterMs, token)
    throw new DelayedError()
  }
}
