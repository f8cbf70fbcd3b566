import { createMemoryReplayStore, createReceiver, createSender, generateKeyPair, webCrypto } from 'sealwire'
import { createDictionary } from 'sealwire/frame'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { describe, expect, test } from 'vitest'
import { WebSocket } from 'ws'
import { PROVIDERS } from '../../support/matrix.js'
import { party } from '../../support/parties.js'
import { freePort } from '../../support/programs.js'
import { connect, endedWith, nextTurn, numbered, socketPair } from './rig.js'

describe.each(PROVIDERS.flatMap((provider) => [false, true].map((batch) => ({ ...provider, batch }))))(
  'on $name, batch: $batch',
  ({ crypto, batch }) => {
    test('text and bytes come back unchanged and in order', async () => {
      const payloads = [
        'plain',
        '',
        Uint8Array.from({ length: 256 }, (_, byte) => byte),
        '\ufeff"é" \0 報告 🙂\r\n',
        new Uint8Array(0),
        new Uint8Array(700_000).fill(0xff),
        'x'.repeat(900_000),
        Uint8Array.of(1),
        ...numbered(1000),
      ]
      const { client, server, atClient } = await connect({
        crypto,
        client: { batch },
        server: { batch, onMessage: (data, _, channel) => channel.send(data) },
      })
      payloads.forEach((payload) => client.send(payload))
      client.close()
      expect([await client.closed, await server.closed]).toEqual([{ ok: true }, { ok: true }])
      const spell = (data: any) =>
        typeof data === 'string' ? data : { hex: Buffer.from(data).toString('hex') }
      expect(atClient.received.map(spell)).toEqual(payloads.map(spell))
      expect([client.peer, server.peer]).toEqual(['server', 'client'])
    })

    test('a slow handler holds the sender back, and nothing is lost', async () => {
      let openGate!: () => void
      const gate = new Promise<void>((resolve) => (openGate = resolve))
      const received: unknown[] = []
      const { client, server, atClient, clientFrames } = await connect({
        crypto,
        client: { batch },
        server: { windowBytes: 20_000, onMessage: (data) => gate.then(() => received.push(data)) },
      })
      const messages = numbered(400, 1000)
      let taken = 0
      const sending = Promise.all(messages.map((text) => client.send(text).then(() => taken++)))
      for (let trips = 1; trips <= 5; trips++) {
        await server.send('the other direction still flows')
        await atClient.until(trips)
      }
      expect(taken).toBeLessThan(25)
      expect(clientFrames.reduce((size, frame) => size + frame.length, 0)).toBeLessThan(25_000)
      openGate()
      await sending
      client.close()
      expect(await client.closed).toEqual({ ok: true })
      expect(received).toEqual(messages)
    })

    test("the peer's size limit splits what leaves together, and a message past it is the last", async () => {
      const { client, server, atServer } = await connect({
        crypto,
        client: { batch },
        server: party('server', 'client', { crypto }, { crypto, maxBytes: 4096 }),
      })
      const messages = Array.from({ length: 200 }, (_, index) => '報'.repeat(index * 5))
      messages.forEach((text) => client.send(text))
      const [large, later] = [client.send('x'.repeat(4096)), client.send('later')]
      await expect(large).rejects.toMatchObject({ code: 'too_large' })
      await expect(later).rejects.toMatchObject({ code: 'too_large' })
      expect(await client.closed).toMatchObject(endedWith('too_large'))
      await server.closed
      expect(atServer.received).toEqual(messages)
    })
  },
)

test('the largest message that send() takes is one that the peer takes', async () => {
  const connectSmall = () => connect({ server: party('server', 'client', {}, { maxBytes: 2048 }) })
  const probe = (await connectSmall()).client
  await probe.opened
  const limit = Number(/\d+/.exec((await probe.send(new Uint8Array(2048)).catch((error) => error)).message))
  const { client, server, atServer } = await connectSmall()
  await Promise.all([client.send('x'.repeat(limit)), client.send(new Uint8Array(limit))])
  client.close()
  expect(await server.closed).toEqual({ ok: true })
  expect(atServer.received.map(({ length }) => length)).toEqual([limit, limit])
})

test.each([
  [false, 50],
  [true, 0],
  [undefined, 0],
])(
  'with batch: %s, a tick has one WebSocket message and %i envelopes signed singly',
  async (batch, signed) => {
    const { client, atServer, clientFrames } = await connect({ client: { batch } })
    await client.opened
    numbered(50).forEach((text) => client.send(text))
    await atServer.until(50)
    expect(clientFrames).toHaveLength(3)
    expect(atServer.envelopes.filter(({ signature }) => signature)).toHaveLength(signed)
  },
)

test('bytes travel raw, and the caller may reuse its buffer', async () => {
  const { client, atServer, clientFrames } = await connect()
  const pool = Buffer.alloc(100_010, 7)
  client.send(pool.subarray(10))
  client.send(Uint8Array.of(1, 2).buffer)
  client.send(new DataView(Uint8Array.of(3, 4, 5).buffer, 1))
  pool.fill(0)
  await atServer.until(3)
  expect(Buffer.alloc(100_000, 7).equals(atServer.received[0])).toBe(true)
  expect(atServer.received.slice(1)).toEqual([Uint8Array.of(1, 2), Uint8Array.of(4, 5)])
  expect(clientFrames[2]!.length).toBeLessThan(101_200)
})

test('verifications overlap, and finishing in reverse does not reorder delivery', async () => {
  const held: (() => void)[] = []
  let holds = false
  const crypto = {
    ...webCrypto,
    hmac(secret: any) {
      const key = webCrypto.hmac(secret)
      const verify = async (data: Uint8Array, signature: Uint8Array) => {
        const result = await key.verify(data, signature)
        if (holds) await new Promise<void>((release) => held.push(release) === 20 && releaseInReverse())
        return result
      }
      return { ...key, verify }
    },
  }
  async function releaseInReverse() {
    for (const release of held.toReversed()) await nextTurn().then(release)
  }
  const { client, atServer } = await connect({ server: party('server', 'client', {}, { crypto }) })
  await client.opened
  holds = true
  for (const text of numbered(20)) await client.send(text)
  await atServer.until(20)
  expect(atServer.received).toEqual(numbered(20))
})

test('works with Ed25519, non-ASCII ids and a dictionary', async () => {
  const dictionary = createDictionary()
  const [a, b] = [await generateKeyPair(), await generateKeyPair()]
  const side = (id: string, own: any, peer: string, { publicKey }: any) => ({
    peer,
    batch: true,
    sender: createSender({
      id,
      format: 'frame',
      dictionary,
      key: { alg: 'ED25519', keyId: 'k', privateKey: own.privateKey },
    }),
    receiver: createReceiver({
      id,
      dictionary,
      keys: [{ sender: peer, alg: 'ED25519', keyId: 'k', publicKey }],
      replayCache: createMemoryReplayStore(),
    }),
  })
  const { client, atServer } = await connect({ client: side('é', a, '報', b), server: side('報', b, 'é', a) })
  numbered(3).forEach((text) => client.send(text))
  await atServer.until(3)
  expect(atServer.received).toEqual(numbered(3))
  expect(atServer.envelopes[0].header.sender).toBe('é')
})

describe('ending', () => {
  test('close() ends with 1000, and later sends are refused', async () => {
    const { client, server, closeCode } = await connect()
    server.close()
    await expect(server.send('late')).rejects.toMatchObject({ code: 'closed' })
    expect([await server.closed, await client.closed, await closeCode]).toEqual([
      { ok: true },
      { ok: true },
      1000,
    ])
    await expect(client.send('late')).rejects.toMatchObject({ code: 'closed' })
    client.send('not awaited, and no unhandled rejection')
  })

  test('both sides may close at once', async () => {
    const { client, server, atClient, atServer } = await connect()
    for (const channel of [client, server]) {
      channel.send('last')
      channel.close()
    }
    expect([await server.closed, await client.closed]).toEqual([{ ok: true }, { ok: true }])
    expect([atClient.received, atServer.received]).toEqual([['last'], ['last']])
  })

  test('a socket closed without the signed end is reported, after what had arrived', async () => {
    const { client, server, near, atServer } = await connect({
      editClient: (frame, index) => (index === 2 && queueMicrotask(() => near.close(1000)), [frame]),
    })
    numbered(100).forEach((text) => client.send(text))
    expect(await server.closed).toMatchObject(endedWith('closed'))
    expect(atServer.received).toEqual(numbered(100))
  })

  test('a failing handler closes the channel, and gets no more messages', async () => {
    const cause = new Error('boom')
    let calls = 0
    const onMessage = async () => Promise.reject((calls++, cause))
    const { client, server, closeCode } = await connect({ server: { onMessage } })
    numbered(5).forEach((text) => client.send(text))
    client.close()
    expect(await server.closed).toMatchObject({ ok: false, error: { cause } })
    expect(await client.closed).toMatchObject(endedWith('closed'))
    expect([calls, await closeCode]).toEqual([1, 1011])
  })

  test('a key source that fails closes the channel', async () => {
    const cause = new Error('no key')
    const sender = createSender({ id: 'client', key: { signingKey: async () => Promise.reject(cause) } })
    const { client } = await connect({ client: { sender } })
    await expect(client.send('waiting')).rejects.toMatchObject({ code: 'closed', cause })
  })

  test('a backlog past its limit closes the channel and fails the waiting sends', async () => {
    const { client } = await connect({ client: { maxBacklogBytes: 10_000 } })
    const results = await Promise.allSettled(numbered(20, 1000).map((text) => client.send(text)))
    expect(results.map(({ reason }: any) => reason.code)).toEqual(Array(20).fill('too_large'))
    expect(await client.closed).toMatchObject(endedWith('too_large'))
  })

  test('a silent peer times out', async () => {
    const { far } = await socketPair()
    const channel = acceptChannel(far, { ...party('server', 'client'), onMessage() {}, timeoutMs: 20 })
    expect(await channel.opened).toBe(false)
    expect(await channel.closed).toMatchObject(endedWith('timeout'))
  })

  test('a socket that never opens ends the channel', async () => {
    const socket = new WebSocket(`ws://127.0.0.1:${await freePort()}`)
    const channel = openChannel(socket, { ...party('client', 'server'), peer: 'server', onMessage() {} })
    await expect(channel.send('hello')).rejects.toMatchObject({ code: 'closed' })
  })
})

test("a caller's mistakes name their fix", async () => {
  const { near, client } = await connect()
  const good = { ...party('client', 'server'), peer: 'server', onMessage() {} }
  const wrong = {
    peer: undefined,
    sender: {},
    receiver: {},
    onMessage: 1,
    batch: 'no',
    windowBytes: 1,
    timeoutMs: '5',
    heartbeatMs: 0,
  }
  for (const [name, value] of Object.entries(wrong))
    expect(() => openChannel(near, { ...good, [name]: value })).toThrow(name)
  expect(() => openChannel('ws://localhost' as any, good)).toThrow('socket must be')
  await expect(client.send({} as any)).rejects.toThrow('string or bytes')
  await expect(client.send('\ud83d')).rejects.toThrow('surrogate')
})
