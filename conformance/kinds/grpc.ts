// Plays a recorded call to the server's interceptor, since users' gRPC library is no dependency of ours.
import { type Envelope, decodeEnvelope } from 'sealwire'
import {
  type GrpcModule,
  type ServerInterceptor,
  addSignedService,
  createServerInterceptor,
} from 'sealwire/grpc'
import { encodeUtf8 } from '../../src/internal/utf8.js'
import { decodeRecord } from '../record.js'
import { type Kinds, type Setup, fromHex, receiverOf, senderOf } from '../setup.js'

type ServerCall = Parameters<ServerInterceptor<unknown>>[1]

interface GrpcCase {
  path: string
  /** Both directions stream, or neither. */
  streams: boolean
  metadata: string
  messagesHex: string[]
}

const METADATA_KEY = '7h3-envelope-bin'
const OK = 0

class Metadata extends Map<string, unknown[]> {
  override set(key: string, value: unknown): this {
    return super.set(key, [value])
  }

  clone(): this {
    return this
  }
}

/** Playback never pauses, so there is nothing to forward. */
class ServerInterceptingCall {
  startRead(): void {}
}

const grpc = { Metadata, ServerInterceptingCall } as unknown as GrpcModule<unknown, ServerCall>
const unchanged = (bytes: Uint8Array): Uint8Array => bytes
const ignore = (): void => {}

/** Serves a method that echoes each message. Gives the seals of its answer, or nothing if the call fails. */
function echo(intercept: ServerInterceptor<ServerCall>, given: GrpcCase): Promise<Envelope[] | undefined> {
  const { path, streams } = given
  const codec = { requestDeserialize: unchanged, responseSerialize: unchanged }
  let method!: Parameters<typeof intercept>[0]
  addSignedService(
    { addService: (signed: { method: typeof method }) => (method = signed.method) },
    { method: { path, requestStream: streams, responseStream: streams, ...codec } },
    {},
  )
  const seals: Envelope[] = []
  return new Promise((resolve) => {
    const call = intercept(method, {
      start(listener) {
        listener.onReceiveMetadata(new Metadata().set(METADATA_KEY, encodeUtf8(given.metadata)) as never)
        for (const hex of given.messagesHex) listener.onReceiveMessage(fromHex(hex))
        listener.onReceiveHalfClose()
      },
      startRead: ignore,
      sendMessage: (bytes) => void (streams && seals.push(decodeRecord(bytes as Uint8Array).seal)),
      sendStatus({ code, metadata }) {
        if (code !== OK) return resolve(undefined)
        resolve([...seals, decodeEnvelope(metadata!.get(METADATA_KEY)[0] as Uint8Array).envelope!])
      },
    })
    call.start({
      onReceiveMetadata: ignore,
      onReceiveMessage: (bytes) => call.sendMessage(bytes, ignore),
      onReceiveHalfClose: () => call.sendStatus({ code: OK, details: '' }),
      onCancel: ignore,
    })
  })
}

export const grpcKinds: Kinds = {
  async grpc(given: GrpcCase, setup: Setup) {
    let error: string | undefined
    const receiver = receiverOf(setup, 'worker', { telemetry: ({ code }) => void (error ??= code) })
    const seals = await echo(
      createServerInterceptor(grpc, { sender: senderOf(setup, 'worker'), receiver }),
      given,
    )
    return seals ? { echoBodies: seals.map(({ body }) => body) } : { error }
  },
}
