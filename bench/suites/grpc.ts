// Both ends run in this process, on loopback. Requests and responses are both signed and verified.
import * as grpc from '@grpc/grpc-js'
import { promisify } from 'node:util'
import { type CryptoProvider, webCrypto } from 'sealwire'
import { createClientInterceptor, createServerInterceptor, addSignedService } from 'sealwire/grpc'
import { nodeCrypto } from 'sealwire/node'
import type { Comparison, Contender } from '../comparison.js'
import { eventsOfSize } from '../data/samples.js'
import { sizeLabel } from '../messages.js'
import { party } from '../transport-parties.js'

type Exchange = (client: grpc.Client, requests: Buffer[]) => Promise<Buffer[]>

const same = (bytes: Buffer): Buffer => bytes

const method = (path: string, streams: boolean): grpc.MethodDefinition<Buffer, Buffer> => ({
  path,
  requestStream: streams,
  responseStream: streams,
  requestSerialize: same,
  requestDeserialize: same,
  responseSerialize: same,
  responseDeserialize: same,
})

const ECHO = { once: method('/Echo/Once', false), stream: method('/Echo/Stream', true) }

const unary: Exchange = (client, requests) => {
  const call = (request: Buffer): Promise<Buffer> =>
    new Promise((resolve, reject) =>
      client.makeUnaryRequest(ECHO.once.path, same, same, request, (error, response) =>
        error ? reject(error) : resolve(response!),
      ),
    )
  return Promise.all(requests.map(call))
}

const stream: Exchange = (client, requests) => {
  const call = client.makeBidiStreamRequest(ECHO.stream.path, same, same)
  requests.forEach((request) => call.write(request))
  return call.end().toArray()
}

const contender =
  (exchange: Exchange, requests: Buffer[], crypto?: CryptoProvider): Contender =>
  async () => {
    const server = new grpc.Server({
      interceptors: crypto && [createServerInterceptor(grpc, party('worker', 'planner', crypto))],
    })
    const handlers = {
      once: (call: grpc.ServerUnaryCall<Buffer, Buffer>, reply: grpc.sendUnaryData<Buffer>) =>
        reply(null, call.request),
      stream: (call: grpc.ServerDuplexStream<Buffer, Buffer>) =>
        call.on('data', (bytes: Buffer) => call.write(bytes)).on('end', () => call.end()),
    }
    if (crypto) addSignedService(server, ECHO, handlers)
    else server.addService(ECHO, handlers)
    const port = await promisify(server.bindAsync.bind(server))(
      '127.0.0.1:0',
      grpc.ServerCredentials.createInsecure(),
    )
    const client = new grpc.Client(`127.0.0.1:${port}`, grpc.credentials.createInsecure(), {
      interceptors: crypto && [
        createClientInterceptor(grpc, { ...party('planner', 'worker', crypto), peer: 'worker' }),
      ],
    })
    return {
      operations: requests.length,
      async run() {
        const responses = await exchange(client, requests)
        if (!requests.every((request, index) => responses[index]?.equals(request)))
          throw new Error('Wrong echo')
      },
      close() {
        client.close()
        server.forceShutdown()
      },
    }
  }

function row(
  kind: string,
  exchange: Exchange,
  bytes: number,
  count: number,
  crypto: CryptoProvider,
): Comparison {
  const requests = eventsOfSize(count, bytes).map((text) => Buffer.from(text))
  return {
    work: `gRPC ${kind}, ${sizeLabel(bytes)} each way, HS256, ${crypto === nodeCrypto ? 'nodeCrypto' : 'WebCrypto'}`,
    ours: contender(exchange, requests, crypto),
    peers: { unprotected: contender(exchange, requests) },
  }
}

export default [
  row('unary call, 32 in flight', unary, 256, 32, nodeCrypto),
  row('unary call, 32 in flight', unary, 256, 32, webCrypto),
  row('unary call, 8 in flight', unary, 65_536, 8, nodeCrypto),
  row('streamed message', stream, 256, 100, nodeCrypto),
  row('streamed message', stream, 65_536, 16, nodeCrypto),
]
