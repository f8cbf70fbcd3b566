import { grpcBinding } from '../../binding/built-in.js'
import { senderSettings } from '../../binding/index.js'
import { malformed } from '../../internal/fault.js'
import { optionChecker } from '../../internal/option-names.js'
import { requireId } from '../../internal/options.js'
import { randomHex } from '../../internal/random.js'
import { CallQueue } from './call-queue.js'
import type {
  CallCredentialsLike,
  CallStatus,
  ClientCall,
  ClientListener,
  ClientMethod,
  Codec,
  GrpcModule,
  MetadataLike,
} from './library.js'
import {
  CallSeals,
  METADATA_KEY,
  type Party,
  type PartyOptions,
  describeCall,
  rejectionError,
  requireParty,
  withEnvelope,
} from './seals.js'
import { OK, responseStatus } from './status.js'

/** What `createClientInterceptor` takes. */
export interface ClientInterceptorOptions extends PartyOptions {
  /** The server's id: the recipient of requests, and the only sender whose responses are accepted. */
  peer: string
}

/** An interceptor for a grpc-js client's `interceptors` option. */
export type ClientInterceptor<Call> = <
  Options extends { method_definition: ClientMethod; credentials?: CallCredentialsLike },
>(
  options: Options,
  nextCall: (options: Options) => ClientCall,
) => Call

const checkOptions = /* @__PURE__ */ optionChecker<ClientInterceptorOptions>({
  sender: [],
  receiver: [],
  peer: ['recipient', 'peerId'],
})

const codecs = new WeakMap<ClientMethod, Codec>()

/**
 * Makes a call pass bytes through, and gives its own codec. A signature must cover the bytes that travel, and grpc-js
 * has no public way to show them to an interceptor. This is the one place that changes its `method_definition`.
 * That is safe because each call has its own, and a test fails if that changes. A retried call comes here twice.
 */
function takeCodec(method: ClientMethod): Codec {
  const codec = codecs.get(method) ?? { encode: method.requestSerialize, decode: method.responseDeserialize }
  codecs.set(method, codec)
  method.requestSerialize = (bytes) => bytes as Uint8Array
  method.responseDeserialize = (bytes) => bytes
  return codec
}

/** Makes the next call in the chain. Each attempt to send it asks for the envelope, as late as it can. */
type Connect = (getEnvelope: () => Promise<string>) => ClientCall

/** Adds the envelope to what the call's own credentials give. Composed credentials would not wait for those. */
function signingCredentials(
  grpc: GrpcModule,
  own: CallCredentialsLike | undefined,
  getEnvelope: () => Promise<string>,
): CallCredentialsLike {
  async function generate(call: unknown): Promise<MetadataLike> {
    const metadata = own ? await own.generateMetadata(call as never) : new grpc.Metadata()
    return withEnvelope(metadata, await getEnvelope())
  }
  return grpc.credentials.createFromMetadataGenerator(
    (call, give) => void generate(call).then((metadata) => give(null, metadata as never), give),
  )
}

class SigningCall implements ClientCall {
  readonly #party: Party
  readonly #peer: string
  readonly #method: ClientMethod
  readonly #codec: Codec
  readonly #connect: Connect
  readonly #id = randomHex(16)
  readonly #seals: CallSeals
  readonly #steps = new CallQueue((error) => this.#abort(responseStatus(error)))
  #metadata!: MetadataLike
  #listener!: ClientListener
  /** Made only when it can be started, because grpc-js reports nothing for a call that ends before it starts. */
  #next: ClientCall | undefined
  #wantsToRead = false
  #response: Uint8Array | undefined

  constructor(party: Party, peer: string, method: ClientMethod, connect: Connect) {
    this.#party = party
    this.#peer = peer
    this.#method = method
    this.#codec = takeCodec(method)
    this.#connect = connect
    this.#seals = new CallSeals(party, 'client', this.#id, peer)
  }

  start(metadata: MetadataLike, listener: ClientListener): void {
    this.#metadata = metadata.clone()
    // A server may pass on the metadata of its own caller.
    this.#metadata.remove(METADATA_KEY)
    this.#listener = listener
    if (this.#method.requestStream) this.#steps.add(() => this.#open(undefined))
  }

  sendMessageWithContext(context: object, message: unknown): void {
    this.#steps.addEncoded(this.#codec, message, async (bytes) => {
      if (this.#method.requestStream) bytes = await this.#seals.wrap(bytes)
      else await this.#open(bytes)
      this.#next!.sendMessageWithContext(context, bytes)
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

  /** Signs only once the call has a connection and its own credentials, so that nothing expires while it waits. */
  async #open(request: Uint8Array | undefined): Promise<void> {
    const { sender } = this.#party
    let giveEnvelope!: (envelope: string) => void
    const isConnected = await this.#startNext(new Promise((resolve) => (giveEnvelope = resolve)))
    if (!isConnected) return
    const content = await describeCall(senderSettings(sender).crypto, this.#method.path, request)
    const envelope = await grpcBinding.sign(
      sender,
      { intent: 'TASK', content, recipient: this.#peer, messageId: this.#id },
      { format: 'json' },
    )
    giveEnvelope(envelope)
  }

  /**
   * Resolves to `true` when the envelope is asked for, or to `false` if the call ends first.
   * A retry gets the same envelope, so that the call cannot run twice.
   */
  #startNext(signed: Promise<string>): Promise<boolean> {
    return new Promise((resolve) => {
      this.#next = this.#connect(() => {
        resolve(true)
        return signed
      })
      this.#next.start(this.#metadata, {
        onReceiveMetadata: (metadata) =>
          this.#steps.add(() => this.#steps.notify(() => this.#listener.onReceiveMetadata(metadata))),
        onReceiveMessage: (bytes) => this.#steps.add(() => this.#takeMessage(bytes as Uint8Array | null)),
        onReceiveStatus: (status) => {
          resolve(false)
          this.#steps.add(() => this.#takeStatus(status))
        },
      })
      if (this.#wantsToRead) this.#next.startRead()
    })
  }

  async #takeMessage(bytes: Uint8Array | null): Promise<void> {
    if (!bytes) return
    if (!this.#method.responseStream && !this.#response) {
      // The signature comes with the status. Keep reading, because an unread second response would block that.
      this.#response = bytes
      return this.#next!.startRead()
    }
    const message = this.#method.responseStream ? await this.#seals.unwrap(bytes) : undefined
    if (!message)
      throw rejectionError(this.#party.receiver, malformed('The server sent something other than a response'))
    const decoded = this.#codec.decode(message)
    this.#steps.notify(() => this.#listener.onReceiveMessage(decoded))
  }

  async #takeStatus(status: CallStatus): Promise<void> {
    if (status.code === OK) {
      await this.#seals.verifyTrailers(status.metadata, this.#response)
    }
    const response = status.code === OK && this.#response ? this.#codec.decode(this.#response) : null
    this.#steps.notify(() => {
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

/**
 * Signs every call to `peer` and verifies its responses. Put it last among a client's interceptors.
 *
 * @example
 * ```ts
 * import * as grpc from '@grpc/grpc-js'
 * import { createClientInterceptor } from 'sealwire/grpc'
 *
 * const interceptors = [createClientInterceptor(grpc, { sender, receiver, peer: 'orders' })]
 * const client = new grpc.Client('orders.example:443', grpc.credentials.createSsl(), { interceptors })
 * ```
 */
export function createClientInterceptor<Call>(
  grpc: GrpcModule<Call>,
  options: ClientInterceptorOptions,
): ClientInterceptor<Call> {
  checkOptions(options)
  const party = requireParty(grpc, options)
  const peer = requireId('peer', options.peer)
  return (callOptions, nextCall) => {
    const connect: Connect = (getEnvelope) =>
      nextCall({
        ...callOptions,
        credentials: signingCredentials(grpc, callOptions.credentials, getEnvelope),
      })
    const call = new SigningCall(party, peer, callOptions.method_definition, connect)
    return new grpc.InterceptingCall(call as never)
  }
}
