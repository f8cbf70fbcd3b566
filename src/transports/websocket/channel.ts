// The life of a channel: two challenges, two signed hellos, messages, two signed ends.
import { webSocketBinding } from '../../binding/built-in.js'
import { type Rejection, refuse } from '../../binding/index.js'
import { SealwireError } from '../../errors.js'
import { type BytesLike, copyBytes, viewBytes } from '../../internal/bytes.js'
import type { Timer } from '../../internal/deadline.js'
import { Fault } from '../../internal/fault.js'
import { andThen } from '../../internal/maybe-promise.js'
import { describeValue, invalidArgument } from '../../internal/options.js'
import { SerialQueue } from '../../internal/serial-queue.js'
import { type WebSocketLike, closeSocket, whenOpen } from '../../internal/socket.js'
import { limitUntilProved } from '../../internal/unproved-sockets.js'
import { Backlog } from './backlog.js'
import { DeadlockBreaker } from './deadlock.js'
import { Liveness, heartbeatToOffer } from './liveness.js'
import type { Channel, ChannelEnd, ChannelSettings } from './options.js'
import { Outbound } from './outbound.js'
import {
  type Allowance,
  MAX_HELLO_BYTES,
  type Offer,
  type Role,
  createChallengeNonce,
  readChallenge,
  streamIdFrom,
  writeChallenge,
  writeOffer,
} from './protocol.js'
import { type Delivery, Reader, mostUnhandledBytes } from './reader.js'
import { Writer } from './writer.js'

const CLOSE = {
  done: [1000, ''],
  refused: [1008, 'Refused'],
  failed: [1011, 'Failed'],
  retry: [1013, 'Try again later'],
} as const

/** How much larger a message's seal can be than the hello's: by a counter and a longer signature or key id. */
const RECORD_GROWTH_BYTES = 212

export class SignedChannel implements Channel {
  peer: string | undefined
  readonly opened: Promise<boolean>
  readonly closed: Promise<ChannelEnd>
  readonly #socket: WebSocketLike
  readonly #role: Role
  readonly #settings: ChannelSettings
  readonly #nonces = { opener: '', acceptor: '' }
  readonly #backlog: Backlog
  readonly #outbound: Outbound
  readonly #liftStrangerLimit: () => void
  readonly #openingTimer: Timer
  /** Calls `onMessage` for one message at a time. */
  readonly #inbound = new SerialQueue((cause) => {
    this.#hasHandlerFailed = true
    this.#fail('onMessage failed', cause)
  })
  #reader: Reader | undefined
  #writer: Writer | undefined
  #liveness: Liveness | undefined
  #deadlock: DeadlockBreaker | undefined
  #announceOpened!: (isOpen: boolean) => void
  #announceClosed!: (end: ChannelEnd) => void
  /** The size of our hello without its offer, once it is written. */
  #helloBytes!: Promise<number>
  /** Of the peer's messages that we have not credited: all of them, and those that are handled. */
  #uncreditedBytes = 0
  #handledBytes = 0
  /** Set until `onMessage` returns, which is at its first `await`. */
  #isInHandler = false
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
    this.#backlog = new Backlog(settings.maxBacklogBytes)
    this.#outbound = new Outbound(this.#backlog, {
      onWait: () => this.#deadlock?.check(),
      onSent: () => this.#deadlock!.noteSent(),
      onOverflow: (error) => this.#end('retry', error),
      onOversize: (error) => {
        this.#error ??= error
        this.close()
      },
    })

    socket.addEventListener('message', ({ data }) => this.#read(data))
    socket.addEventListener('close', ({ code }) => this.#hungUp(`with code ${code}`))
    // An acceptor's messages follow its hello at once, and may arrive before that is verified.
    const unprovedBytes = MAX_HELLO_BYTES + (role === 'opener' ? mostUnhandledBytes(settings) : 0)
    this.#liftStrangerLimit = limitUntilProved(socket, unprovedBytes, (error) =>
      this.#end(error.code === 'busy' ? 'retry' : 'refused', error),
    )
    const message = `Opening the channel took more than ${settings.timeoutMs} ms`
    this.#openingTimer = setTimeout(
      () => this.#end('retry', new SealwireError('timeout', message)),
      settings.timeoutMs,
    )
    whenOpen(socket)
      .then(() => role === 'opener' && socket.send(writeChallenge(this.#nonces.opener)))
      .catch(() => this.#hungUp('or never opened'))
  }

  send(data: string | BytesLike): Promise<void> {
    if (this.#isInHandler) this.#deadlock!.trustHandler()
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
    this.#liveness?.startClosing()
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
        onRecord: () => this.#liveness?.noteRecord(),
        onHello: (sender, allowance, offer) => this.#takeHello(sender, allowance, offer),
        onPing: () => void this.#liveness!.sendPong(),
        onPong: (handledCount) => this.#liveness!.takePong(handledCount) && this.#noteProgress(),
        onStandstill: (standstill) => this.#deadlock!.takeStandstill(standstill),
        onCredit: (bytes) => {
          this.#outbound.credit(bytes)
          this.#noteProgress()
        },
        onDelivery: (delivery) => this.#deliver(delivery),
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
    const offer = writeOffer({ heartbeatMs: heartbeatToOffer(this.#settings) })
    this.#helloBytes = new Promise((resolve) =>
      writer.control({ type: 'hello', maxBytes, windowBytes }, (size) => resolve(size - offer.length), offer),
    )
  }

  #takeHello(peer: string, { maxBytes, windowBytes }: Allowance, offer: Offer): void {
    this.peer = peer
    this.#liftStrangerLimit()
    // The acceptor signs nothing for a stranger.
    if (this.#role === 'acceptor') this.#sayHello(peer)
    if (this.#isOver) return
    this.#liveness = new Liveness({
      socket: this.#socket,
      writer: this.#writer!,
      settings: this.#settings,
      peerHeartbeatMs: offer.heartbeatMs,
      onTimeout: (error) => this.#end('retry', error),
    })
    this.#deadlock = new DeadlockBreaker({
      backlog: this.#backlog,
      settings: this.#settings,
      peerMaxBytes: maxBytes,
      isBlocked: () =>
        this.#uncreditedBytes >= this.#settings.windowBytes &&
        this.#inbound.length > 0 &&
        this.#outbound.isBlocked,
      tell: offer.heartbeatMs ? (type, onTold) => this.#writer!.control({ type }, onTold) : undefined,
      onFailure: (error) => this.#end('retry', error),
    })
    this.#liveness.start()
    if (this.#isClosing) this.#liveness.startClosing()
    void this.#helloBytes.then((size) => {
      clearTimeout(this.#openingTimer)
      const { encrypts } = this.#settings
      // An encrypted seal holds the counter twice.
      const overheadBytes = size + RECORD_GROWTH_BYTES * (encrypts ? 2 : 1)
      this.#outbound.start({ writer: this.#writer!, maxBytes, windowBytes, overheadBytes, encrypts })
      this.#announceOpened(true)
    })
  }

  #deliver(delivery: Delivery): void {
    this.#uncreditedBytes += delivery.freedBytes
    this.#deadlock!.noteDelivery()
    this.#inbound.add(() => this.#handle(delivery))
    this.#deadlock!.check()
  }

  #handle({ payload, envelope, freedBytes }: Delivery): unknown {
    if (this.#hasHandlerFailed) return undefined
    this.#deadlock!.noteHandlerCall()
    this.#isInHandler = true
    const outcome = this.#settings.onMessage(payload, envelope, this)
    this.#isInHandler = false
    // The sends that waited before this call are not its own.
    this.#deadlock!.check()
    return andThen(outcome, () => {
      this.#credit(freedBytes)
      this.#noteProgress()
      return this.#liveness!.countHandled()
    })
  }

  #credit(freedBytes: number): void {
    this.#reader!.free(freedBytes)
    this.#handledBytes += freedBytes
    if (this.#handledBytes < this.#settings.windowBytes / 2 || this.#isOver) return
    this.#writer!.control({ type: 'credit', bytes: this.#handledBytes })
    this.#uncreditedBytes -= this.#handledBytes
    this.#handledBytes = 0
  }

  /** Either side has handled a message. */
  #noteProgress(): void {
    this.#liveness!.noteProgress()
    this.#deadlock!.restart()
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
    clearTimeout(this.#openingTimer)
    this.#liveness?.stop()
    this.#deadlock?.stop()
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
