import {
  type Receiver,
  type Rejection,
  type Sender,
  refuse,
  refuseOneWayEncryption,
  senderSettings,
} from '../binding/index.js'
import { SealwireError } from '../errors.js'
import { Fault } from '../internal/fault.js'
import { optionChecker } from '../internal/option-names.js'
import { invalidArgument, requireId } from '../internal/options.js'
import { SerialQueue } from '../internal/serial-queue.js'
import { type Opened, open, refusal, seal } from './carrier.js'
import { Conversation, MAX_OPEN_MESSAGES, type Peer } from './conversation.js'
import { isCall, isRequest } from './json-rpc.js'
import type {
  AuthInfo,
  JSONRPCMessage,
  MessageExtraInfo,
  RequestId,
  Transport,
  TransportSendOptions,
} from './sdk-types.js'
import { unsignedFailure, unverifiedAnswer } from './unverified-answer.js'

/** What `signedTransport` takes. */
export interface SignedTransportOptions {
  /** Signs what this end sends. */
  sender: Sender
  /** Verifies what this end receives. */
  receiver: Receiver
  /** The other end's id. A server may give a test instead: the first verified sender to pass it owns the connection. */
  peer: Peer
}

/** An MCP transport that signs what it sends, and verifies what it receives. */
export interface SignedTransport extends Transport {
  /** What request handlers are told of the peer, once it has sent a verified message. */
  readonly authInfo: AuthInfo | undefined
  // As the SDK declares it, or it would not fit there under `exactOptionalPropertyTypes`.
  readonly hasPerRequestStream?: boolean
}

const checkOptions = /* @__PURE__ */ optionChecker<SignedTransportOptions>({
  sender: [],
  receiver: [],
  peer: ['peerAgentId', 'peerId', 'recipient'],
})

/** The SDK copies some of a tool's arguments into headers, where they would travel in the clear. */
function withoutArguments(options: TransportSendOptions): TransportSendOptions {
  const kept = Object.entries(options.headers!).filter(([name]) => !/^mcp-param-/i.test(name))
  return { ...options, headers: Object.fromEntries(kept) }
}

class SigningTransport implements SignedTransport {
  onmessage: Transport['onmessage']
  onerror: Transport['onerror']
  onclose: Transport['onclose']
  authInfo: AuthInfo | undefined
  readonly #inner: Transport
  readonly #sender: Sender
  readonly #receiver: Receiver
  readonly #conversation: Conversation
  readonly #report = (error: unknown): void => this.onerror?.(error as Error)
  readonly #outgoing = new SerialQueue(this.#report)
  readonly #incoming = new SerialQueue(this.#report)

  constructor(inner: Transport, { sender, receiver, peer }: SignedTransportOptions) {
    this.#inner = inner
    refuseOneWayEncryption('MCP', { sender, receiver })
    this.#sender = sender
    this.#receiver = receiver
    this.#conversation = new Conversation(typeof peer === 'function' ? peer : requireId('peer', peer))
    // The SDK's client recognises a stdio transport by these two, and then negotiates differently.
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
      this.#incoming.add(() => this.onclose?.())
    }
    return inner.start()
  }

  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    // The next message waits until this one is handed over. It does not wait for delivery, which over HTTP can last
    // until the answer comes.
    let delivery: Promise<void> | undefined
    try {
      await this.#outgoing.run(async () => {
        const { carrier, messageId } = await seal(this.#sender, message, this.#conversation.address(message))
        if (isRequest(message)) this.#conversation.awaitAnswer(message.id, messageId)
        delivery = this.#inner.send(
          carrier,
          options && isRequest(message) ? this.#watch(message.id, options) : options,
        )
      })
      await delivery
    } catch (error) {
      if (isRequest(message)) this.#conversation.giveUp(message.id)
      // The caller would otherwise wait for this answer until it times out.
      else if (!isCall(message) && !delivery)
        this.#inner.send(unsignedFailure(message.id), options).catch(this.#report)
      throw error
    }
  }

  async close(): Promise<void> {
    await this.#outgoing.run(() => {})
    await this.#inner.close()
  }

  #watch(id: RequestId, given: TransportSendOptions): TransportSendOptions {
    const options = given.headers && senderSettings(this.#sender).encrypts ? withoutArguments(given) : given
    const { requestSignal, onRequestStreamEnd } = options
    requestSignal?.addEventListener('abort', () => this.#conversation.giveUp(id), { once: true })
    if (!onRequestStreamEnd) return options
    // The stream's last message may still be under verification when it ends.
    return { ...options, onRequestStreamEnd: () => this.#incoming.add(onRequestStreamEnd) }
  }

  #receive(carrier: JSONRPCMessage, extra: MessageExtraInfo | undefined): void {
    if (this.#incoming.length >= MAX_OPEN_MESSAGES) {
      const backlog = new Fault('too_large', `More than ${MAX_OPEN_MESSAGES} messages await verification`)
      return this.#refuse(carrier, refuse(this.#receiver, backlog))
    }
    this.#incoming.add(async () => {
      const opened = await open(this.#receiver, carrier, this.#conversation.check)
      if (opened.ok) this.#deliver(opened, extra)
      else this.#refuse(carrier, opened)
    })
  }

  #deliver({ message, envelope }: Opened, extra: MessageExtraInfo | undefined): void {
    this.#conversation.accept(message, envelope)
    const authInfo = (this.authInfo ??= { token: '', clientId: envelope.header.sender, scopes: [] })
    // The transport classified the unsigned carrier, so its classification is dropped.
    this.onmessage?.(
      message,
      extra ? ({ ...extra, classification: undefined, authInfo } as MessageExtraInfo) : { authInfo },
    )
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
}

/**
 * Wraps an MCP transport so that every message is signed and verified. It works on a client or a server, with version
 * 1 or 2 of the SDK.
 *
 * @example
 * ```ts
 * import { Client } from '@modelcontextprotocol/client'
 * import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
 * import { signedTransport } from 'sealwire/mcp'
 *
 * const stdio = new StdioClientTransport({ command: 'node', args: ['server.js'] })
 * const client = new Client({ name: 'planner', version: '1.0.0' })
 * await client.connect(signedTransport(stdio, { sender, receiver, peer: 'tools' }))
 * ```
 */
export function signedTransport(transport: Transport, options: SignedTransportOptions): SignedTransport {
  checkOptions(options)
  if (typeof transport?.send !== 'function') throw invalidArgument('transport must be an MCP transport')
  return new SigningTransport(transport, options ?? {})
}
