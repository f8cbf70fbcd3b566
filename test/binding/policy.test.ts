// A user's own rule holds on every transport: as a policy it is applied, and as a wrapper it is refused.
import * as grpc from '@grpc/grpc-js'
import { defineBinding } from 'sealwire/binding'
import { createClientInterceptor, createServerInterceptor } from 'sealwire/grpc'
import * as http from 'sealwire/http'
import { createAipMcpGatewayRuntime, signedTransport } from 'sealwire/mcp'
import { createQueueConsumer, signQueueMessage } from 'sealwire/queue'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { describe, expect, test, vi } from 'vitest'
import { party } from '../support/parties.js'
import { socketPair } from '../transports/websocket/rig.js'

const binding = defineBinding({ name: 'acme.test' })
const task = { recipient: 'worker', intent: 'TASK', content: 'hello' } as const
const request = () => new Request('http://localhost/orders')
const hooks = { onMessage() {}, onDeadLetter() {} }
const socket: any = { send() {}, addEventListener() {} }
const transport: any = { send() {} }

type Use = (party: any) => unknown
const BOTH: Record<string, Use> = {
  honoMiddleware: http.honoMiddleware,
  expressMiddleware: http.expressMiddleware,
  fastifyHook: http.fastifyHook,
  nodeHandler: (party) => http.nodeHandler(party, () => {}),
  createSignedFetch: (party) => http.createSignedFetch({ ...party, recipient: 'planner' }),
  openChannel: (party) => openChannel(socket, { ...party, ...hooks, peer: 'planner' }),
  acceptChannel: (party) => acceptChannel(socket, { ...party, ...hooks }),
  createClientInterceptor: (party) => createClientInterceptor(grpc, { ...party, peer: 'planner' }),
  createServerInterceptor: (party) => createServerInterceptor(grpc, party),
  signedTransport: (party) => signedTransport(transport, { ...party, peer: 'planner' }),
  createAipMcpGatewayRuntime: (party) => createAipMcpGatewayRuntime({ ...party, server: () => transport }),
}
const USES: Record<'sender' | 'receiver', Record<string, Use>> = {
  sender: {
    ...BOTH,
    sign: ({ sender }) => binding.sign(sender, task),
    signEnvelope: ({ sender }) => binding.signEnvelope(sender, task),
    recordSigner: ({ sender }) => binding.recordSigner(sender, { streamId: 's', recipient: 'planner' }),
    signRequest: ({ sender }) => http.signRequest(sender, request(), task),
    signResponse: ({ sender }) => http.signResponse(sender, new Response(), { ok: true } as any),
    signQueueMessage: ({ sender }) => signQueueMessage(sender, { ...task, ttlMs: 1000 }),
  },
  receiver: {
    ...BOTH,
    receive: ({ receiver }) => binding.receive(receiver, ''),
    lease: ({ receiver }) => binding.lease(receiver, '', { leaseMs: 1000 }),
    recordVerifier: ({ receiver }) => binding.recordVerifier(receiver, { streamId: 's' }),
    verifyRequest: ({ receiver }) => http.verifyRequest(receiver, request()),
    verifyResponse: ({ receiver }) => http.verifyResponse(receiver, new Response(), request()),
    createQueueConsumer: ({ receiver }) => createQueueConsumer(receiver, hooks),
  },
}
const METHODS = { sender: ['sign', 'signBatch'], receiver: ['receive', 'receiveBatch'] }

function wrappersOf(make: () => any, method: string) {
  const own = () => expect.unreachable()
  return [
    { ...make(), [method]: own },
    { ...make(), id: 'someone else' },
    Object.assign(make(), { [method]: own }),
    Object.assign(Object.create(make()), { [method]: own }),
    new Proxy(make(), { get: (target, name) => (name === method ? own : target[name]) }),
    { id: 'worker', [method]: own },
  ]
}

describe.each(['sender', 'receiver'] as const)('a wrapped %s', (role) => {
  test.each(Object.entries(USES[role]))(
    'is refused by %s, which says how to add a policy',
    async (_, use) => {
      for (const method of METHODS[role]) {
        for (const wrapper of wrappersOf(() => party('worker', 'planner')[role], method)) {
          await expect(async () =>
            use({ ...party('worker', 'planner'), [role]: wrapper }),
          ).rejects.toMatchObject({
            code: 'invalid_argument',
            message: expect.stringMatching(new RegExp(`^${role} must .* policy: `)),
          })
        }
      }
    },
  )
})

test('a copy that changes nothing works, and a method replaced after set-up is not bypassed', async () => {
  const receiver = { ...party('worker', 'planner').receiver, note: 'an extra member' }
  const consume = createQueueConsumer(receiver, hooks)
  const job = () => signQueueMessage({ ...party('planner', 'worker').sender }, task)
  expect(await consume(await job())).toMatchObject({ status: 'handled' })
  receiver.receive = () => expect.unreachable()
  await expect(consume(await job())).rejects.toThrow('policy')
})

describe("a receiver's policy", () => {
  const planner = party('planner', 'worker')
  function worker() {
    const policy = vi.fn(async (): Promise<any> => false)
    return { ...party('worker', 'planner', {}, { policy }), policy }
  }

  test('sees only verified messages, and its refusal uses nothing up', async () => {
    const { receiver, policy } = worker()
    const forged = await party('planner', 'worker', {
      key: { alg: 'HS256', keyId: 'k1', secret: 'x'.repeat(16) },
    }).sender.sign(task)
    expect(await receiver.receive(forged)).toMatchObject({ code: 'bad_signature' })
    expect(policy).not.toHaveBeenCalled()
    const wire = await planner.sender.sign(task)
    expect(await receiver.receive(wire)).toMatchObject({ code: 'policy_denied', retryable: false })
    expect(await receiver.receiveBatch(await planner.sender.signBatch([task], task))).toMatchObject([
      { code: 'policy_denied' },
    ])
    policy.mockResolvedValue(true)
    expect((await receiver.receive(wire)).ok).toBe(true)
  })

  test('answers 403 over HTTP', async () => {
    const result: any = await http.verifyRequest(
      worker().receiver,
      await http.signRequest(planner.sender, request(), task),
    )
    expect([result.code, http.refusalResponse(result).status]).toEqual(['policy_denied', 403])
  })

  test('dead-letters a job', async () => {
    const outcome = await createQueueConsumer(
      worker().receiver,
      hooks,
    )(await signQueueMessage(planner.sender, task))
    expect(outcome).toMatchObject({ status: 'dead_letter', rejection: { code: 'policy_denied' } })
  })

  test('closes a WebSocket channel', async () => {
    const { near, far } = await socketPair()
    const { sender, receiver } = worker()
    const channel = acceptChannel(far, { sender, receiver, ...hooks })
    openChannel(near, { ...planner, ...hooks, peer: 'worker' })
    expect(await channel.closed).toMatchObject({ error: { code: 'policy_denied' } })
  })
})

test("a sender's policy stops every way of signing", async () => {
  const { sender } = party('planner', 'worker', {
    policy: ({ header }: any) => header.recipient === 'worker',
  })
  const ways = (recipient: string) => [
    async () => sender.sign({ ...task, recipient }),
    async () => sender.signBatch([body], { recipient }),
    async () => binding.sign(sender, { ...task, recipient }),
    async () => binding.signEnvelope(sender, { ...task, recipient }),
    async () => binding.recordSigner(sender, { streamId: 's', recipient }).sign(body),
    async () => http.signRequest(sender, request(), { recipient }),
    async () => signQueueMessage(sender, { ...task, recipient }),
  ]
  const body = { intent: 'TASK', content: 'hello' } as const
  for (const sign of ways('worker')) await expect(sign()).resolves.toBeDefined()
  for (const sign of ways('stranger')) await expect(sign()).rejects.toMatchObject({ code: 'policy_denied' })
})

test.each(['policy', 'check'])('a %s that is given to the wrong function is not ignored', async (name) => {
  const { sender, receiver } = party('worker', 'planner')
  const rule: any = { [name]: () => false }
  const calls = [
    ...Object.values(BOTH).map((use) => () => use({ sender, receiver, ...rule })),
    () => http.verifyRequest(receiver, request(), rule),
    () => createQueueConsumer(receiver, { ...hooks, ...rule }),
    () => binding.recordVerifier(receiver, { streamId: 's', ...rule }),
    () => (receiver as any).receive('', rule),
    () => (receiver as any).receiveBatch('', rule),
  ]
  for (const call of calls)
    await expect(async () => call()).rejects.toThrow(/as policy to createReceiver|authorizeMethod/)
  expect(await Promise.all([''].map(receiver.receive))).toMatchObject([{ code: 'malformed' }])
})
