// A signed gRPC service, a signed client and one that is turned away. Run with: node --import tsx examples/grpc.ts
import * as grpc from '@grpc/grpc-js'
import { promisify } from 'node:util'
import {
  addSignedService,
  createClientInterceptor,
  createServerInterceptor,
  verifiedEnvelope,
} from 'sealwire/grpc'
import { planner, worker } from './planner-and-worker.js'

// A definition from @grpc/proto-loader or from generated code is used in the same way.
const [encode, decode] = [(text: string) => Buffer.from(text), (bytes: Buffer) => bytes.toString()]
const Reports = grpc.makeGenericClientConstructor(
  {
    summarise: {
      path: '/example.Reports/Summarise',
      requestStream: false,
      responseStream: false,
      requestSerialize: encode,
      requestDeserialize: decode,
      responseSerialize: encode,
      responseDeserialize: decode,
    },
  },
  'Reports',
)

const server = new grpc.Server({ interceptors: [createServerInterceptor(grpc, worker)] })
addSignedService(server, Reports.service, {
  summarise(call: grpc.ServerUnaryCall<string, string>, reply: grpc.sendUnaryData<string>) {
    reply(null, `${call.request}, summarised for ${verifiedEnvelope(call).header.sender}`)
  },
})

const bind = promisify(server.bindAsync.bind(server))
const address = `127.0.0.1:${await bind('127.0.0.1:0', grpc.ServerCredentials.createInsecure())}`
const credentials = grpc.credentials.createInsecure()

const client = new Reports(address, credentials, {
  interceptors: [createClientInterceptor(grpc, { ...planner, peer: 'worker' })],
})

for (const caller of [client, new Reports(address, credentials)]) {
  const summarise = promisify(caller.summarise!.bind(caller))
  console.log(await summarise('report 7').catch((error: Error) => error.message))
  caller.close()
}
server.forceShutdown()
