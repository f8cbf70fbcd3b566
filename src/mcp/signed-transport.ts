import type {
  AuthInfo,
  JSONRPCMessage,
  MessageExtraInfo,
  RequestId,
  Transport,
  TransportSendOptions,
} from '@modelcontextprotocol/server'
import { SealwireError } from '../errors.js'
import { Fault } from '../internal/fault.js'
import { type MaybePromise, andThen, isPending } from '../internal/maybe-promise.js'
import { invalidArgument, requireId } from '../internal/options.js'
import { type ReceiverPort, type SenderPort, receiverPort, senderPort } from '../messaging/binding.js'
import type { Receiver } from '../messaging/receiver.js'
import type { Rejection } from '../messaging/result.js'
import type { Sender } from '../messaging/sender.js'
import { type Opened, open, refusal, seal } from './carrier.js'
import { Conversation, MAX_OPEN_MESSAGES, type Peer } from './conversation.js'
import { isCall, isRequest } from './json-rpc.js'
import { Sequence } from './sequence.js'
import { unverifiedAnswer } from './unverified-answer.js'

export interface SignedTransportOptions {
  sender: Sender
  receiver: Receiver
  /** The other end's id. A server may give a test instead: the first verified sender to pass it owns the connection. */
  peer: Peer
}

export interface SignedTransport extends Transport {
  /** What request handlers are told of the peer, once it has sent a verified message. */
  readonly authInfo: AuthInfo | undefined
}

class SigningTransport implements SignedTransport {
  onmessage: Transport['onmessage']
  onerror: Transport['onerror']
  onclose: Transport['onclose']
  authInfo: AuthInfo | undefined
  readonly #inner: Transport
  readonly #sender: SenderPort
  readonly #receiver: ReceiverPort
  readonly #conversation: Conversation
  readonly #outgoing = new Sequence()
  readonly #incoming = new Sequence()

  constructor(inner: Transport, { sender, receiver, peer }: SignedTransportOptions) {
    this.#inner = inner
    this.#sender = senderPort(sender)
    this.#receiver = receiverPort(receiver)
    this.#conversation = new Conversation(typeof peer === 'function' ? peer : requireId('peer', peer))
    // The SDK's client knows a stdio transport by these two, and negotiates differently over one.
    for (const name of ['pid', 'stderr']) {
      if (name in inner) Object.defineProperty(this, name, { get: () => Reflect.get(inner, name) as unknown })
    }
  }

  get sessionId(): string | undefined {
    return this.#inner.sessionId
  }

  get hasPerRequestStream(): boolean | undefined {
    return this.#inner.hasPerRequestStream
  }

  setProtocolVersion(version: string): void {
    this.#inner.setProtocolVersion?.(version)
  }

  setSupportedProtocolVersions(versions: string[]): void {
    this.#inner.setSupportedProtocolVersions?.(versions)
  }

  start(): Promise<void> {
    const inner = this.#inner
    const { onerror, onclose } = inner
    inner.onmessage = (carrier, extra) => this.#receive(carrier, extra)
    inner.onerror = (error) => {
      onerror?.(error)
      this.#report(error)
    }
    inner.onclose = () => {
      onclose?.()
      this.#inTurn(() => this.onclose?.())
    }
    return inner.start()
  }

  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    // The next message waits until this one is handed over, but not for its delivery: over HTTP that can be the answer.
    let delivery: Promise<void> | undefined
    const handOver = this.#outgoing.run(() => {
      const { recipient, correlationId } = this.#conversation.address(message)
      return andThen(seal(this.#sender, message, recipient, correlationId), ({ carrier, messageId }) => {
        if (isRequest(message)) this.#conversation.awaitAnswer(message.id, messageId)
        delivery = this.#inner.send(
          carrier,
          options && isRequest(message) ? this.#watch(message.id, options) : options,
        )
      })
    })
    try {
      if (isPending(handOver)) await handOver
      await delivery
    } catch (error) {
      if (isRequest(message)) this.#conversation.giveUp(message.id)
      throw error
    }
  }

  async close(): Promise<void> {
    await this.#outgoing.run(() => {})
    await this.#inner.close()
  }

  #watch(id: RequestId, options: TransportSendOptions): TransportSendOptions {
    const { requestSignal, onRequestStreamEnd } = options
    requestSignal?.addEventListener('abort', () => this.#conversation.giveUp(id), { once: true })
    if (!onRequestStreamEnd) return options
    // The stream's last message may still be under verification when it ends.
    return { ...options, onRequestStreamEnd: () => this.#inTurn(onRequestStreamEnd) }
  }

  #receive(carrier: JSONRPCMessage, extra: MessageExtraInfo | undefined): void {
    if (this.#incoming.length >= MAX_OPEN_MESSAGES) {
      const backlog = new Fault('too_large', `More than ${MAX_OPEN_MESSAGES} messages await verification`)
      return this.#refuse(carrier, this.#receiver.refuse(backlog))
    }
    this.#inTurn(() =>
      andThen(open(this.#receiver, carrier, this.#conversation.check), (opened) =>
        opened.ok ? this.#deliver(opened, extra) : this.#refuse(carrier, opened),
      ),
    )
  }

  #deliver({ message, envelope }: Opened, extra: MessageExtraInfo | undefined): void {
    this.#conversation.accept(message, envelope)
    const authInfo = (this.authInfo ??= { token: '', clientId: envelope.header.sender, scopes: [] })
    // A transport's classification was made from the carrier.
    this.onmessage?.(message, extra ? { ...extra, classification: undefined, authInfo } : { authInfo })
  }

  #refuse(carrier: JSONRPCMessage, rejection: Rejection): void {
    if (isRequest(carrier)) {
      // A copy of a request that is being served must not answer for the original.
      if (!this.#conversation.isServing(carrier.id))
        this.#inner.send(refusal(carrier.id, rejection)).catch(this.#report)
    } else if (!isCall(carrier) && this.#conversation.giveUp(carrier.id)) {
      this.onmessage?.(unverifiedAnswer(carrier, rejection))
    }
    this.#report(new SealwireError(rejection.code, `Refused an MCP message: ${rejection.message}`))
  }

  #inTurn(step: () => MaybePromise<void>): void {
    try {
      const outcome = this.#incoming.run(step)
      if (isPending(outcome)) outcome.then(undefined, this.#report)
    } catch (error) {
      this.#report(error)
    }
  }

  readonly #report = (error: unknown): void => this.onerror?.(error as Error)
}

/** Wraps a transport of either SDK line, on a client or a server, so that every message is signed and checked. */
export function signedTransport(transport: Transport, options: SignedTransportOptions): SignedTransport {
  if (typeof transport?.send !== 'function') throw invalidArgument('transport must be an MCP transport')
  return new SigningTransport(transport, options ?? {})
}
