import { grpcBinding } from '../../binding/built-in.js'
import { type Envelope, receiverSettings } from '../../binding/index.js'
import { type Fault, mismatch } from '../../internal/fault.js'
import { optionChecker } from '../../internal/option-names.js'
import { invalidArgument } from '../../internal/options.js'
import { CallQueue } from './call-queue.js'
import type {
  CallStatus,
  Codec,
  GrpcModule,
  MetadataLike,
  ServerCall,
  ServerListener,
  ServerMethod,
} from './library.js'
import {
  CallSeals,
  type Party,
  type PartyOptions,
  describeCall,
  envelopeIn,
  rejectionError,
  requireParty,
} from './seals.js'
import { takeOverMethod } from './service.js'
import { INTERNAL, OK, RejectionError, requestStatus } from './status.js'

/** What `createServerInterceptor` takes. */
export interface ServerInterceptorOptions extends PartyOptions {
  /** Paths that anyone may call, such as `/grpc.health.v1.Health/Check`, in services that are not signed. */
  publicMethods?: readonly string[]
}

/** An interceptor for a grpc-js server's `interceptors` option. */
export type ServerInterceptor<Call> = (method: ServerMethod, call: ServerCall) => Call

const checkOptions = /* @__PURE__ */ optionChecker<ServerInterceptorOptions>({
  sender: [],
  receiver: [],
  publicMethods: ['publicPaths'],
})

const CUT_SHORT = 'The request was cut short'

const openings = new WeakMap<object, Envelope>()

/**
 * Gives the verified envelope that opened a handler's call. Its `header.sender` is the caller. It throws for a call
 * that was not verified.
 */
export function verifiedEnvelope(call: { readonly metadata: object }): Envelope {
  const envelope = openings.get(call?.metadata)
  if (envelope) return envelope
  throw invalidArgument('This call was not verified, or a later interceptor replaced its metadata')
}

class VerifyingCall {
  readonly #party: Party
  readonly #method: ServerMethod
  readonly #codec: Codec
  readonly #next: ServerCall
  readonly #steps = new CallQueue((error) => this.#next.sendStatus(requestStatus(error)))
  #listener!: ServerListener
  /** Gets the first message of a single request, or nothing if the request ends without one. */
  #takeRequest: ((bytes?: Uint8Array) => void) | undefined
  /** Set when the call is verified. Until then, nothing reaches the listener. */
  #seals!: CallSeals
  #isRequestWhole = false
  #response: Uint8Array | undefined

  constructor(party: Party, method: ServerMethod, codec: Codec, next: ServerCall) {
    this.#party = party
    this.#method = method
    this.#codec = codec
    this.#next = next
  }

  start(listener: ServerListener): void {
    this.#listener = listener
    this.#next.start({
      onReceiveMetadata: (metadata) => this.#steps.add(() => this.#open(metadata)),
      onReceiveMessage: (bytes) => {
        this.#takeRequest?.(bytes as Uint8Array)
        this.#steps.add(() => this.#takeMessage(bytes as Uint8Array))
      },
      onReceiveHalfClose: () => {
        this.#takeRequest?.()
        this.#steps.add(() => this.#takeHalfClose())
      },
      onCancel: () => {
        this.#steps.stop()
        listener.onCancel()
      },
    })
  }

  sendMessage(message: unknown, callback: () => void): void {
    this.#steps.addEncoded(this.#codec, message, async (bytes) => {
      if (this.#method.responseStream) this.#next.sendMessage(await this.#seals.wrap(bytes), callback)
      else this.#next.sendMessage((this.#response = bytes), callback)
    })
  }

  sendStatus(status: CallStatus): void {
    this.#steps.add(async () => {
      if (status.code !== OK) return this.#next.sendStatus(status)
      const trailers = status.metadata ?? new this.#party.grpc.Metadata()
      this.#next.sendStatus({ ...status, metadata: await this.#seals.signTrailers(trailers, this.#response) })
    })
  }

  async #open(metadata: MetadataLike): Promise<void> {
    const { receiver } = this.#party
    const { path, requestStream } = this.#method
    const request = requestStream
      ? undefined
      : new Promise<Uint8Array | undefined>((resolve) => (this.#takeRequest = resolve))
    // This runs after the signature is verified, so a stranger's request is never read into memory.
    const check = async ({ body }: Envelope): Promise<true | Fault> => {
      if (request) this.#next.startRead()
      const bytes = await request
      if (request && !bytes) return mismatch(CUT_SHORT)
      const expected = await describeCall(receiverSettings(receiver).crypto, path, bytes)
      return body.content === expected || mismatch('The envelope was signed for another method or request')
    }
    const result = await grpcBinding.receive(receiver, envelopeIn(metadata, receiver), { check })
    if (!result.ok) throw new RejectionError(result)
    const { messageId, sender } = result.envelope.header
    this.#seals = new CallSeals(this.#party, 'server', messageId, sender)
    openings.set(metadata, result.envelope)
    this.#steps.notify(() => this.#listener.onReceiveMetadata(metadata))
  }

  async #takeMessage(bytes: Uint8Array): Promise<void> {
    if (this.#isRequestWhole) throw this.#mismatch('A message follows the end of the request')
    const { requestStream } = this.#method
    const verified = requestStream ? await this.#seals.unwrap(bytes) : bytes
    this.#isRequestWhole = !requestStream || !verified
    if (!verified) return this.#next.startRead()
    const message = this.#codec.decode(verified)
    this.#steps.notify(() => this.#listener.onReceiveMessage(message))
  }

  #takeHalfClose(): void {
    if (!this.#isRequestWhole) throw this.#mismatch(CUT_SHORT)
    this.#steps.notify(() => this.#listener.onReceiveHalfClose())
  }

  #mismatch(reason: string): RejectionError {
    return rejectionError(this.#party.receiver, mismatch(reason))
  }
}

/**
 * Verifies every call to a service from `addSignedService` and signs its responses. Other services are closed,
 * except for `publicMethods`. Put it first among a server's interceptors.
 *
 * @example
 * ```ts
 * import * as grpc from '@grpc/grpc-js'
 * import { addSignedService, createServerInterceptor } from 'sealwire/grpc'
 *
 * function serverFor(service: grpc.ServiceDefinition, handlers: grpc.UntypedServiceImplementation) {
 *   const server = new grpc.Server({ interceptors: [createServerInterceptor(grpc, { sender, receiver })] })
 *   addSignedService(server, service, handlers)
 *   return server
 * }
 * ```
 */
export function createServerInterceptor<Call>(
  grpc: GrpcModule<unknown, Call>,
  options: ServerInterceptorOptions,
): ServerInterceptor<Call> {
  checkOptions(options)
  const party = requireParty(grpc, options)
  const { publicMethods = [] } = options
  if (!Array.isArray(publicMethods) || !publicMethods.every((path) => /^\/.+\/.+$/.test(path)))
    throw invalidArgument("publicMethods must be a list of paths such as '/package.Service/Method'")

  return (method, next) => {
    // It forwards whatever is not replaced here.
    const call = new grpc.ServerInterceptingCall(next as never) as Call & object
    const codec = takeOverMethod(method)
    if (codec) {
      const verifying = new VerifyingCall(party, method, codec, next)
      return Object.assign(call, {
        start: verifying.start.bind(verifying),
        sendMessage: verifying.sendMessage.bind(verifying),
        sendStatus: verifying.sendStatus.bind(verifying),
      })
    }
    if (publicMethods.includes(method.path)) return call
    const details =
      '7h3: the server must add this service with addSignedService(), or list the method in publicMethods'
    return Object.assign(call, { start: () => next.sendStatus({ code: INTERNAL, details }) })
  }
}
