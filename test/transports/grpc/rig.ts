import * as grpc from '@grpc/grpc-js'
import { fromJSON } from '@grpc/proto-loader'
import { promisify } from 'node:util'
import {
  addSignedService,
  createClientInterceptor,
  createServerInterceptor,
  verifiedEnvelope,
} from 'sealwire/grpc'
import { onTestFinished } from 'vitest'
import { party } from '../../support/parties.js'

export const KEY = '7h3-envelope-bin'

const method = (requestStream: boolean, responseStream: boolean) =>
  ({ requestType: 'Note', responseType: 'Note', requestStream, responseStream }) as any

/** The real protobuf codec. `fields` lets one side know a field that the other does not. */
export function loadNotes(fields: object = {}): grpc.ServiceClientConstructor {
  const Note = { fields: { text: { type: 'string', id: 1 }, ...fields } }
  const methods = {
    Unary: method(false, false),
    Other: method(false, false),
    Upload: method(true, false),
    Download: method(false, true),
    Chat: method(true, true),
  }
  return grpc.loadPackageDefinition(fromJSON({ nested: { Note, Notes: { methods } } })).Notes as any
}

export const Notes = loadNotes()

export async function serve(server: grpc.Server) {
  onTestFinished(() => server.forceShutdown())
  const port = await promisify(server.bindAsync.bind(server))(
    '127.0.0.1:0',
    grpc.ServerCredentials.createInsecure(),
  )
  return `127.0.0.1:${port}`
}

export function dial(address: string, interceptors: grpc.Interceptor[], Client = Notes): any {
  const client = new Client(address, grpc.credentials.createInsecure(), {
    interceptors,
    'grpc.enable_http_proxy': 0,
  })
  onTestFinished(() => client.close())
  return client
}

export const signing = (senderOptions: object = {}, receiverOptions: object = {}) =>
  createClientInterceptor(grpc, {
    ...party('client', 'server', senderOptions, receiverOptions),
    peer: 'server',
  })

/** Handlers that write down what reaches them. */
export function handlers(seen: string[]) {
  const Unary = (call: any, reply: any) => {
    seen.push(call.request.text)
    if (call.request.text === 'fail') return reply({ code: grpc.status.NOT_FOUND, details: 'no such note' })
    const trailers = new grpc.Metadata()
    trailers.set('caller', encodeURI(verifiedEnvelope(call).header.sender))
    reply(null, call.request, trailers)
  }
  const watch = (call: any) =>
    call.on('data', ({ text }: any) => seen.push(text)).on('end', () => seen.push('(end)'))
  return {
    Unary,
    Other: Unary,
    Upload: (call: any, reply: any) => watch(call).on('end', () => reply(null, { text: seen.join() })),
    Chat: (call: any) => watch(call).pipe(call),
    Download(call: any) {
      seen.push(call.request.text)
      for (const text of call.request.text ?? '') call.write({ text })
      call.end()
    },
  }
}

export async function startServer(
  senderOptions: object = {},
  receiverOptions: object = {},
  later: any[] = [],
) {
  const seen: string[] = []
  const verifying = createServerInterceptor(grpc, party('server', 'client', senderOptions, receiverOptions))
  const server = new grpc.Server({ interceptors: [verifying, ...later] })
  addSignedService(server, Notes.service, handlers(seen))
  return { seen, address: await serve(server) }
}

/** Makes a call of any kind, and gives the texts that came back with its status. */
export function run(client: any, name: string, texts: string[], ...extras: unknown[]) {
  const { requestStream, responseStream } = Notes.service[name]!
  const replies: string[] = []
  const callback = responseStream ? [] : [(_: unknown, note: any) => note && replies.push(note.text)]
  const call = client[name](...(requestStream ? [] : [{ text: texts[0] }]), ...extras, ...callback)
  if (requestStream) {
    texts.forEach((text) => call.write({ text }))
    call.end()
  }
  if (responseStream) call.on('data', ({ text }: any) => replies.push(text)).on('error', () => {})
  const ended = new Promise<any>((resolve) =>
    call.on('status', (status: object) => setImmediate(resolve, { ...status, replies })),
  )
  return Object.assign(ended, { call })
}

export interface Half {
  metadata: grpc.Metadata
  messages: Buffer[]
}

const same = (bytes: Buffer) => bytes

/** Sends raw bytes to any method, and gives the raw response with its status. */
export function sendRaw(address: string, name: string, { metadata, messages }: Half) {
  const call = dial(address, []).makeBidiStreamRequest(`/Notes/${name}`, same, same, metadata)
  const received: Buffer[] = []
  call.on('data', (bytes: Buffer) => received.push(bytes)).on('error', () => {})
  messages.forEach((bytes) => call.write(bytes))
  call.end()
  return new Promise<Half & grpc.StatusObject>((resolve) =>
    call.on('status', (status: object) => setImmediate(resolve, { ...status, messages: received })),
  )
}

/** A server without Sealwire, which reads a whole request and answers as `respond` says. */
export function startRelay(respond: (request: Half, name: string) => Promise<Half & { code?: number }>) {
  const server = new grpc.Server()
  for (const name of Object.keys(Notes.service)) {
    const relay = async (call: any) => {
      const messages: Buffer[] = []
      await new Promise((ended) => call.on('data', (bytes: Buffer) => messages.push(bytes)).on('end', ended))
      const response = await respond({ metadata: call.metadata, messages }, name)
      response.messages.forEach((bytes) => call.write(bytes))
      if (response.code) call.emit('error', response)
      else call.end(response.metadata)
    }
    server.register(`/Notes/${name}`, relay, same, same, 'bidi')
  }
  return serve(server)
}

/** A signed request that no server has seen. */
export async function capture(name: string, texts: string[], interceptor = signing()) {
  let captured!: Half
  const relay = await startRelay(async (request) => ({ ...(captured = request), messages: [], code: 10 }))
  await run(dial(relay, [interceptor]), name, texts)
  return captured
}
