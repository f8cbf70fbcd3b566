import fc from 'fast-check'
import { once } from 'node:events'
import { decodeEnvelope } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import { encodeRecords, readRecord } from 'sealwire/binding'
import { acceptChannel } from 'sealwire/websocket'
import { describe, expect, test } from 'vitest'
import { WebSocket } from 'ws'
import { webSocketBinding } from '../../../src/binding/built-in.js'
import {
  readChallenge,
  readControl,
  readOffer,
  streamIdFrom,
  writeControl,
  writeOffer,
} from '../../../src/transports/websocket/protocol.js'
import { PROVIDERS } from '../../support/matrix.js'
import { SECRET, party } from '../../support/parties.js'
import { type Frame, connect, endedWith, inbox, nextTurn, socketPair } from './rig.js'

/** Sends 'a', bytes and 'c' as the client's frames 2 to 4, which `edit` may rearrange. */
async function sendEdited(crypto: object, edit: (frames: Buffer[]) => Frame[]) {
  const rig = await connect({
    crypto,
    editClient: (frame, index) =>
      index < 2 ? [frame] : index === 4 ? edit(rig.clientFrames.slice(2) as any) : [],
  })
  await rig.client.opened
  for (const payload of ['a', Uint8Array.of(1, 2, 3), 'c']) await rig.client.send(payload)
  return rig
}

const flipped = (frame: Buffer, at: number) =>
  Buffer.from(frame.map((byte, index) => (index === at ? byte ^ 1 : byte)))

/** Needs no key: an envelope's signature holds in every format, and a JSON batch is only a list. */
function listedTwice(frame: Buffer) {
  const { envelope } = decodeEnvelope((readRecord(frame, 0) as any).seal)
  const seal = Buffer.from(JSON.stringify([envelope, envelope]))
  return Buffer.from(encodeRecords([{ seal, attachment: new Uint8Array() }]))
}

describe.each(PROVIDERS)('on $name', ({ crypto }) => {
  test.each<[string, (frames: Buffer[]) => Frame[], string, number]>([
    ['dropped', ([a, , c]) => [a!, c!], 'binding_mismatch', 1],
    ['reordered', ([a, b, c]) => [b!, a!, c!], 'binding_mismatch', 0],
    ['repeated', ([a, b]) => [a!, b!, b!], 'binding_mismatch', 2],
    ['repeated inside its own record', ([a, , c]) => [listedTwice(a!), c!], 'binding_mismatch', 0],
    ['given other bytes', ([a, b, c]) => [a!, flipped(b!, b!.length - 1), c!], 'binding_mismatch', 1],
    [
      'given other text',
      ([a, b, c]) => [a!, b!, flipped(c!, c!.indexOf('sealwire:ws') + 12 + 30)],
      'bad_signature',
      2,
    ],
    ['cut short', ([a, b, c]) => [a!, b!.subarray(0, -1), c!], 'malformed', 1],
    ['replaced by text', ([a, , c]) => [a!, 'text', c!], 'malformed', 1],
  ])('a frame that is %s closes the channel', async (_, edit, code, delivered) => {
    const { server, client, atServer, closeCode } = await sendEdited(crypto, edit)
    expect(await server.closed).toMatchObject(endedWith(code))
    expect(atServer.received).toHaveLength(delivered)
    expect([await closeCode, (await client.closed).ok]).toEqual([1008, false])
  })

  test.each([false, true])(
    'a frame from another connection is refused by a fresh receiver (batch: %s)',
    async (batch) => {
      const first = await connect({ crypto, client: { batch } })
      first.client.send('pay')
      first.client.send('twice')
      await first.atServer.until(2)

      const second = await connect({
        crypto,
        editClient: (frame, index) => [index === 2 ? first.clientFrames[2]! : frame],
      })
      second.client.send('other')
      expect(await second.server.closed).toMatchObject(endedWith('binding_mismatch'))
      expect(second.atServer.received).toEqual([])

      const whole = await connect({ crypto, editClient: (_, index) => [first.clientFrames[index]!] })
      expect(await whole.server.opened).toBe(false)
      expect(await whole.server.closed).toMatchObject(endedWith('binding_mismatch'))
      expect(whole.serverFrames).toHaveLength(1)
    },
  )
})

test("a side's own frame is refused, even when both sides share an id and a key", async () => {
  const { client, far, clientFrames, atServer } = await connect({
    client: { ...party('node', 'node'), peer: 'node' },
    server: party('node', 'node'),
  })
  client.send('mine')
  await atServer.until(1)
  far.send(clientFrames[2]!)
  expect(await client.closed).toMatchObject(endedWith('binding_mismatch'))
})

const trusting = (...senders: string[]) => ({
  keys: senders.map((sender) => ({ sender, alg: 'HS256', keyId: 'k1', secret: SECRET })),
})

test('a trusted sender other than the named peer is refused', async () => {
  const { server } = await connect({
    server: { ...party('server', '', {}, trusting('client', 'admin')), peer: 'admin' },
  })
  expect(await server.closed).toMatchObject(endedWith('binding_mismatch'))
  expect(server.peer).toBeUndefined()
})

test('an unknown key and a wrong key look the same to the peer', async () => {
  const closures = []
  for (const key of [
    { keyId: 'k2', secret: SECRET },
    { keyId: 'k1', secret: `${SECRET}!` },
  ]) {
    const { near } = await connect({ client: party('client', 'server', { key: { alg: 'HS256', ...key } }) })
    closures.push((await once(near, 'close')).map(String))
  }
  expect(closures).toEqual(Array(2).fill(['1008', 'Refused']))
})

test('records need no replay store, so no rate can fill one', async () => {
  const replayCache = { claim: () => 'full' }
  const { server } = await connect({ server: party('server', 'client', {}, { replayCache }) })
  expect(await server.opened).toBe(true)
})

test('an outage of the key lookup closes with 1013', async () => {
  const keys = () => Promise.reject(new Error('down'))
  const { server, closeCode } = await connect({ server: party('server', 'client', {}, { keys }) })
  expect(await server.closed).toMatchObject(endedWith('key_lookup_failed'))
  expect(await closeCode).toBe(1013)
})

test.each([
  ['{"header":{}}', 'malformed'],
  [Buffer.from('bytes'), 'malformed'],
  ['sealwire/1 short', 'malformed'],
  ['sealwire/2 whatever follows', 'unsupported_version'],
])('the first frame %s is refused as %s, and telemetry hears of it', async (frame, code) => {
  const { near, far } = await socketPair()
  const events: unknown[] = []
  const telemetry = (event: unknown) => events.push(event)
  const channel = acceptChannel(far, { ...party('server', 'client', {}, { telemetry }), onMessage() {} })
  near.send(frame)
  expect(await channel.closed).toMatchObject(endedWith(code))
  expect(events).toMatchObject([{ code }])
})

test('a text frame of invalid UTF-8 closes the socket without throwing', async () => {
  const { near, server } = await connect()
  await server.opened
  WebSocket.prototype.send.call(near, Buffer.of(0xff), { binary: false })
  expect(await server.closed).toMatchObject(endedWith('closed'))
})

describe('a peer that holds a key but breaks the rules', () => {
  const HELLO = 'hello 1048576 4194304'

  async function rulebreaker(options: object = {}) {
    const { near, far } = await socketPair()
    const atServer = inbox()
    const server = acceptChannel(far, {
      ...party('server', '', { crypto: nodeCrypto }, trusting('client', 'admin')),
      onMessage: atServer.onMessage,
      ...options,
    })
    const opener = 'a'.repeat(24)
    near.send(`sealwire/1 ${opener}`)
    const acceptor = readChallenge(String((await once(near, 'message'))[0])) as string
    const signerOf = (id: string) =>
      webSocketBinding.recordSigner(party(id, 'server').sender, {
        streamId: streamIdFrom('opener', { opener, acceptor }),
        recipient: 'server',
      })
    const signer = signerOf('client')
    const record = async (intent: any, content: string, attachment?: Uint8Array, by = signer) =>
      by.sign({ intent, content }, attachment)
    const send = async (...words: Parameters<typeof record>) =>
      near.send(encodeRecords([await record(...words)]))
    const greet = () => send('CAPS', HELLO).then(() => server.opened)
    return { near, server, atServer, record, send, greet, signerOf }
  }

  test.each<[string, [string, string, Uint8Array?][]]>([
    ['a second hello', [['CAPS', HELLO]]],
    ['an unknown control', [['CAPS', 'credit -1']]],
    ['a ping without an offer', [['CAPS', 'ping']]],
    ['a standstill without an offer', [['CAPS', 'waiting']]],
    ['a pong without an offer', [['CAPS', 'pong 1']]],
    ['an unknown intent', [['PING', '']]],
    ['a length past the attachment', [['RESULT', '4', Uint8Array.of(1)]]],
    ['a length that is no number', [['RESULT', '0x1', Uint8Array.of(1)]]],
    ['bytes that no message claims', [['TASK', 'text', Uint8Array.of(1)]]],
  ])('is refused for %s', async (_, records) => {
    const { server, atServer, send, greet } = await rulebreaker()
    await greet()
    for (const words of records) await send(...words)
    expect(await server.closed).toMatchObject(endedWith('malformed'))
    expect(atServer.received).toEqual([])
  })

  test('cannot skip its hello, or send more before it is answered', async () => {
    const skipping = await rulebreaker()
    await skipping.send('TASK', 'early')
    const hasty = await rulebreaker()
    hasty.near.send(encodeRecords([await hasty.record('CAPS', HELLO), await hasty.record('TASK', 'early')]))
    for (const { server, atServer } of [skipping, hasty]) {
      expect(await server.closed).toMatchObject(endedWith('malformed'))
      expect(atServer.received).toEqual([])
    }
  })

  test('cannot change its name', async () => {
    const { server, send, greet, record, signerOf } = await rulebreaker()
    await greet()
    const admin = signerOf('admin')
    await record('CAPS', HELLO, undefined, admin)
    await send('TASK', 'as admin', undefined, admin)
    expect(await server.closed).toMatchObject({
      error: { message: expect.stringContaining('other than the peer') },
    })
  })

  test('cannot send past the window or the size limit', async () => {
    let openGate!: () => void
    const gate = new Promise<void>((resolve) => (openGate = resolve))
    const flooding = await rulebreaker({ windowBytes: 1024, onMessage: () => gate })
    await flooding.greet()
    const hungUp = once(flooding.near, 'close')
    for (let count = 0; count < 3; count++) await flooding.send('RESULT', '500000', new Uint8Array(500_000))
    await hungUp.then(openGate)
    expect(await flooding.server.closed).toMatchObject({
      error: { message: expect.stringContaining('window') },
    })

    const large = await rulebreaker()
    await large.greet()
    await large.send('RESULT', '1048577', new Uint8Array(1_048_577))
    expect(await large.server.closed).toMatchObject(endedWith('too_large'))
  })

  test('cannot fill our memory by giving credit without reading', async () => {
    const { near, server, send, greet } = await rulebreaker()
    await greet()
    near.pause()
    await send('CAPS', 'credit 9999999999')
    const megabyte = new Uint8Array(1_000_000)
    const pour = async () => {
      for (let count = 0; count < 200; count++) await server.send(megabyte).then(nextTurn)
    }
    await expect(pour()).rejects.toMatchObject({ cause: { code: 'too_large' } })
  })
})

describe('parsers', () => {
  test('a control has one spelling, and a challenge gives only a nonce', () => {
    const words = fc.array(
      fc.constantFrom('hello', 'credit', 'end', 'ping', 'pong', ' ', ' 1', ' 0', '7', '\n', '-'),
      {
        maxLength: 4,
      },
    )
    fc.assert(
      fc.property(words, fc.string(), (parts, text) => {
        const control = readControl(parts.join(''))
        expect(control ? writeControl(control).content : parts.join('')).toBe(parts.join(''))
        expect(readChallenge(`sealwire/1 ${text}`)).toMatchObject({ code: 'malformed' })
      }),
    )
    expect(readControl('hello 1 33554433')).toBeUndefined()
  })

  test('an offer is found among unknown words, and no bytes make it throw', () => {
    const others = fc.array(fc.string())
    fc.assert(
      fc.property(
        fc.integer({ min: 1 }),
        others,
        others,
        fc.uint8Array(),
        (heartbeatMs, before, after, noise) => {
          const words = [...before, Buffer.from(writeOffer({ heartbeatMs })), ...after]
          expect(readOffer(Buffer.from(words.join(' ')))).toEqual({ heartbeatMs })
          expect(readOffer(noise)).toEqual({})
        },
      ),
    )
    for (const text of ['heartbeat=0', 'heartbeat=1x', 'noheartbeat=1', 'heartbeat='])
      expect(readOffer(Buffer.from(text))).toEqual({})
  })
})
