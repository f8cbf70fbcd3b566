// What is signed in a call, for both of its sides. docs/reference/grpc.md specifies it.
import { grpcBinding } from '../../binding/built-in.js'
import {
  type CryptoProvider,
  type Format,
  type Receiver,
  type RecordBody,
  type RecordSigner,
  type RecordVerifier,
  type Sender,
  type SignedRecord,
  digestOf,
  encodeRecords,
  readRecord,
  recordSize,
  refuse,
  refuseEncryption,
} from '../../binding/index.js'
import { NO_BYTES } from '../../internal/bytes.js'
import { Fault, malformed, mismatch } from '../../internal/fault.js'
import { toBuffer } from '../../internal/node-buffer.js'
import { invalidArgument } from '../../internal/options.js'
import type { GrpcModule, MetadataLike } from './library.js'
import { RejectionError } from './status.js'

/** The key of the gRPC metadata that carries the envelope. */
export const METADATA_KEY = '7h3-envelope-bin'

export interface PartyOptions {
  /** Signs what this side sends. */
  sender: Sender<Format>
  /** Verifies what this side receives. */
  receiver: Receiver
}

export interface Party extends PartyOptions {
  grpc: GrpcModule
}

/** A record holds a message, or says that there are no more. */
type Kind = 'message' | 'end'

const bodyFor = (message: Uint8Array | undefined): RecordBody => ({
  intent: 'TASK',
  content: message ? 'message' : 'end',
})

export function requireParty(grpc: GrpcModule, options: PartyOptions): Party {
  if (typeof grpc?.ServerInterceptingCall !== 'function')
    throw invalidArgument("The first argument must be the '@grpc/grpc-js' module, version 1.10 or later")
  const party = { grpc, sender: options?.sender, receiver: options?.receiver }
  refuseEncryption('gRPC', party)
  return party
}

/** The content of the envelope that opens a call. A streamed request is not known yet. */
export async function describeCall(
  crypto: CryptoProvider,
  path: string,
  request?: Uint8Array,
): Promise<string> {
  return `v1 ${request ? await digestOf(crypto, request) : 'stream'} ${path}`
}

export const rejectionError = (receiver: Receiver, fault: Fault): RejectionError =>
  new RejectionError(refuse(receiver, fault))

export function envelopeIn(metadata: MetadataLike | null | undefined, receiver: Receiver): Uint8Array {
  const values = metadata?.get(METADATA_KEY) ?? []
  if (values.length === 1) return values[0] as Uint8Array
  throw rejectionError(
    receiver,
    values.length === 0
      ? new Fault('missing_signature', `The metadata has no ${METADATA_KEY}`)
      : malformed(`The metadata has more than one ${METADATA_KEY}`),
  )
}

/** Leaves the user's metadata as it was: it may serve many calls. */
export function withEnvelope(metadata: MetadataLike, json: string): MetadataLike {
  const signed = metadata.clone()
  signed.set(METADATA_KEY, toBuffer(json))
  return signed
}

/** Signs and verifies all that follows the opening of one call. Whatever is refused throws a `RejectionError`. */
export class CallSeals {
  readonly #receiver: Receiver
  readonly #signer: RecordSigner
  readonly #verifier: RecordVerifier

  constructor({ sender, receiver }: Party, side: 'client' | 'server', callId: string, peer: string) {
    const [ours, theirs] = side === 'client' ? ['c', 's'] : ['s', 'c']
    this.#receiver = receiver
    this.#signer = grpcBinding.recordSigner(sender, { streamId: `${callId}.${ours}`, recipient: peer })
    // The client chose the call's id at random, and the server accepts each id once.
    this.#verifier = grpcBinding.recordVerifier(receiver, {
      streamId: `${callId}.${theirs}`,
      peer,
      skipReplayStore: true,
    })
  }

  /** Gives a streamed message's bytes with their seal, or without a message the stream's end. */
  async wrap(message: Uint8Array | undefined): Promise<Uint8Array> {
    return toBuffer(encodeRecords([await this.#signer.sign(bodyFor(message), message, 'binary')]))
  }

  /** The reverse of `wrap`. */
  async unwrap(bytes: Uint8Array): Promise<Uint8Array | undefined> {
    const record = readRecord(bytes)
    if (!record || recordSize(record) !== bytes.length)
      throw rejectionError(this.#receiver, malformed('A streamed message must be one signed record'))
    return (await this.#verify(record, ['message', 'end'])) === 'message'
      ? toBuffer(record.attachment)
      : undefined
  }

  /** Signs a single response, or without one the end of a streamed response. */
  async signTrailers(trailers: MetadataLike, response: Uint8Array | undefined): Promise<MetadataLike> {
    const { seal } = await this.#signer.sign(bodyFor(response), response, 'json')
    return withEnvelope(trailers, seal)
  }

  async verifyTrailers(
    trailers: MetadataLike | null | undefined,
    response: Uint8Array | undefined,
  ): Promise<void> {
    const record = { seal: envelopeIn(trailers, this.#receiver), attachment: response ?? NO_BYTES }
    await this.#verify(record, [response ? 'message' : 'end'])
  }

  async #verify(record: SignedRecord, kinds: Kind[]): Promise<Kind> {
    const [result, ...others] = await this.#verifier.verify(record)
    if (!result!.ok) throw new RejectionError(result!)
    const kind = result!.envelope.body.content as Kind
    if (others.length === 0 && kinds.includes(kind)) return kind
    throw rejectionError(this.#receiver, mismatch('A message is missing or out of place'))
  }
}
