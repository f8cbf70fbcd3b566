import { expect, test } from 'vitest'
import { ALGORITHMS, type Release, current, describeBothWays, describeWithOld, old } from './releases.js'
import { TASK, TEXT } from './support.js'

const DAY_MS = 86_400_000
const CASES = ALGORITHMS.flatMap((alg) =>
  ['binary', 'json', 'compact', 'frame'].map((format) => ({ alg, format })),
)

async function queueBetween(from: Release, to: Release, { alg, format }: (typeof CASES)[number]) {
  const clock = { producerMs: Date.now(), consumerMs: Date.now() }
  const { sender } = await from.party('client', 'server', alg, { format, now: () => clock.producerMs })
  const { receiver } = await to.party('server', 'client', alg, {}, { now: () => clock.consumerMs })
  const { signQueueMessage } = await from.load('sealwire/queue')
  const handled: unknown[][] = []
  const consume = (await to.load('sealwire/queue')).createQueueConsumer(receiver, {
    onMessage: (content: string, { header }: any, context: unknown) =>
      void handled.push([content, header.sender, context]),
    onDeadLetter() {},
  })
  const sign = (fields: object = {}) => signQueueMessage(sender, { ...TASK, ...fields })
  return { clock, handled, consume, sign }
}

describeBothWays('a job', (from, to) => {
  test.each(CASES)('in $format under $alg has the same arguments and outcomes', async (kind) => {
    const { consume, sign, handled } = await queueBetween(from, to, kind)
    const body = await sign()
    expect([await consume(body, 'context'), await consume(body)]).toStrictEqual([
      { ack: true, status: 'handled' },
      { ack: true, status: 'duplicate' },
    ])
    expect(handled).toEqual([[TEXT, 'client', 'context']])
  })
})

describeWithOld('a delayed job at an old consumer', () => {
  test.each(CASES)('in $format under $alg is early by no more than the clock allowance', async (kind) => {
    const { clock, consume, sign } = await queueBetween(current, old, kind)
    const notBefore = clock.producerMs + 30 * DAY_MS
    const body = await sign({ notBefore })
    clock.consumerMs = notBefore - 30_001
    expect(await consume(body)).toMatchObject({ status: 'dead_letter', rejection: { code: 'clock_skew' } })
    clock.consumerMs = notBefore
    expect([(await consume(body)).status, (await consume(body)).status]).toEqual(['handled', 'duplicate'])
  })
})

describeWithOld("an old producer's job", () => {
  test('is retried if it is early, and can be recovered once it has expired', async () => {
    const { clock, consume, sign } = await queueBetween(old, current, CASES[0]!)
    clock.producerMs = clock.consumerMs + 31_000
    const body = await sign()
    expect(await consume(body)).toMatchObject({ status: 'retry', retryAfterMs: 1000 })
    clock.consumerMs += DAY_MS
    expect(await consume.recover(body)).toEqual({ ack: true, status: 'handled', mayBeRepeat: true })
  })
})
