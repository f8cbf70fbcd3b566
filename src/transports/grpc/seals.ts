// What is signed in a call, for both of its sides. docs/grpc.md specifies it.
import { digestOf } from '../../binding/digest.js'
import {
  NO_BYTES,
  RecordSigner,
  RecordVerifier,
  type SealedRecord,
  encodeRecords,
  readRecord,
  recordSize,
} from '../../binding/records.js'
import type { CryptoProvider } from '../../crypto/provider.js'
import type { Encoded, Format } from '../../envelope/encode.js'
import { Fault, malformed } from '../../internal/fault.js'
import type { MaybePromise } from '../../internal/maybe-promise.js'
import { invalidArgument } from '../../internal/options.js'
import { type ReceiverPort, type SenderPort, receiverPort, senderPort } from '../../messaging/binding.js'
import type { Receiver } from '../../messaging/receiver.js'
import type { Sender } from '../../messaging/sender.js'
import type { GrpcModule, MetadataLike } from './library.js'
import { toBuffer } from './node-buffer.js'
import { Refusal } from './status.js'

export const METADATA_KEY = '7h3-envelope-bin'
export const CAPABILITY = 'sealwire:grpc'

export interface PartyOptions {
  sender: Sender<Format>
  receiver: Receiver
}

export interface Party {
  grpc: GrpcModule
  sender: SenderPort
  receiver: ReceiverPort
}

/** A record holds a message, or says that there are no more. */
type Kind = 'message' | 'end'

export function requireParty(grpc: GrpcModule, options: PartyOptions): Party {
  if (typeof grpc?.ServerInterceptingCall !== 'function')
    throw invalidArgument("The first argument must be the '@grpc/grpc-js' module, version 1.10 or later")
  return { grpc, sender: senderPort(options?.sender), receiver: receiverPort(options.receiver) }
}

/** The content of the envelope that opens a call. A streamed request is not known yet. */
export async function describeCall(
  crypto: CryptoProvider,
  path: string,
  request?: Uint8Array,
): Promise<string> {
  return `v1 ${request ? await digestOf(crypto, request) : 'stream'} ${path}`
}

export const refusal = (receiver: ReceiverPort, fault: Fault): Refusal => new Refusal(receiver.refuse(fault))

export function envelopeIn(metadata: MetadataLike | null | undefined, receiver: ReceiverPort): Uint8Array {
  const values = metadata?.get(METADATA_KEY) ?? []
  if (values.length === 1) return values[0] as Uint8Array
  throw refusal(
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

/** Signs and verifies all that follows the opening of one call. Whatever is refused throws a `Refusal`. */
export class CallSeals {
  readonly #receiver: ReceiverPort
  readonly #signer: RecordSigner
  readonly #verifier: RecordVerifier

  constructor({ sender, receiver }: Party, side: 'client' | 'server', callId: string, peer: string) {
    const [ours, theirs] = side === 'client' ? ['c', 's'] : ['s', 'c']
    this.#receiver = receiver
    this.#signer = new RecordSigner(sender, { capability: CAPABILITY, id: `${callId}.${ours}` }, peer)
    this.#verifier = new RecordVerifier(receiver, { capability: CAPABILITY, id: `${callId}.${theirs}` }, peer)
  }

  /** Gives a streamed message's bytes with their seal, or without a message the stream's end. */
  async wrap(message: Uint8Array | undefined): Promise<Uint8Array> {
    const seal = await this.#seal(message, 'binary')
    return toBuffer(encodeRecords([{ seal, attachment: message ?? NO_BYTES }]))
  }

  /** The reverse of `wrap`. */
  async unwrap(bytes: Uint8Array): Promise<Uint8Array | undefined> {
    const record = readRecord(bytes, 0)
    if (record instanceof Fault || recordSize(record) !== bytes.length)
      throw refusal(this.#receiver, malformed('A streamed message must be one signed record'))
    return (await this.#verify(record, ['message', 'end'])) === 'message'
      ? toBuffer(record.attachment)
      : undefined
  }

  /** Signs a single response, or without one the end of a streamed response. */
  async signTrailers(trailers: MetadataLike, response: Uint8Array | undefined): Promise<MetadataLike> {
    return withEnvelope(trailers, await this.#seal(response, 'json'))
  }

  async verifyTrailers(
    trailers: MetadataLike | null | undefined,
    response: Uint8Array | undefined,
  ): Promise<void> {
    const record = { seal: envelopeIn(trailers, this.#receiver), attachment: response ?? NO_BYTES }
    await this.#verify(record, [response ? 'message' : 'end'])
  }

  #seal<F extends Format>(message: Uint8Array | undefined, format: F): MaybePromise<Encoded<F>> {
    const content: Kind = message ? 'message' : 'end'
    return this.#signer.seal({ intent: 'TASK', content }, message ?? NO_BYTES, format)
  }

  async #verify(record: SealedRecord, kinds: Kind[]): Promise<Kind> {
    const [result, ...others] = await this.#verifier.verify(record)
    if (!result!.ok) throw new Refusal(result!)
    const kind = result!.envelope.body.content as Kind
    if (others.length === 0 && kinds.includes(kind)) return kind
    throw refusal(this.#receiver, new Fault('binding_mismatch', 'A message is missing or out of place'))
  }
}
