// The life of a channel: two challenges, two signed hellos, messages, two signed ends.
import { webSocketBinding } from '../../binding/built-in.js'
import { type Rejection, refuse } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { type BytesLike, copyBytes, viewBytes } from '../../internal/bytes.js'
import { Fault } from '../../internal/fault.js'
import { andThen } from '../../internal/maybe-promise.js'
import { describeValue, invalidArgument } from '../../internal/options.js'
import { SerialQueue } from '../../internal/serial-queue.js'
import { type WebSocketLike, closeSocket, whenOpen } from '../../internal/socket.js'
import type { Channel, ChannelEnd, ChannelSettings } from './options.js'
import { Outbound } from './outbound.js'
import {
  type Allowance,
  type Role,
  createChallengeNonce,
  readChallenge,
  streamIdFrom,
  writeChallenge,
} from './protocol.js'
import { type Delivery, Reader } from './reader.js'
import { Writer } from './writer.js'

const CLOSE = {
  done: [1000, ''],
  refused: [1008, 'Refused'],
  failed: [1011, 'Failed'],
  retry: [1013, 'Try again later'],
} as const

/** How much larger a message's seal can be than the hello's: by a digest, a counter and a longer signature or key id. */
const RECORD_GROWTH_BYTES = 256

export class SignedChannel implements Channel {
  peer: string | undefined
  readonly opened: Promise<boolean>
  readonly closed: Promise<ChannelEnd>
  readonly #socket: WebSocketLike
  readonly #role: Role
  readonly #settings: ChannelSettings
  readonly #nonces = { opener: '', acceptor: '' }
  readonly #outbound: Outbound
  /** Calls `onMessage` for one message at a time. */
  readonly #inbound = new SerialQueue((cause) => {
    this.#hasHandlerFailed = true
    this.#fail('onMessage failed', cause)
  })
  #reader: Reader | undefined
  #writer: Writer | undefined
  #announceOpened!: (isOpen: boolean) => void
  #announceClosed!: (end: ChannelEnd) => void
  /** The size of our hello, once it is written. */
  #helloBytes!: Promise<number>
  #uncreditedBytes = 0
  #timer: ReturnType<typeof setTimeout> | undefined
  #isClosing = false
  #hasSentEnd = false
  #hasPeerEnded = false
  #hasHandlerFailed = false
  #isOver = false
  #error: SealwireError | undefined

  constructor(socket: WebSocketLike, role: Role, settings: ChannelSettings) {
    this.#socket = socket
    this.#role = role
    this.#settings = settings
    this.#nonces[role] = createChallengeNonce()
    this.opened = new Promise((resolve) => (this.#announceOpened = resolve))
    this.closed = new Promise((resolve) => (this.#announceClosed = resolve))
    this.#outbound = new Outbound(settings.maxBacklogBytes, {
      onOverflow: (error) => this.#end('retry', error),
      onOversize: (error) => {
        this.#error ??= error
        this.close()
      },
    })

    socket.addEventListener('message', ({ data }) => this.#read(data))
    socket.addEventListener('close', ({ code }) => this.#hungUp(`with code ${code}`))
    this.#startTimer('Opening')
    whenOpen(socket)
      .then(() => role === 'opener' && socket.send(writeChallenge(this.#nonces.opener)))
      .catch(() => this.#hungUp('or never opened'))
  }

  send(data: string | BytesLike): Promise<void> {
    if (typeof data === 'string') {
      return data.isWellFormed()
        ? this.#outbound.send(data)
        : Promise.reject(invalidArgument('data has a lone surrogate: was it cut in the middle of an emoji?'))
    }
    const bytes = viewBytes(data)
    // The caller may reuse its buffer before the message is signed.
    if (bytes) return this.#outbound.send(copyBytes(bytes))
    return Promise.reject(invalidArgument(`data must be a string or bytes, got ${describeValue(data)}`))
  }

  close(): void {
    if (this.#isClosing || this.#isOver) return
    this.#isClosing = true
    this.#startTimer('Closing')
    this.#outbound.finish((writer) =>
      writer.control({ type: 'end' }, () => {
        this.#hasSentEnd = true
        if (this.#hasPeerEnded) this.#end('done')
      }),
    )
  }

  #read(data: unknown): void {
    try {
      if (this.#reader) this.#reader.read(data)
      else if (!this.#isOver) this.#takeChallenge(data)
    } catch (error) {
      this.#fail('Receiving failed', error)
    }
  }

  #takeChallenge(data: unknown): void {
    const { receiver, peer, maxBytes, windowBytes } = this.#settings
    const nonce = readChallenge(data)
    if (nonce instanceof Fault) return this.#refuse(refuse(receiver, nonce))
    const peerRole = this.#role === 'opener' ? 'acceptor' : 'opener'
    this.#nonces[peerRole] = nonce
    this.#reader = new Reader({
      receiver,
      maxBytes,
      windowBytes,
      isAcceptor: this.#role === 'acceptor',
      verifier: webSocketBinding.recordVerifier(receiver, {
        streamId: streamIdFrom(peerRole, this.#nonces),
        peer,
        skipReplayStore: true,
      }),
      events: {
        onHello: (sender, allowance) => this.#takeHello(sender, allowance),
        onCredit: (bytes) => this.#outbound.credit(bytes),
        onDelivery: (delivery) => this.#inbound.add(() => this.#handle(delivery)),
        onEnd: () => this.#takeEnd(),
        onRejection: (rejection) => this.#refuse(rejection),
        onError: (cause) => this.#fail('Receiving failed', cause),
      },
    })
    if (this.#role === 'opener') this.#sayHello(peer!)
    else this.#socket.send(writeChallenge(this.#nonces.acceptor))
  }

  #sayHello(peer: string): void {
    const { sender, maxBytes, batch, windowBytes } = this.#settings
    const writer = new Writer({
      socket: this.#socket,
      signer: webSocketBinding.recordSigner(sender, {
        streamId: streamIdFrom(this.#role, this.#nonces),
        recipient: peer,
      }),
      batch,
      onError: (cause) => this.#fail('Sending failed', cause),
    })
    this.#writer = writer
    this.#helloBytes = new Promise((written) =>
      writer.control({ type: 'hello', maxBytes, windowBytes }, written),
    )
  }

  #takeHello(peer: string, { maxBytes, windowBytes }: Allowance): void {
    this.peer = peer
    // The acceptor signs nothing for a stranger.
    if (this.#role === 'acceptor') this.#sayHello(peer)
    void this.#helloBytes.then((size) => {
      if (!this.#isClosing) clearTimeout(this.#timer)
      const overheadBytes = size + RECORD_GROWTH_BYTES
      this.#outbound.start({ writer: this.#writer!, maxBytes, windowBytes, overheadBytes })
      this.#announceOpened(true)
    })
  }

  #handle({ payload, envelope, freedBytes }: Delivery): unknown {
    if (this.#hasHandlerFailed) return undefined
    return andThen(this.#settings.onMessage(payload, envelope, this), () => this.#credit(freedBytes))
  }

  #credit(freedBytes: number): void {
    this.#reader!.free(freedBytes)
    this.#uncreditedBytes += freedBytes
    if (this.#uncreditedBytes < this.#settings.windowBytes / 2 || this.#isOver) return
    this.#writer!.control({ type: 'credit', bytes: this.#uncreditedBytes })
    this.#uncreditedBytes = 0
  }

  #takeEnd(): void {
    this.#hasPeerEnded = true
    if (this.#hasSentEnd) this.#end('done')
    // The handlers of the peer's last messages may still reply.
    else this.#inbound.add(() => this.close())
  }

  #hungUp(how: string): void {
    const message = `The WebSocket closed ${how}, before the channel had ended`
    const end = (): void => this.#end('done', new SealwireError('closed', message))
    if (this.#reader) this.#reader.afterAll(end)
    else end()
  }

  #startTimer(what: string): void {
    const { timeoutMs } = this.#settings
    const expire = (): void =>
      this.#end('retry', new SealwireError('timeout', `${what} the channel took more than ${timeoutMs} ms`))
    clearTimeout(this.#timer)
    this.#timer = setTimeout(expire, timeoutMs)
  }

  #refuse({ code, message, retryable }: Rejection): void {
    this.#end(retryable ? 'retry' : 'refused', new SealwireError(code, message))
  }

  #fail(what: string, cause: unknown): void {
    this.#end('failed', new SealwireError('closed', `${what}, so the channel was closed`, { cause }))
  }

  /** Messages that were verified before this are still handled. */
  #end(how: keyof typeof CLOSE, error?: SealwireError): void {
    this.#error ??= error
    if (this.#isOver) return
    this.#isOver = true
    clearTimeout(this.#timer)
    this.#reader?.stop()
    if (error) this.#outbound.abort(error)
    const [code, reason] = CLOSE[how]
    closeSocket(this.#socket, code, reason)
    this.#announceOpened(false)
    this.#inbound.add(() =>
      this.#announceClosed(this.#error ? { ok: false, error: this.#error } : { ok: true }),
    )
  }
}
