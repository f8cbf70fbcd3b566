// Both ends run in this process, on loopback, so a message's time is that of sending it and of receiving it.
import { createSigner, createVerifier } from 'fast-jwt'
import { once } from 'node:events'
import type { AddressInfo } from 'node:net'
import { type CryptoProvider, webCrypto } from 'sealwire'
import { nodeCrypto } from 'sealwire/node'
import { acceptChannel, openChannel } from 'sealwire/websocket'
import { WebSocket, WebSocketServer } from 'ws'
import type { Comparison, Contender } from '../comparison.js'
import { dataLabel, samples } from '../data/samples.js'
import { check } from '../jobs.js'
import { SECRET, party } from '../transport-parties.js'

type Payload = string | Uint8Array

interface Load {
  payloads: Payload[]
  /** How many are sent in one tick, before waiting for them to arrive. */
  burst: number
}

/** Sets up both ends, and gives the function that sends a burst. */
type Link = (near: WebSocket, far: WebSocket, arrive: (data: Payload) => void) => (burst: Payload[]) => void

const contender =
  ({ payloads, burst }: Load, link: Link): Contender =>
  async () => {
    const server = new WebSocketServer({ host: '127.0.0.1', port: 0 })
    await once(server, 'listening')
    const near = new WebSocket(`ws://127.0.0.1:${(server.address() as AddressInfo).port}`)
    const [[far]] = await Promise.all([once(server, 'connection'), once(near, 'open')])
    let [arrived, awaited] = [0, 0]
    // The first run compares every byte, and is part of the warm-up.
    let isWarm = false
    let waiter: { resolve(): void; reject(error: Error): void } | undefined
    near.on('close', () => waiter?.reject(new Error('The socket closed')))
    const send = link(near, far as WebSocket, (data) => {
      const sent = payloads[arrived++]!
      check(isWarm ? data.length === sent.length : Buffer.from(data).equals(Buffer.from(sent)))
      if (arrived === awaited) waiter!.resolve()
    })
    return {
      operations: payloads.length,
      async run() {
        for (arrived = 0; arrived < payloads.length;) {
          awaited = arrived + burst
          await new Promise<void>((resolve, reject) => {
            waiter = { resolve, reject }
            send(payloads.slice(arrived, awaited))
          })
        }
        isWarm = true
      },
      close() {
        near.terminate()
        server.close()
      },
    }
  }

const sealwire =
  (crypto: CryptoProvider, batch: boolean): Link =>
  (near, far, arrive) => {
    acceptChannel(far, { ...party('worker', 'planner', crypto), onMessage: arrive })
    const channel = openChannel(near, {
      ...party('planner', 'worker', crypto),
      peer: 'worker',
      batch,
      onMessage() {},
    })
    return (burst) => burst.forEach((payload) => void channel.send(payload))
  }

/** A token for each message, with a counter checked in place of a replay store. */
const fastJwt =
  (joinsBurst: boolean): Link =>
  (near, far, arrive) => {
    const sign = createSigner({
      key: SECRET,
      algorithm: 'HS256',
      iss: 'planner',
      aud: 'worker',
      expiresIn: 60_000,
    })
    const verify = createVerifier({
      key: SECRET,
      algorithms: ['HS256'],
      allowedIss: 'planner',
      allowedAud: 'worker',
    })
    let [sent, received] = [0, 0]
    const tokenOf = (payload: Payload): string =>
      typeof payload === 'string'
        ? sign({ seq: sent++, text: payload })
        : sign({ seq: sent++, bytes: (payload as Buffer).toString('base64') })
    const take = (token: string): void => {
      const { seq, text, bytes } = verify(token) as { seq: number; text?: string; bytes: string }
      if (seq !== received++) throw new Error('Out of order')
      arrive(text ?? Buffer.from(bytes, 'base64'))
    }
    far.on('message', (data) => (joinsBurst ? String(data).split(' ').forEach(take) : take(String(data))))
    return (burst) =>
      joinsBurst
        ? near.send(burst.map(tokenOf).join(' '))
        : burst.forEach((payload) => near.send(tokenOf(payload)))
  }

const unprotected: Link = (near, far, arrive) => {
  far.on('message', (data: Buffer, isBinary) => arrive(isBinary ? data : data.toString()))
  return (burst) => burst.forEach((payload) => near.send(payload))
}

interface Variant {
  bytes: number
  count: number
  burst?: number
  binary?: boolean
  batch?: boolean
  crypto?: CryptoProvider
  target?: number
}

function row(variant: Variant): Comparison {
  const { bytes, count, burst = count, binary, batch = true, crypto = webCrypto, target } = variant
  const payloads = samples('API events', bytes, count).map((text) => (binary ? Buffer.from(text) : text))
  const load = { burst, payloads }
  const traits = [
    `${dataLabel('API events', bytes)} as ${binary ? 'bytes' : 'text'}`,
    burst === 1 ? 'one at a time' : `${burst} a tick`,
    ...(batch ? [] : ['batch: false']),
    crypto === nodeCrypto ? 'nodeCrypto' : 'WebCrypto',
  ]
  return {
    work: `WebSocket, HS256, ${traits.join(', ')}`,
    ours: contender(load, sealwire(crypto, batch)),
    peers: {
      'ws + fast-jwt': contender(load, fastJwt(false)),
      ...(burst > 1 && { "ws + fast-jwt, a tick's tokens in one message": contender(load, fastJwt(true)) }),
    },
    context: { 'ws, unprotected': contender(load, unprotected) },
    target,
  }
}

export default [
  { bytes: 256, count: 500, target: 4 },
  { bytes: 256, count: 500, crypto: nodeCrypto, target: 5 },
  { bytes: 256, count: 500, crypto: nodeCrypto, batch: false, target: 2 },
  { bytes: 256, count: 100, burst: 1 },
  { bytes: 256, count: 100, burst: 1, crypto: nodeCrypto },
  { bytes: 256, count: 500, binary: true },
  { bytes: 64_000, count: 16 },
  { bytes: 64_000, count: 16, binary: true },
].map(row)
