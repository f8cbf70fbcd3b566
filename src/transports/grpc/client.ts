import { malformed } from '../../internal/fault.js'
import { requireId } from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import type {
  CallStatus,
  ClientCall,
  ClientListener,
  ClientMethod,
  Codec,
  GrpcModule,
  MetadataLike,
} from './library.js'
import {
  CAPABILITY,
  CallSeals,
  type Party,
  type PartyOptions,
  describeCall,
  refusal,
  requireParty,
  withEnvelope,
} from './seals.js'
import { OK, responseStatus } from './status.js'
import { Steps } from './steps.js'

export interface ClientInterceptorOptions extends PartyOptions {
  /** The server's id: the recipient of requests, and the only sender whose responses are accepted. */
  peer: string
}

export type ClientInterceptor<Call> = <Options extends { method_definition: ClientMethod }>(
  options: Options,
  nextCall: (options: Options) => ClientCall,
) => Call

const codecs = new WeakMap<ClientMethod, Codec>()

/**
 * Interceptors are shown messages, but signatures must cover the bytes that travel. grpc-js makes a method
 * definition for each call, so this one is told to pass bytes through. An interceptor that retries comes here twice.
 */
function takeCodec(method: ClientMethod): Codec {
  const codec = codecs.get(method) ?? { encode: method.requestSerialize, decode: method.responseDeserialize }
  codecs.set(method, codec)
  method.requestSerialize = (bytes) => bytes as Uint8Array
  method.responseDeserialize = (bytes) => bytes
  return codec
}

class SigningCall implements ClientCall {
  readonly #party: Party
  readonly #peer: string
  readonly #method: ClientMethod
  readonly #codec: Codec
  readonly #connect: () => ClientCall
  readonly #id = randomHex(16)
  readonly #seals: CallSeals
  readonly #steps = new Steps((error) => this.#abort(responseStatus(error)))
  #metadata!: MetadataLike
  #listener!: ClientListener
  /** Made only when its metadata is signed: a call that ends before it is started tells nobody. */
  #next: ClientCall | undefined
  #wantsToRead = false
  #response: Uint8Array | undefined

  constructor(party: Party, peer: string, method: ClientMethod, connect: () => ClientCall) {
    this.#party = party
    this.#peer = peer
    this.#method = method
    this.#codec = takeCodec(method)
    this.#connect = connect
    this.#seals = new CallSeals(party, 'client', this.#id, peer)
  }

  start(metadata: MetadataLike, listener: ClientListener): void {
    this.#metadata = metadata.clone()
    this.#listener = listener
    if (this.#method.requestStream) this.#steps.add(() => this.#open(undefined))
  }

  sendMessageWithContext(context: object, message: unknown): void {
    this.#steps.addEncoded(this.#codec, message, async (bytes) => {
      if (this.#method.requestStream) bytes = await this.#seals.wrap(bytes)
      else await this.#open(bytes)
      this.#next?.sendMessageWithContext(context, bytes)
    })
  }

  halfClose(): void {
    this.#steps.add(async () => {
      if (this.#method.requestStream)
        this.#next!.sendMessageWithContext({}, await this.#seals.wrap(undefined))
      this.#next!.halfClose()
    })
  }

  startRead(): void {
    this.#wantsToRead = true
    this.#next?.startRead()
  }

  cancelWithStatus(code: number, details: string): void {
    if (this.#steps.isStopped) return
    this.#steps.stop()
    this.#abort({ code, details })
  }

  getPeer(): string {
    return this.#next?.getPeer() ?? 'unknown'
  }

  getAuthContext(): unknown {
    return this.#next?.getAuthContext() ?? null
  }

  async #open(request: Uint8Array | undefined): Promise<void> {
    const { sender } = this.#party
    const content = await describeCall(sender.crypto, this.#method.path, request)
    const envelope = await sender.sign(
      { intent: 'TASK', content, capability: CAPABILITY, recipient: this.#peer, messageId: this.#id },
      'json',
    )
    if (this.#steps.isStopped) return
    this.#next = this.#connect()
    this.#next.start(withEnvelope(this.#metadata, envelope), {
      onReceiveMetadata: (metadata) =>
        this.#steps.add(() => this.#steps.tell(() => this.#listener.onReceiveMetadata(metadata))),
      onReceiveMessage: (bytes) => this.#steps.add(() => this.#takeMessage(bytes as Uint8Array | null)),
      onReceiveStatus: (status) => this.#steps.add(() => this.#takeStatus(status)),
    })
    if (this.#wantsToRead) this.#next.startRead()
  }

  async #takeMessage(bytes: Uint8Array | null): Promise<void> {
    if (!bytes) return
    if (!this.#method.responseStream && !this.#response) {
      // Its signature comes with the status, which a second response would hold up if it stayed unread.
      this.#response = bytes
      return this.#next!.startRead()
    }
    const message = this.#method.responseStream ? await this.#seals.unwrap(bytes) : undefined
    if (!message)
      throw refusal(this.#party.receiver, malformed('The server sent something other than a response'))
    const decoded = this.#codec.decode(message)
    this.#steps.tell(() => this.#listener.onReceiveMessage(decoded))
  }

  async #takeStatus(status: CallStatus): Promise<void> {
    if (status.code === OK) {
      await this.#seals.verifyTrailers(status.metadata, this.#response)
    }
    const response = status.code === OK && this.#response ? this.#codec.decode(this.#response) : null
    this.#steps.tell(() => {
      this.#steps.stop()
      this.#conclude(status, response)
    })
  }

  /** Like grpc-js, reports `null` when a single response is missing: interceptors count on it. */
  #conclude(status: CallStatus, response: unknown): void {
    if (!this.#method.responseStream) this.#listener.onReceiveMessage(response)
    this.#listener.onReceiveStatus(status)
  }

  #abort({ code, details }: CallStatus): void {
    this.#next?.cancelWithStatus(code, details)
    const metadata = new this.#party.grpc.Metadata()
    queueMicrotask(() => this.#conclude({ code, details, metadata }, null))
  }
}

/** Signs every call to `peer` and verifies its responses. Put it last among a client's interceptors. */
export function createClientInterceptor<Call>(
  grpc: GrpcModule<Call>,
  options: ClientInterceptorOptions,
): ClientInterceptor<Call> {
  const party = requireParty(grpc, options)
  const peer = requireId('peer', options.peer)
  return (callOptions, nextCall) => {
    const call = new SigningCall(party, peer, callOptions.method_definition, () => nextCall(callOptions))
    return new grpc.InterceptingCall(call as never)
  }
}
