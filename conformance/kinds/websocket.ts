import { signEnvelopeHmac, verifyEnvelopeHmac } from 'sealwire'
import { type WebSocketLike, acceptChannel } from 'sealwire/websocket'
import { type StreamRecord, decodeRecord, encodeRecord } from '../record.js'
import { type Kinds, type Setup, fromHex, receiverOf, senderOf, toHex } from '../setup.js'

interface WebSocketCase {
  openerNonce: string
  acceptorNonce: string
  recordsHex: string[]
}

const GREETING = 'sealwire/1 '
const OPEN = 1
const CLOSED = 3

/** The acceptor's end of a socket whose other end is a recording. */
class PlaybackSocket extends EventTarget {
  readyState = OPEN
  #answer?: (data: unknown) => void

  deliver(data: string | Uint8Array): void {
    this.dispatchEvent(Object.assign(new Event('message'), { data }))
  }

  /** Gives the acceptor's answer, or nothing if it closes the socket. */
  ask(data: string | Uint8Array): Promise<unknown> {
    return new Promise((resolve) => {
      this.#answer = resolve
      this.deliver(data)
    })
  }

  send(data: unknown): void {
    this.#answer?.(data)
  }

  close(code = 1000): void {
    this.readyState = CLOSED
    this.#answer?.(undefined)
    queueMicrotask(() => this.dispatchEvent(Object.assign(new Event('close'), { code, reason: '' })))
  }
}

/** An acceptor draws its own nonce, so each genuine record is signed again with that for the recorded one. */
async function withNonce(
  record: StreamRecord,
  recorded: string,
  live: string,
  setup: Setup,
): Promise<Uint8Array> {
  const { secret, keyId } = setup.testKeys.HS256
  const { seal, attachment } = record
  if (!(await verifyEnvelopeHmac(seal, secret))) return encodeRecord(record)
  const body = { ...seal.body, correlationId: seal.body.correlationId?.replace(recorded, live) }
  return encodeRecord({
    seal: await signEnvelopeHmac({ header: seal.header, body }, secret, keyId),
    attachment,
  })
}

export const websocketKinds: Kinds = {
  async websocket({ openerNonce, acceptorNonce, recordsHex }: WebSocketCase, setup: Setup) {
    const records = recordsHex.map((hex) => decodeRecord(fromHex(hex)))
    const socket = new PlaybackSocket()
    const messages: object[] = []
    const channel = acceptChannel(socket as unknown as WebSocketLike, {
      sender: senderOf(setup, 'worker'),
      receiver: receiverOf(setup, 'worker'),
      onMessage: (data) =>
        void messages.push(typeof data === 'string' ? { text: data } : { hex: toHex(data) }),
    })
    const live = String(await socket.ask(GREETING + openerNonce)).slice(GREETING.length)
    const [hello, ...rest] = await Promise.all(
      records.map((record) => withNonce(record, acceptorNonce, live, setup)),
    )
    if (await socket.ask(hello!)) for (const record of rest) socket.deliver(record)
    // After its own end, an opener waits for the acceptor's.
    if (records.at(-1)!.seal.body.content !== 'end') socket.close()
    const end = await channel.closed
    return end.ok ? { messages } : { error: end.error.code }
  },
}
